"""Every command, with the mistakes of a first day."""

import io
import subprocess
import sys

import pytest

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.conf import load
from cloudmanager_avail.db.database import Database

ON_HOST = [
    "check {}",
    "host power {} off",
    "host restore {}",
    "host show {}",
    "maintenance set {}",
    "maintenance unset {}",
]
ON_INCIDENT = [
    f"incident {verb} {{}}"
    for verb in ("approve", "close", "confirm-off", "retry", "show")
]
JOURNAL = [*ON_INCIDENT, "incident list", "host list", "pause", "resume"]
OTHERS = ["db sync", "storage init nfs1", "storage list"]


@pytest.fixture
def fails(capsys, monkeypatch):
    """Run in this process, to be quick; return the one line of the error."""
    monkeypatch.setattr(App, "configure_logging", lambda app: None)

    def run(config, line, host="c1.example.org"):
        errors = []
        monkeypatch.setattr(App.LOG, "error", errors.append)
        app = App()
        app.stdout = io.StringIO()
        argv = [f"--config-file={config}", *line.format(host).split()]
        assert app.run(argv) == 1
        [error] = errors
        assert type(error).__module__ == "cloudmanager_avail.errors"
        assert "\n" not in str(error)
        return str(error)

    return run


@pytest.mark.parametrize("line", [*ON_HOST, *JOURNAL, *OTHERS])
def test_no_config(fails, tmp_path, line):
    assert "missing.conf" in fails(tmp_path / "missing.conf", line)


@pytest.mark.parametrize("line", [*ON_HOST, *ON_INCIDENT])
def test_a_wrong_host_name(fails, config, api, line):
    path = config(api.section)
    Database(load.load([f"--config-file={path}"])).sync()
    assert "host nope" in fails(path, line, "nope")


@pytest.mark.parametrize(
    "line", [*JOURNAL, "host restore {}", "maintenance set {}"]
)
def test_no_database_yet(fails, config, api, line):
    assert "run `cloudmanager-avail db sync`" in fails(
        config(api.section), line
    )


@pytest.mark.parametrize("line", ["host show {}", "host restore {}"])
def test_nova_unreachable(fails, config, api, line):
    api.close()
    assert "Unable to establish connection" in fails(config(api.section), line)


def test_help_imports_only_what_it_needs():
    code = (
        "import sys; from cloudmanager_avail.cli.app import App\n"
        "try: App().run(['--help'])\n"
        "finally: print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    )
    assert "incident confirm-off" in done.stdout
    heavy = {
        "keystoneauth1",
        "novaclient",
        "oslo_config",
        "sqlalchemy",
        "sushy",
    }
    assert not heavy & set(done.stderr.split())


def test_the_agent_imports_no_nova_database_or_power_library():
    code = (
        "import sys, cloudmanager_avail.cmd.agent, "
        "cloudmanager_avail.operations.doctor.agent\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).split()
    assert "oslo_config" in modules
    heavy = {"cliff", "keystoneauth1", "novaclient", "oslo_db", "sushy"}
    assert not heavy & set(modules)
