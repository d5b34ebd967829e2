"""With the defaults, a healthy host keeps its power, and a dead one not."""

import pytest

from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.hardware import DeviceState, StorageState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    incident,
    moves,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)

RECOVERED = ("recovered", "")


def begin(world, word, target="c1"):
    return HAPPENINGS[word].begin(world, target)


def crash_one_vm(world):
    first = world.cloud.servers("c1")[0].id
    world.datacenter.change("c1", domains={first: "crashed"})


def test_a_host_whose_agent_died_long_ago_is_held(make_world):
    world = make_world()
    world.datacenter.change("c1", agent=False)
    world.run(100)
    world.datacenter.change("c1", compute=False)
    world.run(120)
    assert standing(world) == ("held", "unheard")
    assert untouched(world)


def test_so_is_one_whose_agent_died_while_no_controller_ran(make_world):
    world = make_world()
    world.processes[0].kill()
    world.datacenter.change("c1", agent=False)
    world.run(100)
    world.datacenter.change("c1", compute=False)
    world.run(100)
    world.start_controller()
    world.run(60)
    assert standing(world) == ("held", "unheard")
    assert untouched(world)


@pytest.mark.parametrize("outage", [90, 400])
def test_a_storage_outage_of_any_length_cuts_no_live_host(make_world, outage):
    world = make_world()
    world.datacenter.change("c1", compute=False)
    world.run(30)
    end = begin(world, "storage_hung", "nfs1")
    world.run(outage)
    assert standing(world) == ("held", "unheard")
    end()
    run_until(world, lambda: standing(world) == ("watching", "alive"))
    assert untouched(world)


def test_a_doubt_that_passes_costs_a_dead_host_no_settle_time(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.datacenter.set_storage("nfs1", StorageState.UNMOUNTED)
    world.run(100)
    assert standing(world) == ("held", "unheard")
    world.datacenter.set_storage("nfs1", StorageState.OK)
    world.run(150)
    assert standing(world) == RECOVERED


def test_without_enabled_a_down_host_is_held(make_world, tmp_path):
    world = make_world({CHECK: {"enabled": None}})
    world.datacenter.change("c1", compute=False)
    world.run(120)
    assert standing(world) == ("held", "check_off")
    assert untouched(world)
    world.operator.approve(["c1"])
    run_until(world, lambda: standing(world) == RECOVERED)


def test_only_a_written_false_acts_on_novas_word(make_world):
    world = make_world({CHECK: {"enabled": False}})
    world.datacenter.change("c1", compute=False)
    world.run(120)
    assert standing(world) == RECOVERED


@pytest.mark.parametrize("doubt", ["check_off", "no_agent", "no_storage"])
def test_a_host_that_is_off_already_is_never_held(make_world, doubt):
    world = make_world({CHECK: {"enabled": doubt != "check_off" or None}})
    if doubt == "no_agent":
        world.datacenter.change("c1", agent=False)
    elif doubt == "no_storage":
        world.datacenter.set_storage("nfs1", StorageState.UNMOUNTED)
    world.run(60)
    world.datacenter.switch("c1", False)
    world.run(120)
    assert standing(world) == RECOVERED
    assert not said(world, "held")


def test_the_word_that_it_is_off_ends_a_doubt_too(make_world):
    world = make_world({CHECK: {"enabled": None}})
    world.datacenter.lose_power("c1")
    world.run(120)
    assert incident(world).obstacles == "check_off device"
    assert "approve" not in incident(world).detail
    world.operator.confirm_off(["c1"])
    run_until(world, lambda: standing(world) == RECOVERED, 60)


def test_one_crash_in_a_bus_outage_costs_the_others_nothing(make_world):
    world = make_world(servers=(30, 1, 1))
    world.datacenter.set_bus(False)
    world.run(100)
    crash_one_vm(world)
    world.run(100)
    assert standing(world) == ("held", "would_strand")
    # The others are back first.
    world.datacenter.change("c1", compute=False)
    world.datacenter.set_bus(True)
    world.run(120)
    assert untouched(world)


def no_room(world):
    for host in ("c2", "c3", "c4"):
        world.cloud.hosts[host].capacity = len(world.cloud.servers(host))


def all_disabled(world):
    for host in ("c2", "c3", "c4"):
        world.cloud.hosts[host].enabled = False


@pytest.mark.parametrize(
    ("arrange", "told"),
    [
        (lambda w: add(w, "db", boots_from_volume=False), "db runs, but no"),
        (lambda w: add(w, "db", metadata={"HA_Enabled": "no"}), "says never"),
        (all_disabled, "no host that may take it is up"),
        (no_room, "may find no room"),
    ],
)
def test_a_vm_that_would_not_run_again_keeps_running(
    make_world, arrange, told
):
    world = make_world()
    arrange(world)
    crash_one_vm(world)
    world.datacenter.change("c1", compute=False)
    world.run(120)
    assert standing(world) == ("held", "would_strand")
    assert told in incident(world).detail
    assert untouched(world)
    # Once it dies there is nothing left to lose, and no reason to wait.
    world.datacenter.crash("c1")
    run_until(world, lambda: powered_off(world), 40)


def test_vms_that_would_run_again_are_moved_as_ever(make_world):
    world = make_world()
    add(world, "idle", boots_from_volume=False, vm_state="stopped")
    crash_one_vm(world)
    world.datacenter.change("c1", compute=False)
    world.run(110)
    assert len(evacuated(world)) == 3


def test_a_silent_host_waits_for_the_end_of_a_bus_outage(make_world):
    world = make_world()
    world.datacenter.set_bus(False)
    world.datacenter.crash("c1")
    world.run(200)
    assert standing(world) == ("held", "would_strand")
    world.datacenter.set_bus(True)
    run_until(world, lambda: standing(world) == RECOVERED, 90)


@pytest.mark.parametrize("witnesses", ["record", "record, rbd"])
def test_an_agent_on_the_wrong_hypervisor_condemns_nobody(
    make_world, witnesses
):
    world = make_world({CHECK: {"witnesses": witnesses}})
    begin(world, "agent_sees_no_domains")
    world.datacenter.change("c1", compute=False)
    world.run(150)
    verdict = "alive" if "rbd" in witnesses else "unknown"
    assert standing(world) == ("watching", verdict)
    assert untouched(world)


def pause(world):
    world.operator.set_flag(FlagKind.PAUSE, "", True)


def pause_its_segment(world):
    world.operator.set_flag(FlagKind.SEGMENT_PAUSE, "all", True)


def maintenance(world):
    world.operator.begin_maintenance("c1", None, None)


ORDERS = [pause, pause_its_segment, maintenance]
SEGMENT = {"segment:all": {"hosts": "*"}}


@pytest.mark.parametrize("order", ORDERS)
def test_an_intended_blocklisting_permits_no_cut_in_a_pause(make_world, order):
    world = make_world(SEGMENT, {"fencing": {"methods": "power, blocklist"}})
    mend = begin(world, "device_dead")
    begin(world, "host_isolated")
    hung = []

    def on_call(cue):
        if cue == ("before", "block") and not hung:
            hung.append(begin(world, "ceph_hangs", ""))

    world.on_call = on_call
    world.run(150)
    assert incident(world).blocklisted
    order(world)
    world.run(5)
    mend()
    world.run(300)
    assert powered_off(world) == []


@pytest.mark.parametrize("order", ORDERS)
def test_the_later_of_an_approval_and_a_pause_wins(make_world, order):
    world = make_world(SEGMENT)
    world.datacenter.crash("c1")
    world.datacenter.change("c1", device=DeviceState.DEAD)
    order(world)
    world.run(100)
    for _ in range(2):
        world.operator.approve(["c1"])
        order(world)
    world.run(2)
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(150)
    assert (standing(world)[0], powered_off(world)) == ("held", [])
    world.operator.approve(["c1"])
    run_until(world, lambda: standing(world) == RECOVERED, 60)


@pytest.mark.parametrize("lag", [0, 0.1, 0.3, 0.5, 1, 2.5, 4])
def test_of_two_controllers_with_a_journal_each_one_stands_down(
    make_world, lag
):
    world = make_world(servers=(4, 0, 0), start=False)
    world.start_controller()
    world.run(lag)
    rival = world.start_rival()
    begin(world, "device_slow")
    world.run(30)
    world.datacenter.crash("c1")
    world.run(150)
    assert sorted(evacuated(world)) == ["vm-1", "vm-2", "vm-3", "vm-4"]
    states = [
        each.history("c1")[0].state
        for each in (world.operator, rival.site.operator)
    ]
    assert states.count("recovered") == 1
    assert said(world, "another controller may be recovering it")


def test_an_approval_takes_over_from_a_journal_that_was_lost(make_world):
    world = make_world()
    service = world.cloud.hosts["c1"]
    service.enabled = False
    service.disabled_reason = "cloudmanager-avail: incident 1"
    world.datacenter.crash("c1")
    world.run(100)
    assert standing(world) == ("held", "rival")
    world.operator.approve(["c1"])
    run_until(world, lambda: standing(world) == RECOVERED, 60)


@pytest.mark.parametrize("witnesses", ["record", "rbd"])
def test_a_server_is_moved_once_nova_gives_up_its_migration(
    make_world, witnesses
):
    world = make_world({CHECK: {"witnesses": witnesses}})
    world.datacenter.crash("c1")
    world.run(10)
    give_up = begin(world, "live_migration_hangs")
    world.run(150)
    assert standing(world) == ("incomplete", "servers_down")
    give_up()
    run_until(world, lambda: standing(world) == RECOVERED, 90)
    assert {move.outcome for move in moves(world).values()} == {"moved"}


def test_a_device_that_reads_on_after_all_brings_the_doubt_back(make_world):
    world = make_world({CHECK: {"enabled": None}})
    world.datacenter.change("c1", compute=False, device=DeviceState.MISREADS)
    patrol = world.processes[0].controller.patrol
    run_until(world, lambda: patrol.reads_off.get("c1"))
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(30)
    assert (standing(world), powered_off(world)) == (("held", "check_off"), [])


def test_a_change_of_its_service_is_no_report_of_the_host(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(40)
    world.cloud.disable(world.cloud.services()[0], "by hand")
    world.run(10)
    world.cloud.enable(world.cloud.services()[0])
    world.run(150)
    assert standing(world) == RECOVERED
