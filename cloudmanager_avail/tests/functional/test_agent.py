"""The agent as a process, with a hypervisor driver from another package."""

import contextlib
import shutil
import signal

import pytest

from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.tests.functional.conftest import ENTRY, PLUGIN
from cloudmanager_avail.tests.helpers import (
    CHECK,
    RELEASED,
    Daemon,
    cli,
    cli_json,
    command,
    install_plugin,
    read_record,
    wait_until,
)


def written(root, condition=lambda record: True):
    def look():
        with contextlib.suppress(Unreadable):
            found = read_record(root, "c1")
            return condition(found) and found

    return wait_until(look)


def advances(root, by=5):
    first = written(root).sequence
    return written(root, lambda record: record.sequence >= first + by)


def test_check_sees_it_alive_then_below_rate_then_stale(
    start, root, config, domains
):
    agent = start()
    written(root)
    path = config({CHECK: {"enabled": False}})
    found = cli_json(path, "check", "C1")
    assert (found["verdict"], found["reason"]) == ("alive", "running")
    assert (found["running"], found["expected"], found["storage"]) == (
        1,
        1,
        "nfs1",
    )
    domains({"a": "running", "b": "crashed"})
    assert cli_json(path, "check", "c1", status=3)["reason"] == "below_rate"
    agent.kill()
    assert cli_json(path, "check", "c1", status=3)["reason"] == "stale"


@pytest.mark.parametrize("fault", ["hang", "fail"])
def test_it_writes_on_while_the_hypervisor_is_silent(
    start, root, config, domains, fault
):
    agent = start()
    written(root, lambda record: record.hypervisor_ok)
    domains(fault)
    written(root, lambda record: not record.hypervisor_ok)
    found = cli_json(config(), "check", "c1", status=4)
    assert found["reason"] == "hypervisor_silent"
    assert agent.log.count("Reading the hypervisor fails") == 1
    domains({"a": "running", "b": "off"})
    back = written(root, lambda record: record.hypervisor_ok)
    assert back.domains == {"a": "running", "b": "stopped"}
    agent.wait_for_log("Reading the hypervisor works again")


def test_a_storage_comes_and_goes_beside_a_good_one(start, root, tmp_path):
    late = tmp_path / "late"
    late.mkdir()
    agent = start({"storage:late": {"compute_path": late}})
    advances(root)
    assert list(late.iterdir()) == []
    assert agent.log.count("storage late fails") == 1
    files.initialise(late, "late")
    advances(late)
    assert agent.log.count("storage late works again") == 1


LEAKING = """
from oslo_config import cfg
from cloudmanager_avail.storage.directory import Directory

class Leaking(Directory):
    OPTS = [*Directory.OPTS, cfg.StrOpt("token", secret=True)]

    def write(self, host, data):
        raise {}("refused " + self.section.options["token"])
"""


@pytest.mark.parametrize(
    ("kind", "said"), [("OSError", "refused ***"), ("KeyError", "KeyError in")]
)
def test_a_drivers_error_shows_no_secret(
    config, tmp_path, stack, agent_env, kind, said
):
    entry = ENTRY + "[cloudmanager.storage]\nleaking = plugin:Leaking\n"
    source = PLUGIN + LEAKING.format(kind)
    env = agent_env | install_plugin(tmp_path / "leaking", entry, source)
    storage = {"driver": "leaking", "token": "hunter2"}
    # With a key, the agent has the driver only inside another.
    shutil.copy(RELEASED / "e1a0773/c1.key", key := tmp_path / "c1.key")
    own = {"agent": {"hypervisor": "file"}, "signing": {"key_file": key}}
    path = config(own, {"storage:nfs1": storage})
    argv = [*command("agent"), f"--config-file={path}"]
    agent = stack.enter_context(Daemon(argv, tmp_path / "log", env))
    agent.wait_for_log(f"storage nfs1 fails: {said}")
    assert "hunter2" not in agent.log


def test_a_hypervisor_that_cannot_start_is_not_quoted(config, tmp_path):
    failing = "    def __init__(self, conf): raise KeyError('hunter' + '2')"
    env = install_plugin(tmp_path / "site", ENTRY, PLUGIN + failing)
    path = config({"agent": {"hypervisor": "file"}})
    said = cli(path, program="agent", status=1, env=env).stderr
    assert "[agent] hypervisor: KeyError in" in said
    assert "hunter2" not in said


def test_it_survives_sighup_and_stops_cleanly_though_hung(
    start, root, domains
):
    agent = start()
    advances(root, 15)
    agent.process.send_signal(signal.SIGHUP)
    advances(root, 10)
    domains("hang")
    agent.wait_for_log("no answer within")
    agent.process.terminate()
    assert agent.process.wait(30) == 0
    assert "Traceback" not in agent.log


@pytest.mark.parametrize(
    ("layer", "said"),
    [
        ({"agent": {"interval": "nan"}}, "[agent] interval"),
        ({"agent": {"hypervisor": "xen"}}, "[agent] hypervisor"),
        ({"storage:nfs1": {"hosts": "c2"}}, "has c1 in its hosts"),
        ({"storage:new": {"hosts": "*"}}, "[storage:new] compute_path"),
    ],
)
def test_a_bad_value_stops_it_with_one_line(start, layer, said):
    agent = start(layer)
    assert agent.process.wait(60) == 1
    [line] = agent.log.splitlines()
    assert said in line


def test_its_doctor_names_each_mistake(start, config, root, domains, tmp_path):
    env = install_plugin(tmp_path / "doctor", ENTRY, PLUGIN)
    env["DOMAINS"] = str(tmp_path / "domains")

    def doctor(*layers, status=3):
        path = config({"agent": {"hypervisor": "file"}}, *layers)
        found = cli_json(
            path, "doctor", program="agent", status=status, env=env
        )
        return [each["check"] for each in found if each["level"] != "ok"]

    assert doctor() == ["record_stopped"]
    assert list((root / "hosts").iterdir()) == []
    start()
    written(root)
    assert doctor(status=0) == []
    assert doctor({"agent": {"interval": 0}}) == ["config"]
    assert doctor({"storage:new": {"compute_path": tmp_path}}) == [
        "storage_unreadable"
    ]
    domains("fail")
    assert doctor() == ["hypervisor_silent"]


def test_two_agents_with_one_name_both_say_so(start, root, config, tmp_path):
    other = tmp_path / "other"
    files.initialise(other, "other")
    first = start({"storage:other": {"compute_path": other}})
    run = written(other).run
    clone = start()
    first.wait_for_log("another agent writes this record too", times=2)
    written(root, lambda record: record.run != run and record.contested)
    clone.kill()
    advances(other)
    assert written(root).contested
    assert written(other).contested
    assert first.log.count("another agent") == 2
    env = install_plugin(tmp_path / "doctor", ENTRY, PLUGIN)
    path = config({"agent": {"hypervisor": "file"}})
    found = cli_json(path, "doctor", program="agent", status=3, env=env)
    assert "two_agents" in [each["check"] for each in found]


def test_a_restart_is_no_second_agent(start, root):
    agent = start()
    run = advances(root).run
    agent.kill()
    agent = start()
    written(root, lambda record: record.run != run)
    assert not advances(root).contested
    assert "another agent" not in agent.log


def test_its_doctor_builds_the_driver_once(config, tmp_path):
    noisy = "    def __init__(self, conf): print('built', file=os.sys.stderr)"
    env = install_plugin(tmp_path / "site", ENTRY, PLUGIN + noisy)
    path = config({"agent": {"hypervisor": "file"}})
    done = cli(path, "doctor", program="agent", status=3, env=env)
    assert done.stderr.count("built") == 1
