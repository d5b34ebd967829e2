"""Policy by zone, by aggregate and by name."""

import pytest

from cloudmanager_avail.conf import policy
from cloudmanager_avail.decision import segments
from cloudmanager_avail.errors import ConfigError, NovaError
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.tests.helpers import CHECK, load_config
from cloudmanager_avail.tests.unit.queries import (
    approve_regardless,
    incident,
    powered_off,
    said,
    standing,
)

TWO = {
    CHECK: {"max_down_hosts": 3},
    "node_tracker": {"settle_time": 10},
    "segment:a": {"hosts": "c1, c2", "max_down_hosts": 1},
    "segment:b": {"hosts": "*", "max_down_hosts": 1},
}
BY_AGGREGATE = {
    "node_tracker": {"settle_time": 10},
    "segment:gpu": {"aggregates": "GPU hosts", "max_down_hosts": 0},
}
FIVE = (1, 1, 1, 1, 1)


def applied(tmp_path, layer, aggregates, **zones):
    configured = policy.read(load_config(tmp_path, layer))
    assert (
        policy.with_texts(configured, policy.as_texts(configured))
        == configured
    )
    return segments.applied(configured, zones, aggregates)


def kill(world, *hosts, wait=150):
    for host in hosts:
        world.datacenter.crash(host)
    world.run(wait)


def fail_aggregates(world, monkeypatch):
    def failing():
        raise NovaError("Nova answered 500")

    monkeypatch.setattr(world.cloud, "aggregates", failing)


@pytest.mark.parametrize(
    ("aggregates", "expected", "unsure"),
    [
        ({"c2": {"Fast"}}, ["1-named", "2-fast", "3-zone", ""], set()),
        (None, ["1-named", "", "", ""], {"c2", "c3", "c4"}),
    ],
)
def test_the_first_by_name_takes_a_host(
    tmp_path, aggregates, expected, unsure
):
    layer = {
        "segment:3-zone": {"availability_zones": "Zone A, b"},
        "segment:2-fast": {"aggregates": "fast"},
        "segment:1-named": {"hosts": "C1"},
    }
    zones = {"c1": "b", "c2": "b", "c3": "zone a", "c4": "zone"}
    found = applied(tmp_path, layer, aggregates, **zones)
    assert [found.segment(host).name for host in zones] == expected
    assert found.unsure == unsure


def test_a_segments_disk_groups_hold_only_its_own_hosts(tmp_path):
    layer = {
        "host_tasks": {"shared_disk_hosts": "*", "reserve_hosts": "r1"},
        "segment:a": {"availability_zones": "a", "shared_disk_hosts": "*"},
        "segment:b": {"availability_zones": "b", "shared_disk_hosts": ""},
        "segment:c": {"availability_zones": "c", "reserve_hosts": "r2"},
    }
    found = applied(tmp_path, layer, {}, a1="a", a2="a", b1="b", c1="c", x="x")
    assert str(found.tasks.shared_disk_hosts) == "a1, a2 | c1, x"
    served = [
        (r, h)
        for r in ("r1", "r2")
        for h in ("a1", "c1")
        if found.serves(r, h)
    ]
    assert served == [("r1", "a1"), ("r1", "c1"), ("r2", "c1")]


@pytest.mark.parametrize(
    ("layer", "said"),
    [
        ({"segment:a": {"max_down_hosts": 1}}, "needs availability_zones"),
        ({"segment:a": {"aggregates": " , "}}, "needs availability_zones"),
        ({"segment:a": {"hosts": "*", "aggregate": "x"}}, "mean aggregates"),
        ({"segment:a": {"aggregates": "['x']"}}, "without quotes"),
        ({"segment:a/b": {"hosts": "*"}}, "a name has"),
        ({"segmnt:a": {"hosts": "*"}}, "segment:NAME"),
        ({"segment": {"hosts": "*"}}, "segment:NAME"),
    ],
)
def test_a_slip_is_named(tmp_path, layer, said):
    with pytest.raises(ConfigError, match=said):
        policy.read(load_config(tmp_path, layer))


def test_one_segments_fault_blocks_no_other(make_world):
    world = make_world(TWO, servers=FIVE)
    kill(world, "c1", "c2", "c3")
    assert powered_off(world) == ["c3"]
    assert (
        standing(world, "c1") == standing(world, "c2") == ("held", "too_many")
    )
    assert "2 hosts lost in segment a, max_down" in incident(world).detail
    assert incident(world, "c3").segment == "b"


def test_the_clouds_cap_still_holds(make_world):
    world = make_world(TWO, {CHECK: {"max_down_hosts": 1}}, servers=FIVE)
    kill(world, "c1", "c3")
    assert powered_off(world) == []


def test_a_pause_of_one_segment(make_world):
    world = make_world(TWO, servers=FIVE)
    world.operator.set_flag(FlagKind.SEGMENT_PAUSE, "a", True)
    kill(world, "c1", "c3")
    assert (powered_off(world), standing(world)) == (
        ["c3"],
        ("held", "paused"),
    )
    world.operator.set_flag(FlagKind.SEGMENT_PAUSE, "a", False)
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_observe_mode_in_one_segment_takes_no_approval(make_world):
    world = make_world(TWO, {"segment:a": {"allow_evacuate_host": False}})
    kill(world, "c1")
    approve_regardless(world)
    world.run(60)
    assert (powered_off(world), standing(world)) == ([], ("held", "observe"))


@pytest.mark.parametrize("witnesses", ["record", "rbd"])
def test_its_own_instance_rate(make_world, witnesses):
    layers = (
        TWO,
        {"segment:a": {"instance_rate": 50}, CHECK: {"witnesses": witnesses}},
    )
    world = make_world(*layers, servers=(2, 1, 2, 1))
    for host in ("c1", "c3"):
        crashed = {world.cloud.on_host(host)[0].id: "crashed"}
        world.datacenter.change(host, compute=False, domains=crashed)
    world.run(150)
    assert (powered_off(world), standing(world)) == (
        ["c3"],
        ("watching", "alive"),
    )
    assert said(world, "(threshold 50%)")


def test_a_host_that_has_just_joined_an_aggregate_is_held(make_world):
    world = make_world(BY_AGGREGATE)
    world.datacenter.crash("c1")

    def join(cue):
        if said(world, "Nova shows it down"):
            world.cloud.hosts["c1"].aggregates = ["GPU hosts"]

    world.on_call = join
    world.run(150)
    assert (powered_off(world), standing(world)) == (
        [],
        ("held", "report_only"),
    )
    assert incident(world).segment == "gpu"
    world.on_call = lambda _cue: None
    world.cloud.hosts["c1"].aggregates = []
    world.run(90)
    assert standing(world) == ("recovered", "")


def test_novas_last_answer_stands(make_world, monkeypatch):
    world = make_world(BY_AGGREGATE)
    fail_aggregates(world, monkeypatch)
    kill(world, "c1")
    assert standing(world) == ("recovered", "")


def test_with_no_answer_the_host_is_held(make_world, monkeypatch):
    world = make_world(BY_AGGREGATE, start=False)
    fail_aggregates(world, monkeypatch)
    world.start_controller()
    world.run(30)
    kill(world, "c1")
    assert standing(world) == ("held", "segment_unknown")
    monkeypatch.undo()
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_a_reload_takes_new_segments(make_world, tmp_path):
    world = make_world()
    layers = (
        {CHECK: {"enabled": True}},
        TWO,
        {"segment:a": {"max_down_hosts": 0}},
    )
    new = policy.read(load_config(tmp_path, *layers))
    world.processes[0].controller.reconfigure(new, world.devices)
    kill(world, "c1")
    assert standing(world) == ("held", "report_only")
    assert (
        world.operator.leader_settings()["[segment:a] max_down_hosts"] == "0"
    )
