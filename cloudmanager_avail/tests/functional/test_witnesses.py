"""The record and a probe together, through the command line and a daemon."""

import signal
import socket

import pytest

from cloudmanager_avail.check.storage import load_witnesses
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    free_port,
    http_get,
    install_plugin,
    load_config,
    wait_until,
)

C1, C2 = "c1.example.org", "c2.example.org"
PLUGIN = """
from cloudmanager_avail.witness.base import Answer, Witness

class Console(Witness):
    SEES_GUESTS = True
    name, needs, deadline = "console", "a console", 5

    @classmethod
    def configured(cls, conf, timeout):
        return [cls()]

    def ask(self, host, guests):
        return Answer(running={guest.id: host for guest in guests})
"""
ENTRY = "[cloudmanager.witness]\nconsole = plugin:Console\n"


@pytest.fixture
def probed(config, api, stack):
    """No agent runs. c1 refuses the probe, and c2 drops it."""
    refusing = stack.enter_context(socket.socket())
    refusing.bind(("127.0.0.1", 0))
    full = stack.enter_context(
        socket.create_server(("127.0.0.1", 0), backlog=0)
    )
    stack.enter_context(socket.create_connection(full.getsockname()))
    probes = {
        f"probe:{name}": {
            "hosts": host,
            "address": f"127.0.0.1:{bound.getsockname()[1]}",
        }
        for name, host, bound in (("a", C1, refusing), ("b", C2, full))
    }
    own = {CHECK: {"witnesses": "Record,  TCP", "answer_timeout": 0.3}}
    return lambda *layers: config(api.section, own, probes, *layers)


def test_check_tells_what_each_witness_saw(probed):
    found = cli_json(probed(), "check", C1, status=4)
    assert found["reason"] == "host_answers"
    assert [(w["witness"], w["saw"]) for w in found["witnesses"]] == [
        ("record", "blind"),
        ("tcp:a", "host_answers"),
    ]


def test_doctor_tells_who_hears_each_host(probed):
    cli(path := probed(), "db", "sync")
    found = {
        each["check"]: each for each in cli_json(path, "doctor", status=3)
    }
    assert found["witnesses"]["hosts"] == [C1]
    assert found["witnesses"]["text"].startswith("heard by tcp:a. The single")
    assert found["witness_silent"]["hosts"] == [C2]
    # A probe can stop a power-off, but recovers no host.
    assert found["no_record"]["level"] == "error"
    hosts = [cli_json(path, "host", "show", host) for host in (C1, C2)]
    assert [each["heard_by"] for each in hosts] == ["tcp:a", ""]


def test_an_operator_sees_each_part_and_approves(probed, api, tmp_path, stack):
    port = free_port()
    layers = (
        {"metrics": {"enabled": True, "port": port}},
        {"node_tracker": {"loop_time": 0.3}},
    )
    path = probed(*layers)
    argv = [*command("controller"), f"--config-file={path}"]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log"))
    controller.wait_for_log("Leading")

    def wait_for_metric(text):
        wait_until(lambda: text in http_get(port, "/metrics")[1])

    wait_for_metric('witness_heard_hosts{witness="tcp:a"} 1.0')
    wait_for_metric('witness_up{witness="tcp:b"} 0.0')
    with api.lock:
        api.cloud.set_reporting(C1, False)
    controller.wait_for_log("since the check cannot tell")
    wait_for_metric(
        'testimonies_total{saw="host_answers",witness="tcp:a"} 1.0'
    )
    shown = cli(path, "incident", "show", C1).stdout
    assert "tcp:a: host_answers, the host answers" in shown
    cli(path, "incident", "approve", C1)
    controller.wait_for_log("approved: power it off")
    probed(*layers, {"probe:b": {"address": f"127.0.0.1:{port}"}})
    controller.process.send_signal(signal.SIGHUP)
    controller.wait_for_log("[probe:NAME] needs a restart")


def test_a_witness_from_another_package_is_asked(config, api, tmp_path):
    env = install_plugin(tmp_path / "site", ENTRY, PLUGIN)
    path = config(api.section, {CHECK: {"witnesses": "console"}})
    found = cli_json(path, "check", C1, env=env)
    assert found["detail"].startswith("by console, 1 of 1 VMs answer")


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("tcp", "can only stop a power-off"),
        ("record, rdb", "no driver 'rdb'; installed: rbd, tcp"),
        (",", "must not be empty"),
    ],
)
def test_bad_witnesses_are_refused(tmp_path, names, words):
    layers = {CHECK: {"witnesses": names}, "probe:a": {"hosts": "*"}}
    with pytest.raises(ConfigError, match=words):
        load_witnesses(load_config(tmp_path, layers))
