"""What `doctor` and `host list` say, with a real controller process."""

import signal

import pytest

from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    wait_until,
)


def findings(path, status=3):
    found = {}
    for each in cli_json(path, "doctor", status=status):
        if each["level"] != "ok":
            found.setdefault(each["check"], each)
    return found


def test_it_reports_what_the_leader_runs_with(config, api, tmp_path, stack):
    path = config(api.section, {"host_tasks": {"allow_evacuate_host": False}})
    argv = [*command("controller"), f"--config-file={path}"]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log"))
    controller.wait_for_log("Leading")
    config(api.section, {CHECK: {"max_down_hosts": 1}})
    found = findings(path)
    assert "observe mode" in found["standstill"]["text"]
    assert found["not_loaded"]["text"] == (
        f"[{CHECK}] max_down_hosts is 1 in this file, but 0 on the leader"
    )
    assert "observe mode" in cli_json(path, "host", "list")[0]["why_not"]
    assert "SIGHUP" in cli(path, "incident", "approve", 1, status=1).stderr
    controller.process.send_signal(signal.SIGHUP)
    controller.wait_for_log("reloaded")
    wait_until(
        lambda: not findings(path).keys() & {"standstill", "not_loaded"}
    )


@pytest.fixture
def examined(config, api):
    def examine(*layers):
        path = config(api.section, *layers)
        cli(path, "db", "sync")
        return findings(path)

    return examine


def test_it_names_patterns_that_match_no_host(examined):
    found = examined({"host_tasks": {"deny_evacuate": "c1, c2.*"}})
    assert found["unmatched_hosts"]["text"].endswith("matches c1")


def test_it_names_down_hosts_and_blames_no_section_for_them(examined, api):
    api.cloud.add_host("gone", reporting=False, reported_at=-86400)
    api.cloud.add_host("ironic", reporting=False, ironic=True)
    api.cloud.set_reporting("c1.example.org", False)
    wait_until(lambda: not api.cloud.services()[0].up)
    found = examined({"power:bmc": {"agent": "false", "address": "{host}"}})
    assert found["long_down"]["hosts"] == ["gone"]
    assert found["host_down"]["hosts"] == ["c1.example.org"]
    assert "confirm-off" in found["host_down"]["remedy"]
    for check in ("no_record", "power_fails"):
        assert found[check]["hosts"] == ["c2.example.org"]
