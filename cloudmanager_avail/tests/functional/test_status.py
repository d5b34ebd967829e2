"""What `status` and `host list` say of a cloud, with a real controller."""

import pytest

from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    install_plugin,
    wait_until,
)

C1, C2, C3 = (f"c{n}.example.org" for n in (1, 2, 3))
ALL_LOST = """
from cloudmanager_avail.check.base import CheckDriver, Kind, Verdict

class AllLost(CheckDriver):
    def check(self, suspects, up, now):
        return {s.host: Verdict(Kind.LOST, "gone", "gone") for s in suspects}
"""
ENTRY = "[cloudmanager.availability_check]\nlost = plugin:AllLost\n"


class Cloud:
    """Three hosts with outlets. c1 has a server that may move."""

    def __init__(self, config, api, tmp_path, stack):
        self.config, self.api, self.stack = config, api, stack
        self.log = tmp_path / "log"
        self.env = install_plugin(tmp_path / "site", ENTRY, ALL_LOST)
        (agent := tmp_path / "fence_file").write_text(
            '#!/bin/sh\neval "$(grep -E "^(action|plug)=")"\n'
            f"off={tmp_path}/$plug\n"
            "case $action in off) touch $off;; *) test ! -e $off || exit 2;; "
            "esac\n"
        )
        agent.chmod(0o755)
        api.cloud.add_host(C3)
        self.usual = {
            CHECK: {"driver": "lost", "max_down_hosts": 1},
            "node_tracker": {"loop_time": 0.3},
            "power:p": {"agent": agent, "plug": "{host}"},
        }

    def start(self, *layers):
        self.path = self.config(self.api.section, self.usual, *layers)
        argv = [*command("controller"), f"--config-file={self.path}"]
        daemon = Daemon(argv, self.log, self.env)
        self.controller = self.stack.enter_context(daemon)
        daemon.wait_for_log("Leading")

    def json(self, *words):
        return cli_json(self.path, *words, status=(0, 3), env=self.env)

    def status_when(self, holds):
        def look():
            self.last = self.json("status")
            return holds(self.last) and self.last

        return wait_until(
            look, 30, lambda: f"{self.last}\n{self.controller.log}"
        )

    def kill(self, *hosts):
        with self.api.lock:
            for host in hosts:
                self.api.cloud.set_reporting(host, False)

    def conditions(self, host):
        """Return the cause of each that is not true."""
        [row] = (x for x in self.json("host", "list") if x["host"] == host)
        return {
            each["name"]: each["cause"]
            for each in row["conditions"]
            if each["status"] != "true"
        }


@pytest.fixture
def cloud(config, api, tmp_path, stack):
    return Cloud(config, api, tmp_path, stack)


def test_a_host_whose_servers_may_not_move_is_unprotected_and_then_waits(
    cloud,
):
    cloud.api.cloud.add_server(C2, "local")
    cloud.start()
    found = cloud.status_when(
        lambda s: s["problems"] == ["1 host is not protected"]
    )
    assert [each["host"] for each in found["unprotected"]] == [C2]
    assert cloud.conditions(C2) == {"movable": "left_behind"}
    first, *others = cloud.json("doctor")
    assert (first["level"], first["check"]) == ("error", "left_behind")
    assert first["hosts"] == [C2]
    assert "error" not in {each["level"] for each in others}

    cloud.kill(C2)
    found = cloud.status_when(lambda s: s["waiting"] and s["servers_down"])
    assert found["problems"][0] == "1 server is down"
    assert found["waiting"][0]["cause"] == "unmovable"


def test_it_says_first_that_servers_are_down_and_the_limit_is_passed(cloud):
    cloud.api.cloud.add_server(C2, "web", boots_from_volume=True)
    cloud.start()
    cloud.status_when(lambda s: s["protected"])
    cloud.kill(C1, C2)
    found = cloud.status_when(lambda s: not s["protected"] and s["waiting"])
    found = cloud.status_when(lambda s: s["servers_down"] == 2)
    assert found["problems"][0] == "2 servers are down"
    assert any("next death will be held" in x for x in found["problems"])
    assert cloud.conditions(C3) == {"within_limit": "too_many"}


def test_a_recovered_host_is_shown_until_it_is_restored(cloud):
    cloud.start()
    cloud.status_when(lambda s: s["protected"])
    cloud.kill(C1)
    cloud.controller.wait_for_log("recovery ended: 1 moved")
    cli(cloud.path, "incident", "close", C1)
    found = cloud.status_when(lambda s: s["protected"] and not s["others"])
    assert (found["out_of_service"], found["servers_down"]) == ([C1], 0)
    assert cloud.json("host", "list")[0]["state"] == "out_of_service"


def test_nothing_is_green_while_nova_hangs_or_nobody_leads(cloud):
    cloud.start({"nova": {"timeout": 95}, "journal": {"lease_time": 2}})
    cloud.status_when(lambda s: s["protected"])
    with cloud.api.lock:
        found = cloud.status_when(lambda s: not s["protected"])
        assert found["problems"] == ["the controller does not reach Nova"]
        assert cloud.conditions(C1) == {"acting": "nova"}
    cloud.status_when(lambda s: s["protected"])

    # An order counts at once, though the leader has yet to publish it.
    cli(cloud.path, "pause")
    assert not cloud.json("status")["protected"]
    cli(cloud.path, "resume")
    cloud.status_when(lambda s: s["protected"])
    cloud.controller.kill()
    cloud.status_when(lambda s: s["problems"] == ["no controller leads"])
    assert set(cloud.conditions(C1).values()) == {"no_leader"}
