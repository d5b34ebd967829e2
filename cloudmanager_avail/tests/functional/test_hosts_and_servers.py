"""What the pages ask of a real controller, through the API's own site."""

import pytest

from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import Error, NotFound
from cloudmanager_avail.model import service
from cloudmanager_avail.model.cloud import ServerDetails
from cloudmanager_avail.operations.site import JournalSite
from cloudmanager_avail.tests.helpers import (
    CHECK,
    cli,
    wait_until,
)

C1, C2 = "c1.example.org", "c2.example.org"
PRIORITY = "cloudmanager:recovery_priority"


@pytest.fixture
def path(config, api, tmp_path):
    (agent := tmp_path / "fence_file").write_text(
        '#!/bin/sh\neval "$(grep -E "^(action|plug)=")"\n'
        'cd "$(dirname "$0")"\n'
        "case $action in off) touch $plug;; on) rm $plug;;\n"
        "*) test ! -e $plug || exit 2;; esac\n"
    )
    agent.chmod(0o755)
    return config(
        api.section,
        {
            CHECK: {
                "enabled": False,
                "max_down_hosts": 1,
                "patrol_interval": 0.2,
            },
            "node_tracker": {"loop_time": 0.2},
            "host_tasks": {"verify_timeout": 0},
            "journal": {"lease_time": 3},
            "power:p": {"agent": agent, "plug": "{host}"},
        },
    )


@pytest.fixture
def site(path):
    found = JournalSite(load([f"--config-file={path}"]), "ann")
    found.database.sync()
    return found


def view(site, host=C1):
    return site.call(service.DescribeHost(name=host))


def report(api, host, reporting):
    with api.lock:
        api.cloud.set_reporting(host, reporting)


def add(api, name, project="red", locked=False, **facts):
    facts.setdefault("boots_from_volume", True)
    details = ServerDetails(project=project, locked=locked)
    return api.cloud.add_server(C1, name, details=details, **facts)


def test_an_owner_learns_each_servers_prospect_and_sets_its_priority(
    site, lead, api, path
):
    def prospects(**filters):
        found = site.call(service.ListServers(project="red", **filters))
        return {
            x["name"]: (x["priority"], x["cause"]) for x in found["servers"]
        }

    def choose(name, priority):
        asked = {"servers": [name], "priority": priority, "project": "red"}
        return site.call(service.SetPriority(**asked))[0]["changed"]

    web = add(api, "web-9", metadata={"HA_Enabled": "False", "own": "kept"})
    add(api, "web-10", boots_from_volume=False)
    add(api, "locked", locked=True)
    add(api, "busy", task_state="migrating")
    foreign = add(api, "foreign", "blue")
    lead()
    # With the check off, no host is protected.
    assert list(prospects().items()) == [
        ("busy", (5, "migrating")),
        ("locked", (5, "unprotected")),
        ("web-9", (0, "never")),
        ("web-10", (5, "local_disk")),
    ]
    assert list(prospects(search="WEB", offset=1)) == ["web-10"]
    assert list(prospects(marker=web)) == ["web-10"]
    assert "example" not in str(
        [
            x["why_not"]
            for x in site.call(service.ListServers(host=C1))["servers"]
        ]
    )

    assert [choose("web-9", 8), choose(web, 8)] == [True, False]
    assert prospects()["web-9"] == (8, "unprotected")
    assert api.cloud.instances[web].metadata["own"] == "kept"
    cli(path, "server", "set", web, "--priority", "0")
    assert prospects()["web-9"] == (0, "never")
    for name, kind, said in (
        (foreign, NotFound, "there is no server"),
        ("foreign", NotFound, "there is no server"),
        ("locked", Error, "is locked"),
        ("busy", Error, "Nova refuses"),
    ):
        with pytest.raises(kind, match=said):
            choose(name, 1)
    assert PRIORITY not in api.cloud.instances[foreign].metadata


def test_a_recovered_host_is_shown_until_it_has_been_returned(site, lead, api):
    def restore():
        return site.call(service.StartRestore(host=C1))[0]["changed"]

    controller = lead()
    report(api, C1, False)
    controller.wait_for_log("recovery ended")
    site.call(service.Close(incidents=[C1]))
    wait_until(lambda: view(site)["standing"] == "out_of_service")
    assert view(site, C1.upper())["orders"][0] == "start-restore"
    [area] = site.call(service.ShowMap())
    assert {"host": C1, "standing": "out_of_service"} in area["hosts"]
    found = site.call(service.ListHosts(standing="out_of_service"))
    assert ([x["host"] for x in found["hosts"]], found["total"]) == ([C1], 1)

    assert [restore(), restore()] == [True, False]
    wait_until(lambda: "waiting" in str(view(site)["restoration"]["steps"]))
    assert "start-restore" not in view(site)["orders"]
    controller.kill()
    wait_until(lambda: view(site)["restoration"]["result"] == "failed")
    assert view(site)["standing"] == "unknown"
    assert view(site)["orders"] == ["set-maintenance"]

    lead("second.log")
    assert restore()
    report(api, C1, True)
    wait_until(lambda: view(site)["restoration"]["ended_at"])
    assert view(site)["restoration"]["notes"] == [f"{C1} is back in service."]
    assert api.cloud.hosts[C1].enabled
    wait_until(lambda: view(site)["standing"] == "on_hold")
    assert view(site)["incident"] is None


def test_an_order_with_no_leader_says_that_it_waits(site, lead, api, path):
    controller = lead()
    site.call(service.Pause())
    report(api, C1, False)
    controller.wait_for_log("lifts the hold")
    controller.kill()
    wait_until(lambda: not site.call(service.ShowIncident(name=C1))["leader"])
    assert "No controller leads" in cli(path, "incident", "approve", C1).stderr


def test_a_reason_is_kept_whole_or_refused(site):
    def reason(text):
        site.call(service.SetMaintenance(hosts=[C2], reason=text))
        return site.call(service.ListMaintenance())[0]["reason"]

    for text in ("x" * 255, "\u0645\u06cc\u200c\u0631\u0648\u062f"):
        assert reason(text) == text
    with pytest.raises(Error, match="more than 255 characters"):
        reason("x" * 600)
