"""The task in Masakari's flow.

Masakari goes on without a task that fails to import or to construct, so this
module imports little, and the work begins in `execute`.
"""

import json
import logging
import subprocess
import sys
from typing import Any

from masakari import exception, objects
from masakari.compute import nova
from masakari.engine.drivers.taskflow import base
from oslo_config import cfg

from cloudmanager_avail.common.text import one_line

LOG = logging.getLogger(__name__)
_NOVA_TIMEOUT = 60
_CHECK_TIMEOUT = 3600
_OTHER_HOSTS = 3


def config_arguments(conf: cfg.ConfigOpts) -> list[str]:
    return [
        *(f"--config-file={path}" for path in conf.config_file),
        *(f"--config-dir={path}" for path in conf.config_dir),
    ]


def _opinion(question: dict[str, Any]) -> Any:
    done = subprocess.run(
        [sys.executable, "-Pm", "cloudmanager_avail.masakari.opinion"],
        input=json.dumps(question),
        capture_output=True,
        text=True,
        timeout=_CHECK_TIMEOUT,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return json.loads(done.stdout.splitlines()[-1])


def _active_servers(
    client: Any, host: str, others: list[str]
) -> dict[str, dict[str, list[str]]]:
    """List the host, and enough others to show that a witness works."""
    found = {}
    for name in dict.fromkeys([host, *others]):
        options = {"host": name, "all_tenants": True, "status": "ACTIVE"}
        listed = client.servers.list(search_opts=options, limit=-1)
        found[name] = {
            each["id"]: [
                volume["id"]
                for volume in each["os-extended-volumes:volumes_attached"]
            ]
            for each in (server.to_dict() for server in listed)
            if each["OS-EXT-SRV-ATTR:host"] == name
            and not each["OS-EXT-STS:task_state"]
        }
        if sum(map(bool, found.values())) > _OTHER_HOSTS:
            break
    return found


class StorageAvailabilityCheck(base.MasakariTask):  # type: ignore[misc]
    def __init__(self, context: Any, novaclient: Any, **_others: Any) -> None:
        super().__init__(context, novaclient, requires=["host_name"])

    def execute(self, host_name: str) -> None:
        try:
            self.update_details(f"Checking {host_name} through shared storage")
            dead, why = self._ask(host_name)
        except Exception as error:
            dead, why = False, f"the check failed: {one_line(error)}"
        outcome = "goes on" if dead else "is stopped"
        text = f"The recovery of {host_name} {outcome}: {why}"
        LOG.warning("%s", text)
        if dead:
            self.update_details(text, 1.0)
            return
        try:
            self._end_maintenance(host_name)
            self.update_details(text, 1.0)
        except Exception:
            LOG.exception("%s may be left on_maintenance", host_name)
        # After any other exception Masakari tries its second flow.
        raise exception.SkipHostRecoveryException(text)

    def _ask(self, host: str) -> tuple[bool, str]:
        """Ask in a process: one hung read would stall every green thread."""
        client = nova.novaclient(self.context)
        # novaclient ignores its own `timeout` when it is given a session.
        # Masakari makes a new session for each client.
        client.client.session.timeout = _NOVA_TIMEOUT
        services = client.services.list(binary="nova-compute")
        question: dict[str, Any] = {
            "config": config_arguments(cfg.CONF),
            "host": host,
            "hosts": [service.host for service in services],
        }
        dead, why = _opinion(question)
        if dead is None:
            others = [s.host for s in services if s.state == "up"]
            servers = _active_servers(client, host, others)
            dead, why = _opinion(question | {"servers": servers})
        return dead is True, why

    def _end_maintenance(self, host_name: str) -> None:
        """Masakari has set it, and ignores such a host from then on."""
        host = objects.Host.get_by_name(self.context, host_name)
        host.on_maintenance = False
        host.save()
