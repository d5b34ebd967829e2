"""Servers after a reboot, a drain, a refill, and `host restore`."""

import pytest

from cloudmanager_avail.db.jobs import DRAINS
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import DRAINED
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    outages,
    run_until,
    said,
    standing,
    where,
)

BOTH_DOWN = {"vm-1": None, "vm-2": None}
BOTH_RESTARTED = dict.fromkeys(BOTH_DOWN, "restarted")


@pytest.fixture
def make(make_world):
    """As in Nova by default, a host that boots starts no guest."""

    def make(*layers, disks=(), **servers):
        world = make_world(*layers, servers=(2, 1, 0), start=False)
        for place, host in enumerate(world.cloud.hosts.values()):
            host.resumes, host.disks = False, disks[place] if disks else ""
        world.ids = {n: add(world, n, **facts) for n, facts in servers.items()}
        world.start_controller()
        world.run(30)
        return world

    return make


def do(world, event, then=0, host="c1"):
    end = HAPPENINGS[event].begin(world, host)
    world.run(then)
    return end


def running(world, host="c1"):
    own = world.cloud.guests.on[host].items()
    return sorted(
        world.cloud.instances[g].name for g, x in own if x == "running"
    )


def drain_of(world, host="c1"):
    return world.database.run(lambda db: DRAINS.latest(db, host))


def left(world):
    servers = drain_of(world)["servers"]
    return {x["name"]: x["detail"] for x in servers if x["outcome"] != "moved"}


def ends(world):
    found = outages(world, down="ever")
    assert len(found) == len({each["server"] for each in found})
    return {each["server"]: each["ended_by"] for each in found}


def test_only_what_ran_before_a_reset_is_started(make):
    never = {"metadata": {"cloudmanager:recovery_priority": "0"}}
    world = make(off={"vm_state": "stopped"}, never=never)
    do(world, "host_resets", 100)
    assert running(world) == ["vm-1", "vm-2"]
    assert not world.power_calls
    [outage] = outages(world, incident=["1"])
    assert outage["ended_by"] == "restarted"
    assert ends(world) == {"never": None} | BOTH_RESTARTED


def test_an_owner_may_stop_one_meanwhile(make):
    do(world := make(), "host_resets", 10)
    world.cloud.owner.ask(world.cloud.on_host("c1")[0].id, "stop")
    world.run(100)
    assert running(world) == ["vm-2"]


def test_what_nova_resumes_is_not_started_twice(make):
    (world := make()).cloud.hosts["c1"].resumes = True
    do(world, "host_resets", 100)
    assert running(world) == ["vm-1", "vm-2"]
    assert not world.cloud.changes
    assert not world.operator.incidents()
    assert None not in ends(world).values()


@pytest.mark.parametrize("after", [1, 33])
def test_a_record_that_lists_no_vm_for_a_while_loses_none(make, after):
    resume = do(world := make(), "pause", host="")
    do(world, "host_resets", after)
    do(world, "agent_sees_no_domains", 60)()
    resume()
    world.run(100)
    assert running(world) == ["vm-1", "vm-2"]


def test_a_second_reset_loses_none(make):
    resume = do(world := make(), "pause", host="")
    do(world, "host_resets", 100)
    do(world, "host_resets", 100)
    resume()
    world.run(60)
    assert running(world) == ["vm-1", "vm-2"]


def test_a_host_that_returns_while_it_is_held_gets_its_servers_back(make):
    world = make()
    do(world, "device_dead")
    do(world, "host_reboots", 250)
    assert standing(world) == ("closed", "returned")
    assert running(world) == ["vm-1", "vm-2"]


def test_so_does_one_that_an_operator_switches_on_after_a_power_cut(make):
    do(world := make(), "host_loses_power", 50)
    do(world, "device_dead")()
    do(world, "power_on", 200)
    assert running(world) == ["vm-1", "vm-2"]


def test_a_pause_only_delays_it(make):
    resume = do(world := make(), "pause", host="")
    do(world, "host_resets", 1000)
    assert (running(world), ends(world)) == ([], BOTH_DOWN)
    resume()
    world.run(60)
    assert running(world) == ["vm-1", "vm-2"]
    assert ends(world) == BOTH_RESTARTED


def test_if_its_host_dies_before_that_it_runs_elsewhere(make):
    world = make(off={"vm_state": "stopped"})
    resume = do(world, "pause", host="")
    do(world, "host_resets", 200)
    assert {x.vm_state for x in world.cloud.on_host("c1")} == {"stopped"}
    do(world, "host_dies", 100)
    resume()
    world.run(800)
    assert not world.cloud.on_host("c1")
    now_running = running(world, "c2") + running(world, "c3")
    assert sorted(now_running) == ["vm-1", "vm-2", "vm-3"]
    assert ends(world) == dict.fromkeys(BOTH_DOWN, "moved")


def test_but_not_if_a_planned_reboot_had_left_it_off(make):
    end = do(world := make(), "maintenance", 10)
    do(world, "host_resets", 100)
    end()
    do(world, "host_dies", 800)
    assert not world.cloud.on_host("c1")
    assert running(world, "c2") + running(world, "c3") == ["vm-3"]


@pytest.mark.parametrize("change", ["stop", "opt out", "deny"])
def test_a_restart_that_is_no_longer_wanted_is_not_waited_for(make, change):
    world = make({"host_tasks": {"deny_evacuate": "c1" * (change == "deny")}})
    resume = do(world, "pause", host="")
    do(world, "host_resets", 100)
    assert len(world.operator.incidents()) == 2
    for each in world.cloud.on_host("c1"):
        if change == "stop":
            world.cloud.owner.ask(each.id, "start")
            world.run(3)
            world.cloud.owner.ask(each.id, "stop")
        elif change == "opt out":
            world.cloud.update(each.id, metadata={"HA_Enabled": "False"})
    resume()
    world.run(100)
    assert (running(world), world.operator.incidents()) == ([], [])


def test_a_maintenance_that_begins_meanwhile_ends_the_wait(make):
    do(world := make(), "pause", host="")
    do(world, "host_resets", 100)
    do(world, "maintenance", 700)
    assert not world.operator.incidents()
    assert (running(world), ends(world)) == ([], BOTH_DOWN)


@pytest.mark.parametrize("plan", ["maintenance", "power_off"])
def test_nothing_is_started_after_a_planned_reboot(make, plan):
    end = do(world := make(), plan, 10)
    do(world, "host_resets", 45)
    end()
    world.run(400)
    assert (running(world), ends(world)) == ([], BOTH_DOWN)
    assert not world.operator.incidents()


@pytest.mark.parametrize(
    "layer",
    [
        {CHECK: {"max_down_hosts": 0}},
        {"host_tasks": {"allow_evacuate_host": False}},
        {"host_tasks": {"deny_evacuate": "c1"}},
    ],
)
def test_nor_where_recovery_is_off(make, layer):
    do(world := make(layer), "host_resets", 200)
    assert (running(world), ends(world)) == ([], BOTH_DOWN)
    assert not world.operator.incidents()


def test_nor_on_the_word_of_a_record_that_had_long_stopped(make):
    do(world := make(), "agent_crashes", 200)
    do(world, "host_resets", 200)
    assert running(world) == []


def test_a_drain_is_undone_by_a_refill_and_both_can_be_repeated(make):
    world = make()
    for _ in range(2):
        do(world, "drain", 30)
        assert (running(world), drain_of(world)["result"]) == ([], "done")
    assert world.cloud.hosts["c1"].disabled_reason == DRAINED
    assert world.operator.flags().by(FlagKind.MAINTENANCE, "c1")
    for _ in range(2):
        do(world, "refill", 30)
        assert running(world) == ["vm-1", "vm-2"]
        assert drain_of(world)["result"] == "done"
    assert world.cloud.hosts["c1"].enabled
    assert not world.operator.flags().notes
    assert [call for call, _ in world.cloud.changes].count("migrate") == 4


def test_it_keeps_to_disk_groups_and_server_groups(make):
    own = {"boots_from_volume": False}
    allowed = own | {"metadata": {"cloudmanager:allow_rebuild": "true"}}
    world = make(
        disks=("nfs", "nfs", "other"),
        shared=own,
        allowed=allowed,
        apart=own,
        sibling={"host": "c2"},
        off={"vm_state": "stopped"},
    )
    world.cloud.groups |= {world.ids[n]: "g" for n in ("apart", "sibling")}
    do(world, "drain", 60)
    assert {where(world, world.ids[n])[0] for n in ("shared", "allowed")} == {
        "c2"
    }
    assert running(world) == ["apart"]
    assert left(world).keys() == {"apart", "off"}
    assert "active where it was" in left(world)["apart"]
    assert drain_of(world)["result"] == "incomplete"


def test_a_local_disk_goes_only_to_another_local_one(make):
    world = make(disks=("", "nfs", ""), own={"boots_from_volume": False})
    do(world, "drain", 60)
    assert where(world, world.ids["own"]) == ("c3", "active")


def test_a_successor_carries_on(make):
    do(world := make(), "drain")
    run_until(world, lambda: world.cloud.live_migrations)
    world.processes[0].kill()
    world.start_controller()
    world.run(60)
    assert (running(world), drain_of(world)["result"]) == ([], "done")
    assert len(world.cloud.live_migrations) == 2


def test_it_can_be_stopped(make):
    do(world := make(), "drain")
    run_until(world, lambda: world.cloud.live_migrations)
    assert world.operator.stop(DRAINS, "c1")
    world.run(100)
    assert "operator stopped it" in drain_of(world)["detail"]
    assert (running(world), left(world)) == (["vm-2"], {"vm-2": "queued"})
    do(world, "refill", 30)
    assert running(world) == ["vm-1", "vm-2"]


def test_a_stop_does_not_wait_for_ever_and_a_repeat_takes_it_up(make):
    world = make()
    first = world.cloud.on_host("c1")[0].id
    world.cloud.live_migrate = lambda *_, **__: world.cloud.update(
        first, task_state="migrating"
    )
    do(world, "drain", 10)
    assert world.operator.stop(DRAINS, "c1")
    world.run(400)
    assert "operator stopped it" in drain_of(world)["detail"]
    del world.cloud.live_migrate
    world.cloud.update(first, host="c3", task_state=None)
    do(world, "drain", 30)
    assert drain_of(world)["detail"] == "2 servers moved"


def test_a_silent_host_is_sent_no_request(make):
    do(world := make(), "host_dies", 30)
    do(world, "drain", 10)
    assert "c1 is silent" in drain_of(world)["detail"]
    assert not world.cloud.changes


def test_a_lost_host_is_not_drained(make):
    do(world := make(), "host_loses_power", 100)
    with pytest.raises(Error, match="not well enough"):
        world.operator.begin_drain("c1")
    assert not world.operator.flags().notes


def test_one_step_powers_on_restores_starts_and_refills(make):
    own = {"boots_from_volume": False}
    world = make(stays=own, off=own | {"vm_state": "stopped"})
    do(world, "host_dies", 150)
    assert standing(world) == ("incomplete", "servers_down")
    do(world, "restore", 5)
    assert running(world) == ["stays"]
    assert drain_of(world)["result"] == "unasked"
    do(world, "refill", 30)
    assert running(world) == ["stays", "vm-1", "vm-2"]
    assert [call for call, _ in world.cloud.changes].count("reboot") == 1


def test_a_refill_leaves_a_server_that_somebody_has_moved_on(make):
    do(world := make(), "drain", 30)
    [server, _] = (each["id"] for each in drain_of(world)["servers"])
    other = {"c2": "c3", "c3": "c2"}[where(world, server)[0]]
    world.cloud.live_migrate(server, other, False)
    do(world, "refill", 30)
    assert where(world, server)[0] == other
    assert said(world, "has moved on")
