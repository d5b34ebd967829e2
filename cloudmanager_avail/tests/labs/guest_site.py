"""The lab of real computes, with real agents and a controller around it."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import amqp

from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.hearing import wait_heard
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    Daemon,
    cli,
    cli_json,
    command,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs.guest_disks import Disks
from tools.lab.report import log_tail
from tools.minicompute.lab import HOST, Lab

#: Clear of the labs' usual ports, so that any of them may run meanwhile.
PORT = 26400
PATIENCE = 300
FAST = {
    CHECK: {"delay": 1, "patrol_interval": 1},
    "node_tracker": {"loop_time": 1},
    "host_tasks": {"evacuation_retry_delay": 1},
    "agent": {"interval": 0.5},
}


@contextlib.contextmanager
def running_lab(*options):
    """Start a lab of our own. Its logs' ends are printed, for a failure."""
    # Not pytest's folder, whose name is too long for a socket's path.
    directory = Path(tempfile.mkdtemp(prefix="guests-"))

    def minicompute(*arguments):
        tool = [sys.executable, "-m", "tools.minicompute", "--dir", directory]
        subprocess.run([*tool, *arguments], cwd=CHECKOUT, check=True)

    try:
        minicompute("up", f"--port={PORT}", *options)
        lab = Lab(directory)
        ceph.follow(lab.ceph)
        ceph.follow(lab.ceph, ceph.WITNESS_PAGE)
        yield lab
    finally:
        minicompute("down")
        for log in sorted(directory.glob("log/*.log")):
            print(log_tail(log, 15))
        shutil.rmtree(directory)


def reset(lab):
    """Leave the lab without servers, and with every host in service."""
    admin = lab.admin
    before = admin.services()
    for host in lab.hosts.values():
        host.power_on()
    for name, service in before.items():
        wait_reporting(lab, name, service["updated_at"])
        fields = {"forced_down": False, "status": "enabled"}
        admin.nova("PUT", f"/os-services/{service['id']}", fields)
    for server in admin.servers():
        admin.nova("DELETE", f"/servers/{server['id']}")
    wait_until(lambda: not admin.servers(), PATIENCE)


def purge_queue(lab, host):
    address = f"127.0.0.1:{lab.cloud.port('rabbitmq')}"
    with amqp.Connection(address, "openstack", lab.cloud.password) as bus:
        bus.channel().queue_purge(f"compute.{host}")


def wait_reporting(lab, host, stale):
    lab.daemons.wait_for(
        f"{host} to report",
        lambda: lab.admin.services()[host]["updated_at"] != stale,
        host,
        interval=1,
    )


class Guest:
    """A server, and all that its consoles have been seen to promise."""

    def __init__(self, lab, disks, server_id):
        self.id, self._lab, self._disks = server_id, lab, disks
        self.first_host = lab.host_of(server_id)
        self.first_disk = disks.of(server_id)
        self.witnessed = set()
        wait_until(self.witness, PATIENCE)

    @property
    def host(self):
        return self._lab.host_of(self.id)

    def witness(self):
        """Note the consoles now: a rebuild or a new boot may empty them."""
        for host in self._lab.hosts.values():
            self.witnessed.update(judge.synced(host.console(self.id)))
        return self.witnessed

    def newest(self):
        """Return the boot and the number that were synced last."""
        return max(self.witness(), key=lambda each: each[1])

    def boots_seen(self):
        return len({boot for boot, _ in self.witness()})

    def wait_writing(self):
        before = len(self.witness())
        wait_until(lambda: len(self.witness()) > before + 3, PATIENCE)

    def log(self):
        return judge.read_log(self._disks.of(self.id))

    def faults(self):
        witnessed = set(self.witness())
        return judge.faults(self.log(), witnessed)


class Site:
    """The product's only storage is RADOS, and its switch really kills.

    Without the witness `record` it has no storage and no agents.
    """

    def __init__(self, lab, directory, stack, *layers, witnesses="record"):
        self._records = "record" in witnesses
        self.lab, self._directory, self._stack = lab, directory, stack
        self._disks = Disks(lab, stack)
        self._layers = [{"metrics": {"enabled": False}}, *layers]
        self.config = write_config(
            directory / "controller.conf",
            {
                "DEFAULT": {"state_path": directory / "state"},
                CHECK: {"enabled": True, "max_down_hosts": 3},
                # Without an agent, nothing shows an empty host's disks.
                "host_tasks": {
                    "shared_disk_hosts": None
                    if self._records
                    else "rbd-* | shared-*"
                },
                "power:lab": {"agent": lab.fence_agent, "plug": "{host}"},
                "nova": lab.cloud.credentials("admin", "admin"),
            },
            {CHECK: {"witnesses": witnesses}},
            {"ceph": ceph.witness_section(lab.ceph)}
            if "rbd" in witnesses
            else {},
            self._storage("controller") if self._records else {},
            *self._layers,
        )

    def _storage(self, side):
        return {"storage:ceph": ceph.section(self.lab.ceph, side)}

    def boot(self, **servers):
        """Take each name's host, or its host and options; return guests."""
        ids = {}
        for name, where in servers.items():
            host, options = (where, {}) if isinstance(where, str) else where
            ids[name] = self.lab.boot(name, host, **options)
        self.lab.wait_active(*ids.values())
        return {n: Guest(self.lab, self._disks, i) for n, i in ids.items()}

    def start(self, heard=None):
        """It waits to hear those hosts, or else all that have a server."""
        hosts = self.lab.hosts.values() if self._records else ()
        if self._records:
            self.cli("storage", "init", "ceph")
        for host in hosts:
            self.start_agent(host)
        self._stack.callback(lambda: print(self.controller.log))
        self.start_controller()
        for host in hosts:
            self._wait_for_agent(f"{host.name}.agent")
        busy = {server[HOST] for server in self.lab.admin.servers()}
        wait_heard(self.config, heard or busy)

    def start_controller(self, nth=1):
        """Each start adds to the same log."""
        argv = [*command("controller"), f"--config-file={self.config}"]
        self.controller = self._stack.enter_context(
            Daemon(argv, self._directory / "controller.log")
        )
        self.wait_for_log("Leading", times=nth)

    def start_agent(self, host):
        own = {
            "DEFAULT": {"host": host.name},
            "agent": {"connection_uri": host.uri},
        }
        path = self._directory / f"{host.name}.conf"
        write_config(path, self._storage("agent"), *self._layers, own)
        name, daemons = f"{host.name}.agent", self.lab.daemons
        daemons.log(name).unlink(missing_ok=True)
        paths = [str(CHECKOUT), *filter(None, [os.environ.get("PYTHONPATH")])]
        argv = [*command("agent"), f"--config-file={path}"]
        # oslo.config looks there for nova.conf, before it looks in /etc.
        (home := self._directory / host.name).mkdir(exist_ok=True)
        shutil.copy(host.config, home / "nova.conf")
        env = {"PYTHONPATH": os.pathsep.join(paths), "HOME": str(home)}
        host.spawn("agent", argv, **env)
        self._stack.callback(daemons.stop, [name])

    def _wait_for_agent(self, name):
        log = self.lab.daemons.log(name)
        self.lab.daemons.wait_for(
            "a record", lambda: "Writing the record" in log.read_text(), name
        )

    def act(self, guest, action, status):
        path = f"/servers/{guest.id}/action"
        self.lab.admin.nova("POST", path, {action: None})
        self.wait_for_status(guest, status)

    def wait_for_status(self, guest, status):
        self.lab.daemons.wait_for(
            status, lambda: self.lab.server(guest.id)["status"] == status
        )

    def power_on(self, host, firmware=0):
        """Its programs start after so many seconds, if it is still on."""
        host.give_power()
        booted = time.monotonic() + firmware
        wait_until(lambda: time.monotonic() >= booted or not host.is_on())
        if not host.is_on():
            return
        host.power_on()
        if self._records:
            self.start_agent(host)

    def restore(self, name):
        """Bring a repaired host back, as its operator would."""
        self.power_on(self.lab.hosts[name])
        if self._records:
            self._wait_for_agent(f"{name}.agent")
        return self.cli("host", "restore", name, f"--wait={PATIENCE}")

    def wait_for_log(self, text, times=1):
        self.controller.wait_for_log(text, PATIENCE, times)

    def logged_at(self, pattern):
        """Return when the controller last logged such a line."""
        lines = self.controller.log.splitlines()
        last = next(x for x in reversed(lines) if re.search(pattern, x))
        return datetime.fromisoformat(last[:23]).timestamp()

    def cli(self, *arguments, **options):
        return cli(self.config, *arguments, **options)

    def json(self, *arguments, **options):
        return cli_json(self.config, *arguments, **options)

    def time_new_boots(self, guests, since):
        """Return when each guest's second boot first synced a record."""
        seconds = {}

        def all_write():
            for name, guest in guests.items():
                if name not in seconds and guest.boots_seen() > 1:
                    seconds[name] = time.monotonic() - since
            return len(seconds) == len(guests)

        wait_until(all_write, PATIENCE, lambda: f"only {seconds} write")
        return seconds
