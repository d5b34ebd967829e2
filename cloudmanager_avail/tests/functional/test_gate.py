"""The boot gate, and an agent whose watchdog is no device at all."""

import json

import pytest

from cloudmanager_avail.agent.gate import State, boot_id, save
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.tests.functional.test_agent import written
from cloudmanager_avail.tests.helpers import Daemon, cli, command

PROMISE = Arming(5, 1, 2, ("nfs1",))
SHUT = "The gate is shut"


@pytest.fixture
def own(tmp_path):
    return {"agent": {"state_dir": tmp_path}}


@pytest.fixture
def gate(config, own, tmp_path, stack):
    def run(*layers):
        argv = [*command("agent"), f"--config-file={config(own, *layers)}"]
        return stack.enter_context(Daemon([*argv, "gate"], tmp_path / "gate"))

    return run


def test_it_is_open_for_a_host_without_a_watchdog(gate, tmp_path):
    assert gate().process.wait(60) == 0
    assert gate({"agent": {"interval": "slip"}}).process.wait(60) == 0
    assert not (tmp_path / "watchdog.json").exists()


def test_with_a_watchdog_it_waits_for_this_boot(gate, tmp_path):
    save(tmp_path, State("an earlier boot"))
    waiting = gate({"agent": {"watchdog": "/nonexistent"}})
    waiting.wait_for_log(SHUT)
    save(tmp_path, State(boot_id()))
    assert waiting.process.wait(60) == 0


@pytest.mark.parametrize("slip", [{}, {"agent": {"interval": "slip"}}])
def test_an_old_promise_holds_it_until_the_agent_is_heard(
    gate,
    start,
    own,
    root,
    tmp_path,
    slip,
):
    save(tmp_path, State("an earlier boot", PROMISE, "/none"))
    waiting = gate(slip)
    waiting.wait_for_log(SHUT)
    start(own)
    assert waiting.process.wait(60) == 0
    found = written(root)
    assert (found.boot, found.watchdog) == (boot_id(), None)
    assert found.sequence > 1


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"promise": 1})])
def test_a_damaged_state_keeps_it_shut(gate, tmp_path, text):
    (tmp_path / "watchdog.json").write_text(text)
    gate().wait_for_log("is damaged")


def test_a_plain_file_is_never_armed_or_written(
    start,
    agent_env,
    own,
    config,
    root,
    tmp_path,
):
    (plain := tmp_path / "plain").touch()
    save(tmp_path, State(boot_id()))
    options = {"watchdog": plain, "allow_one_storage": True, "lease": 11}
    layer = {"agent": options | {"watchdog_timeout": 10}}
    start(own, layer).wait_for_log("is no watchdog")
    assert written(root).watchdog is None
    assert plain.read_bytes() == b""
    path = config(own, layer, {"agent": {"hypervisor": "file"}})
    said = cli(path, "doctor", program="agent", status=3, env=agent_env).stdout
    assert "the watchdog stays unarmed" in said
