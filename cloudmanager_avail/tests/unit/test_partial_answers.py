"""A Nova that answers partly, late or not for every cell."""

import pytest

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.tests.unit.queries import (
    evacuated,
    once,
    powered_off,
    run_until,
    said,
    standing,
)

ALL = ["vm-1", "vm-2", "vm-3"]


@pytest.mark.parametrize("lasts", [0.01, 100])
@pytest.mark.parametrize("after", ["disable", "evacuate"])
def test_a_silent_cell_is_not_an_empty_host(make_world, after, lasts):
    world = make_world()
    cloud = world.cloud

    def silence():
        cloud.set_cell("cell1", "down")
        world.loop.call_later(lasts, cloud.set_cell, "cell1", "ok")

    once(world, "after", after, silence)
    world.datacenter.crash("c1")
    run_until(world, lambda: said(world, "recovery ended"))
    assert sorted(evacuated(world)) == ALL
    assert not cloud.servers("c1")


def test_an_empty_listing_is_asked_again_where_nova_will_not_count():
    cloud = Cloud(lambda: 0)
    cloud.add_host("c1")
    server_id = cloud.add_server("c1")
    answers = [cloud.servers("c1"), []]

    def forbidden(host):
        raise NovaRefused("403")

    cloud.servers, cloud.has_servers = lambda _: answers.pop(), forbidden
    assert [each.id for each in servers_on(cloud, "c1")] == [server_id]
    answers += [[], []]
    cloud.set_cell("cell1", "down")
    with pytest.raises(NovaError, match="their cell does not answer"):
        servers_on(cloud, "c1")


@pytest.mark.parametrize(("state", "within"), [("down", 100), ("slow", 900)])
def test_another_cell_stops_no_recovery(make_world, state, within):
    world = make_world(servers=(3, 1, 0, 1))
    world.cloud.hosts["c4"].cell = "cell2"
    world.cloud.groups = {world.cloud.servers("c4")[0].id: "group"}
    if state == "slow":
        # Every listing answers, but only after Nova's wait for the cell.
        world.cloud._list_in_all_cells = world.cloud._ask_all_cells
    world.cloud.set_cell("cell2", "down" if state == "down" else "hung")
    world.datacenter.crash("c1")
    world.run(within)
    assert (standing(world), evacuated(world)) == (("recovered", ""), ALL)
    assert powered_off(world) == ["c1"]


@pytest.mark.parametrize(
    "call",
    [
        "server_groups",
        "aggregates",
        "ironic_hosts",
        "actions",
        "last_evacuation",
    ],
)
def test_a_helper_call_that_fails_costs_only_its_benefit(make_world, call):
    def fails(*_arguments):
        raise NovaError("Nova answered 500")

    world = make_world(start=False)
    setattr(world.cloud, call, fails)
    world.start_controller()
    world.run(30)
    world.datacenter.crash("c1")
    world.run(100)
    assert (standing(world), evacuated(world)) == (("recovered", ""), ALL)


def test_a_lost_host_counts_while_its_cell_is_silent(make_world):
    world = make_world(servers=(1, 1, 0, 0))
    for host in ("c2", "c4"):
        world.cloud.hosts[host].cell = "cell2"
    world.datacenter.crash("c2")
    world.run(120)
    world.cloud.set_cell("cell2", "down")
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("held", "too_many")


@pytest.mark.parametrize("kind", ["long_down", "ironic", "empty"])
def test_a_service_that_runs_no_vms_holds_no_recovery(make_world, kind):
    world = make_world(start=False)
    world.cloud.hosts["c4"].ironic = kind == "ironic"
    world.datacenter.crash("c4")
    if kind == "long_down":
        world.cloud.hosts["c4"].reported_at -= 90 * 86400
    world.start_controller()
    world.run(100)
    world.datacenter.crash("c1")
    world.run(120)
    assert powered_off(world) == ([] if kind == "empty" else ["c1"])


@pytest.mark.parametrize("concurrency", [1, 8])
def test_no_server_waits_for_one_that_stays_unplaced(make_world, concurrency):
    world = make_world({"host_tasks": {"evacuation_concurrency": concurrency}})
    world.cloud.rebuilds.sticking.add(world.cloud.servers("c1")[0].id)
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    world.run(25)
    assert [each.name for each in world.cloud.servers("c1")] == ["vm-1"]
    assert evacuated(world) == ALL


@pytest.mark.parametrize(
    ("tasks", "tries"),
    [({"evacuation_retry_delay": 5}, 3), ({"evacuation_retries": 1}, 2)],
)
def test_the_tries_outlast_a_dead_hosts_locks(make_world, tasks, tries):
    world = make_world({"host_tasks": tasks}, servers=(1, 0))
    once(
        world, "before", "force_down", lambda: world.cloud.lock_disks("c1", 90)
    )
    world.datacenter.crash("c1")
    world.run(240)
    assert (standing(world), len(evacuated(world))) == (
        ("recovered", ""),
        tries,
    )
