"""The forecast of capacity, held to every order of placing the servers."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudmanager_avail.conf import policy
from cloudmanager_avail.decision.forecast import Forecast, demand, totals
from cloudmanager_avail.decision.room import Crowd, surely_left
from cloudmanager_avail.model.capacity import Demand, Group, Shape, Supply
from cloudmanager_avail.model.cloud import Server, ServerDetails, Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.tests.helpers import load_config
from cloudmanager_avail.tests.unit.queries import said, standing

sizes = st.tuples(st.integers(1, 4), st.integers(1, 4))
APART = Group("g", "anti-affinity")


def endings(servers, hosts):
    """Yield the servers that are left, for each order and choice of host.

    A server is its CPUs, its memory and whether it is in the group. A host is
    what it has free of those.
    """
    if not servers:
        yield ()
    for server in set(servers):
        rest = list(servers)
        rest.remove(server)
        fitting = [h for h in set(hosts) if all(map(int.__ge__, h, server))]
        for host in fitting:
            after = list(hosts)
            after[after.index(host)] = tuple(map(int.__sub__, host, server))
            yield from endings(rest, after)
        if not fitting:
            yield from ((server, *left) for left in endings(rest, hosts))


@given(
    st.lists(st.tuples(sizes, st.integers(0, 1)), min_size=1, max_size=4),
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 2)),
        max_size=3,
    ),
)
def test_what_is_called_sure_is_so_in_every_order(drawn, hosts):
    servers = [(*size, grouped) for size, grouped in drawn]
    demands = {
        s: Demand(
            Shape((("MEMORY_MB", s[1]), ("VCPU", s[0]))),
            group=APART if s[2] else None,
        )
        for s in servers
    }
    free = {
        str(n): {"VCPU": h[0], "MEMORY_MB": h[1]} for n, h in enumerate(hosts)
    }

    def options(asked):
        [server] = (s for s in demands if demands[s] == asked)
        for number, host in enumerate(hosts):
            if all(map(int.__ge__, host, server)):
                yield str(number), host[2] if server[2] else float("inf")

    crowd = Crowd(Counter(map(demands.get, servers)), free)
    ends = set(endings(servers, hosts))
    for server, each in demands.items():
        if crowd.surely_fits(each, options):
            assert not any(server in left for left in ends)
    assert crowd.homeless(options).total() >= min(map(len, ends))
    needs = {each: dict(each.shape.resources) for each in demands.values()}
    counts = Counter(map(demands.get, servers))
    left = surely_left(counts, needs, free, options)
    assert left.total() <= min(map(len, ends))
    if len(demands) == 1:
        assert left.total() == min(map(len, ends))
    if len(demands) == 1 and ends == {()} and not servers[0][2]:
        assert crowd.surely_fits(demands[servers[0]], options)


def outlook(tmp_path, group=None, specs=None, of_c2=None, c2=None, **facts):
    """Forecast one server of c1, for which only c2 is large enough."""
    layer = {
        "host_tasks": {"shared_disk_hosts": "c1 | c2", "reserve_hosts": "c2"}
    }
    settings = policy.read(load_config(tmp_path, layer))
    details = ServerDetails(project="p", specs=tuple((specs or {}).items()))
    server = Server(
        "1", "vm", "c1", details=details, **{"boots_from_volume": True} | facts
    )
    asked = demand(server, "a", settings.tasks.shared_disk_hosts, group)
    services = [
        Service("1", "c1", True, zone="a"),
        Service("2", "c2", **{"up": True, "zone": "b"} | (c2 or {})),
    ]
    free = {host: {"MEMORY_MB": 9} for host in ("c1", "c2")}
    supply = Supply({asked.shape: {"c1", "c2"}}, free, {"c2": of_c2 or {}})
    members = {"c2": {"taken": 1}}
    forecast = Forecast(services, supply, members, settings, HostFlags())
    [found] = totals(forecast.of({"c1"}, {asked: 1}))
    return found


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "fits"),
        ({"pinned_zone": "a"}, "no_room"),
        ({"pinned_zone": None}, "unknown"),
        ({"boots_from_volume": False}, "no_room"),
        (
            {
                "ephemeral": True,
                "metadata": {"cloudmanager:allow_rebuild": "1"},
            },
            "fits",
        ),
        ({"group": APART}, "fits"),
        ({"group": Group("taken", "affinity")}, "fits"),
        ({"group": Group("taken", "anti-affinity")}, "no_room"),
        ({"group": Group("taken", "anti-affinity", 2)}, "fits"),
        ({"group": Group("g", "affinity")}, "no_room"),
        ({"c2": {"enabled": False}}, "reserve"),
        ({"c2": {"up": False, "forced_down": True}}, "no_room"),
        ({"specs": {"hw:numa_nodes": "2"}}, "unknown"),
        ({"specs": {"resources1:VGPU": "1"}}, "unknown"),
        ({"specs": {"aggregate_instance_extra_specs:ssd": "yes"}}, "unknown"),
        (
            {
                "specs": {"aggregate_instance_extra_specs:ssd": "yes"},
                "of_c2": {"ssd": {"yes"}},
            },
            "fits",
        ),
        ({"of_c2": {"filter_tenant_id2": {"q"}}}, "unknown"),
        ({"of_c2": {"filter_tenant_id": {"p", "q"}}}, "fits"),
        ({"of_c2": {"trait:CUSTOM_X": {"required"}}}, "unknown"),
    ],
)
def test_what_decides_where_a_server_may_go(tmp_path, facts, expected):
    assert outlook(tmp_path, **facts) == expected


def packed(tmp_path, servers, hosts):
    """Forecast servers of c1, given as their CPUs, memory and extra specs."""
    settings = policy.read(load_config(tmp_path, {}))
    asked = Counter()
    for vcpus, ram, specs in servers:
        details = ServerDetails(specs=tuple(specs.items()))
        server = Server("1", "vm", "c1", vcpus=vcpus, ram=ram, details=details)
        asked[demand(server, "", settings.tasks.shared_disk_hosts, None)] += 1
    free = {f"d{number}": each for number, each in enumerate(hosts)}
    candidates = {
        shape: {
            host
            for host, has in free.items()
            if all(has.get(name, 0) >= n for name, n in shape.resources)
        }
        for each in asked
        for shape in (each.shape, getattr(each.shape, "least", None))
        if shape
    }
    services = [Service(host, host, True) for host in free]
    supply = Supply(candidates, free)
    forecast = Forecast(services, supply, {}, settings, HostFlags())
    return totals(forecast.of({"c1"}, asked))


@pytest.mark.parametrize(
    ("specs", "cpus", "expected"),
    [
        ({"resources:PCPU": "4"}, {"PCPU": 4}, "unknown"),
        ({"resources:PCPU": "4"}, {"PCPU": 3, "VCPU": 9}, "no_room"),
        ({"hw:cpu_policy": "dedicated"}, {"PCPU": 4}, "unknown"),
        ({"hw:cpu_policy": "dedicated"}, {"PCPU": 3}, "no_room"),
        ({"hw:cpu_policy": "mixed"}, {"PCPU": 2, "VCPU": 2}, "unknown"),
        ({"resources1:VCPU": "1"}, {"VCPU": 1}, "unknown"),
        # Its image may ask for dedicated CPUs.
        ({}, {"PCPU": 4}, "unknown"),
        ({}, {"VCPU": 3}, "no_room"),
    ],
)
def test_cpus_are_short_only_if_no_kind_will_do(
    tmp_path, specs, cpus, expected
):
    found = packed(tmp_path, [(4, 1, specs)], [{"MEMORY_MB": 9, **cpus}])
    assert found == {expected: 1}


@pytest.mark.parametrize(
    ("servers", "hosts", "left"),
    [
        # Largest first fails here, but 4 + 3 + 3 and 4 + 3 + 3 fit.
        ([4, 4, 3, 3, 3, 3], [10, 10], 0),
        ([4, 4, 4, 3, 3, 3], [10, 10], 1),
        ([6, 7, 8], [11, 11], 1),
    ],
)
def test_a_poor_packing_is_no_proof_of_no_room(tmp_path, servers, hosts, left):
    free = [{"MEMORY_MB": each} for each in hosts]
    found = packed(tmp_path, [(0, ram, {}) for ram in servers], free)
    assert found["no_room"] == left


@pytest.mark.parametrize(("room", "woken"), [(3, False), (2, True)])
def test_a_reserve_that_is_sure_to_be_needed_starts_at_once(
    make_world, room, woken
):
    world = make_world(servers=(3, 0, 0, 0))
    for host, capacity in (("c2", room), ("c3", 0), ("c4", 5)):
        world.cloud.hosts[host].capacity = capacity
    for host in ("c3", "c4"):
        world.operator.set_flag(FlagKind.RESERVE, host, True)
        world.cloud.hosts[host].enabled = False
        world.datacenter.switch(host, False)
    world.run(90)
    world.datacenter.crash("c1")
    world.run(300)
    assert standing(world) == ("recovered", "")
    assert [h for _, h, on in world.power_calls if on] == ["c4"] * woken
    if woken:
        assert said(world, "waking reserve c4") < said(world, "evacuated to")
