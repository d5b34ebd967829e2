import json
import time

import pytest

from cloudmanager_avail.model.service import ShowStatus
from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    command,
    install_plugin,
    wait_until,
    write_config,
)

PLUGIN = """
import json, os, pathlib, time
from cloudmanager_avail.agent import hypervisor

class FromFile(hypervisor.Hypervisor):
    def domains(self):
        path = pathlib.Path(os.environ["DOMAINS"])
        while (found := json.loads(path.read_text())) == "hang":
            time.sleep(0.05)
        if found == "fail":
            raise hypervisor.HypervisorError("no socket")
        return {k: hypervisor.DomainState(v) for k, v in found.items()}
"""
ENTRY = "[cloudmanager.hypervisor]\nfile = plugin:FromFile\n"


@pytest.fixture
def root(tmp_path):
    files.initialise(tmp_path / "nfs1", "nfs1")
    return tmp_path / "nfs1"


@pytest.fixture
def config(tmp_path, root):
    """Write a configuration with one storage and short timers."""
    usual = {
        "DEFAULT": {"host": "c1", "state_path": tmp_path / "state"},
        CHECK: {"enabled": True, "delay": 0.3, "attempts": 3},
        "metrics": {"enabled": False},
        "agent": {"interval": 0.1},
        "storage:nfs1": {"compute_path": root, "controller_path": root},
    }
    return lambda *layers: write_config(tmp_path / "a.conf", usual, *layers)


@pytest.fixture
def api(stack):
    """The model of Nova, with a server whose name is hostile."""
    cloud = Cloud(time.monotonic, 0.3, 1.5, 0.3)
    for host in ("c1.example.org", "c2.example.org"):
        cloud.add_host(host)
    cloud.add_server("c1.example.org", "vm\n\x1b[31m", boots_from_volume=True)
    stack.callback((api := Api(cloud)).close)
    api.section = {"nova": {"auth_type": "none", "endpoint": api.url}}
    return api


@pytest.fixture
def domains(tmp_path):
    def set_domains(value):
        (tmp_path / "next").write_text(json.dumps(value))
        (tmp_path / "next").replace(tmp_path / "domains")

    set_domains({"a": "running", "b": "stopped"})
    return set_domains


@pytest.fixture
def agent_env(tmp_path, domains):
    """In it, the hypervisor `file` shows what `domains` was given."""
    env = install_plugin(tmp_path / "site", ENTRY, PLUGIN)
    return env | {"DOMAINS": str(tmp_path / "domains")}


@pytest.fixture
def start(tmp_path, config, agent_env, stack):
    def start_agent(*layers):
        path = config({"agent": {"hypervisor": "file"}}, *layers)
        argv = [*command("agent"), f"--config-file={path}"]
        agent = Daemon(argv, tmp_path / "agent.log", agent_env)
        return stack.enter_context(agent)

    return start_agent


@pytest.fixture
def lead(path, site, tmp_path, stack):
    """Start a controller. The test's module gives `path` and `site`."""

    def start(log="first.log"):
        argv = [*command("controller"), f"--config-file={path}"]
        controller = stack.enter_context(Daemon(argv, tmp_path / log))
        controller.wait_for_log("Leading")
        wait_until(lambda: site.call(ShowStatus())["hosts"])
        return controller

    return start
