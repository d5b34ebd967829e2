"""The controller as systemd and Prometheus see it."""

import os
import resource
import signal
import socket

import pytest

from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    command,
    free_port,
    http_get,
    install_plugin,
    wait_until,
)

STICKING = """
import os, time
from cloudmanager_avail.check.base import CheckDriver

class Sticking(CheckDriver):
    def check(self, suspects, up, now):
        while os.path.exists(os.environ["STICK"]):
            time.sleep(0.05)
        return {}
"""
ENTRY = "[cloudmanager.availability_check]\nsticking = plugin:Sticking\n"
FAULTY = """
from cloudmanager_avail.power.base import PowerDriver

class Faulty(PowerDriver):
    @classmethod
    def validate(cls, values):
        raise KeyError(values["password"])
"""
FAULTY_ENTRY = "[cloudmanager.power]\nfaulty = plugin:Faulty\n"


@pytest.fixture
def start(config, api, tmp_path, stack):
    def start_controller(*layers, env=None):
        path = config(
            api.section, {"node_tracker": {"loop_time": 0.3}}, *layers
        )
        argv = [*command("controller"), f"--config-file={path}"]
        return stack.enter_context(Daemon(argv, tmp_path / "log", env))

    return start_controller


def test_a_stuck_loop_fails_health_and_starves_the_watchdog(
    start, tmp_path, stack
):
    systemd = stack.enter_context(
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    )
    name, port, stick = (
        f"avail-test-{free_port()}",
        free_port(),
        tmp_path / "stick",
    )
    systemd.bind("\0" + name)
    env = install_plugin(tmp_path / "site", ENTRY, STICKING)
    env |= {"NOTIFY_SOCKET": "@" + name, "STICK": str(stick)}
    metrics = {"enabled": True, "port": port}
    layer = {CHECK: {"driver": "sticking"}, "journal": {"lease_time": 1}}
    start(layer, {"metrics": metrics}, env=env)
    systemd.settimeout(60)
    assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
    wait_until(lambda: http_get(port, "/health")[0] == 200)
    stick.touch()
    wait_until(lambda: http_get(port, "/health")[0] == 503)
    systemd.settimeout(2)
    with pytest.raises(TimeoutError):
        [systemd.recv(99) for _ in range(30)]
    stick.unlink()
    systemd.settimeout(60)
    assert systemd.recv(99) == b"WATCHDOG=1"


def test_sighup_takes_good_thresholds_and_keeps_the_old_on_bad(
    start, config, api
):
    tracker = {
        "node_tracker": {"loop_time": 0.3, "settle_time": 0},
        # No agent runs here.
        CHECK: {"hold_unheard": False, "blind_grace": 0},
    }
    controller = start(tracker)
    with api.lock:
        api.cloud.set_reporting("c1.example.org", False)
    controller.wait_for_log("max_down_hosts is 0. `incident approve")

    def reload(expected, **values):
        config(api.section, tracker, {CHECK: {"max_down_hosts": 1, **values}})
        controller.process.send_signal(signal.SIGHUP)
        controller.wait_for_log(expected)

    reload("Keeping the old configuration: [extra_avail", delay=-1)
    reload("a change of enabled needs a restart", enabled=False)
    assert ": power it off" not in controller.log
    reload("max_down_hosts is 1: power it off")


def test_no_bad_reload_ends_it_or_shows_a_password(
    start, config, api, tmp_path
):
    env = install_plugin(tmp_path / "site", FAULTY_ENTRY, FAULTY)
    controller = start(env=env)
    controller.wait_for_log("Leading")
    for layer, said in [
        ({"power:bmc": {"password": "a${hunter.c}"}}, "[power:bmc] password"),
        ({"DEFAULT": {"debug": "hunter"}}, "[DEFAULT] debug: must be"),
        (
            {"power:x": {"driver": "faulty", "password": "hunter"}},
            "[power:x] the driver failed: '***'",
        ),
    ]:
        config(api.section, layer)
        controller.process.send_signal(signal.SIGHUP)
        controller.wait_for_log(f"Keeping the old configuration: {said}")
    config(api.section)
    controller.process.send_signal(signal.SIGHUP)
    controller.wait_for_log("reloaded")
    assert "hunter" not in controller.log


def test_a_host_with_no_agent_is_an_alert_while_it_is_still_up(start):
    port = free_port()
    layer = {
        "metrics": {"enabled": True, "port": port},
        CHECK: {"patrol_interval": 0.3},
    }
    controller = start(layer)
    controller.wait_for_log("c2.example.org is unprotected")
    wait_until(
        lambda: (
            'silent_hosts{storage="nfs1"} 2.0' in http_get(port, "/metrics")[1]
        )
    )
    assert "_unprotected_hosts 2.0" in http_get(port, "/metrics")[1]
    assert controller.log.count("c2.example.org is unprotected") == 1
    with open("/proc/net/tcp") as sockets:
        assert f"0100007F:{port:04X} 00000000:0000" in sockets.read()


def test_a_taken_metrics_port_does_not_stop_recovery(start, stack):
    taken = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    controller = start(
        {"metrics": {"enabled": True, "port": taken.getsockname()[1]}}
    )
    controller.wait_for_log("Leading")
    assert "[metrics] address and port cannot be used" in controller.log


def test_a_bad_value_stops_it_with_one_line(start):
    controller = start({CHECK: {"DELAY": -1}})
    assert controller.process.wait(60) == 1
    [line] = controller.log.splitlines()
    assert "[extra_availability_check] delay" in line


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nX: "])
def test_idle_clients_of_the_metrics_port_starve_nothing(
    start, api, stack, sent
):
    port = free_port()
    controller = start(
        {"metrics": {"enabled": True, "port": port}},
        {"node_tracker": {"settle_time": 0}},
    )
    controller.wait_for_log("Leading")
    pid = controller.process.pid
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (100, 100))
    for _ in range(300):
        client = socket.create_connection(("127.0.0.1", port), timeout=30)
        stack.enter_context(client).sendall(sent)
        assert len(os.listdir(f"/proc/{pid}/fd")) < 60
    assert http_get(port, "/metrics")[0] == 200
    assert len(os.listdir(f"/proc/{pid}/task")) < 60
    with api.lock:
        api.cloud.set_reporting("c1.example.org", False)
    controller.wait_for_log("c1.example.org, incident 1")
    assert "Too many open files" not in controller.log
    assert "Traceback" not in controller.log


def test_a_damaged_journal_is_one_error_and_ends_the_lead(start, tmp_path):
    port = free_port()
    layers = {"enabled": True, "port": port}, {"lease_time": 2}
    controller = start({"metrics": layers[0], "journal": layers[1]})

    def leads(value):
        return f"_leader {value}" in http_get(port, "/metrics")[1]

    wait_until(lambda: leads(1))
    (tmp_path / "junk").write_text("x" * 5000)
    (tmp_path / "junk").rename(tmp_path / "state/journal.sqlite")
    controller.wait_for_log("The journal fails")
    wait_until(lambda: leads(0))
    assert "Traceback" not in controller.log
    assert controller.log.count("The journal fails") == 1
    controller.kill()
    again = start()
    assert again.process.wait(60) == 1
    assert "journal.sqlite is damaged" in again.log.splitlines()[-1]


def test_it_is_ended_by_either_signal(start):
    # oslo.service takes SIGINT for an order to exit at once.
    for number, status in ((signal.SIGTERM, 0), (signal.SIGINT, 1)):
        port = free_port()
        controller = start({"metrics": {"port": port, "enabled": True}})
        wait_until(lambda port=port: http_get(port, "/other")[0] == 404)
        controller.process.send_signal(number)
        assert controller.process.wait(60) == status
    assert "Traceback" not in controller.log
