"""Proofs other than a power-off: their options, their time, and the judge."""

import dataclasses
import itertools

import pytest

from cloudmanager_avail.check import history as records
from cloudmanager_avail.check.questions import Reply
from cloudmanager_avail.conf import agent, fencing
from cloudmanager_avail.decision import coverage
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.ceph_hosts import HostAddresses
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.storage.record import Problem
from cloudmanager_avail.tests.helpers import CHECK, load_config, record
from cloudmanager_avail.tests.unit.queries import incident, run_until, said
from tools.campaign import fence_schedules, run

ARMED = {"boot": "b1", "watchdog": Arming(60, 30, 90, ("a", "b"))}
DOG = {"watchdog": "/dev/watchdog"}


def judge(seed):
    return run.judge(seed, fence_schedules.SERIES)[2]


@pytest.mark.parametrize("first", range(2))
def test_no_schedule_breaks_a_rule(first):
    # The profiles take turns.
    seeds = [4 * story + story % 4 for story in range(first, 80, 2)]
    assert {seed: found for seed in seeds if (found := judge(seed))} == {}


# Each search starts near a seed that catches it, to save time.
@pytest.mark.parametrize(
    ("owner", "name", "careless", "first_seed"),
    [
        (Arming, "resets_within", lambda *_: 1, 159),
        (coverage, "gap", lambda *_: "", 1),
    ],
)
def test_the_campaign_catches_a_proof_that_is_none(
    monkeypatch, owner, name, careless, first_seed
):
    monkeypatch.setattr(owner, name, careless)
    breaches = itertools.chain.from_iterable(
        map(judge, range(first_seed, 800, 2))
    )
    assert any(rule == 1 for rule, _ in breaches)


@pytest.mark.parametrize("device", [DeviceState.DEAD, DeviceState.HUNG])
def test_a_dead_device_costs_little_more_than_its_time_out(make_world, device):
    methods = {"fencing": {"methods": "power, blocklist"}}
    world = make_world(methods, {"power:bmc": {"timeout": 20}})
    world.datacenter.crash("c1")
    world.datacenter.change("c1", device=device)
    run_until(world, lambda: world.cloud.evacuations)
    [decided], [proved] = said(world, "power it off"), said(world, "refuses")
    limit = 20 if device is DeviceState.HUNG else 0
    assert limit < proved - decided <= limit + 5
    assert incident(world).proof == "blocklist"


def standing(b_at_end=None, end=222, testifies=True, **b_fields):
    """Both records advance at 1 s; b's last read gives `b_at_end`."""
    histories = {"a": records.History(), "b": records.History()}
    for name, history in histories.items():
        fields = ARMED | (b_fields if name == "b" else {})
        for at in (0, 1):
            history.add(Reply(None, at, at, record(sequence=at + 5, **fields)))
        last = Reply(None, end, end, record(sequence=6, **fields))
        changes = b_at_end if name == "b" else None
        history.add(dataclasses.replace(last, **changes or {}))
    return records.standing(histories, 10, lambda *_: testifies)


def test_the_lease_ends_after_five_time_outs_and_the_margin():
    assert standing().has_reset
    assert standing().resets_by == 1 + 60 + 5 * 30 + 10


@pytest.mark.parametrize(
    "doubt",
    [
        {"end": 220},
        {"testifies": False},
        {"testifies": None},
        {"watchdog": None},
        {"boot": "b2"},
        {"contested": True},
        {"watchdog": Arming(60, 30, 90, ("a", "b", "unknown here"))},
        {"b_at_end": {"started": 100}},
        {"b_at_end": {"answer": record(sequence=7, **ARMED)}},
        {"b_at_end": {"answer": record(sequence=5, **ARMED)}},
        {"b_at_end": {"answer": None, "problem": Problem.HUNG}},
    ],
)
def test_any_doubt_on_one_storage_leaves_no_proof(doubt):
    assert not standing(**doubt).has_reset


@pytest.mark.parametrize(
    ("boots", "domains", "doubt"),
    [
        (("b1", "b2"), {"moved": "off", "left": "running"}, ""),
        (("b1", "b1"), {}, "has not rebooted"),
        ((None, "b2"), {}, "did not tell"),
        (("b1", None), {}, "did not tell"),
        (("b1", "b2"), None, "does not answer"),
        (("b1", "b2"), {"moved": "paused"}, "started server moved again"),
    ],
)
def test_only_a_new_boot_without_old_copies_lifts_an_entry(
    boots, domains, doubt
):
    known = Incident(1, "c1", boot_id=boots[0])
    found = coverage.doubt_of_reboot(known, boots[1], domains, {"moved"})
    assert doubt in found if doubt else not found


@pytest.mark.parametrize(
    ("layer", "said"),
    [
        ({"fencing": {"methods": ""}}, "must not be empty"),
        ({"fencing": {"methods": "none"}}, "there is no method none"),
        ({"fencing": {"methods": "operator"}}, "there is no method"),
        ({CHECK: {"witnesses": "tcp"}}, "record among the witnesses"),
        ({"agent": {"lease": 35}}, "lease .* 36, .* watchdog_timeout"),
        (
            {"agent": {"interval": 4, "watchdog_timeout": 10}},
            "watchdog_timeout .* 12, .* interval",
        ),
    ],
)
def test_options_that_contradict_are_both_named(tmp_path, layer, said):
    usual = {
        CHECK: {"enabled": True},
        "fencing": {"methods": "Watchdog"},
        "agent": DOG,
    }
    for section in (fencing, agent):
        section.read(load_config(tmp_path, usual))
    conf = load_config(tmp_path, usual, layer)
    with pytest.raises(ConfigError, match=said):
        (agent if "agent" in layer else fencing).read(conf)


def test_a_request_to_nova_may_not_outlast_the_boot_gate(tmp_path):
    fencing.require_long_gate(load_config(tmp_path, {}), 36)
    section = {CHECK: {"enabled": True}, "fencing": {"methods": "watchdog"}}
    fencing.require_long_gate(conf := load_config(tmp_path, section), 35)
    with pytest.raises(ConfigError, match="timeout must be at most 35"):
        fencing.require_long_gate(conf, 36)


def test_one_storage_arms_only_in_so_many_words(tmp_path):
    def arming(**options):
        conf = load_config(tmp_path, {"agent": DOG | options})
        return agent.arming(agent.read(conf), ["nfs1"])

    with pytest.raises(ConfigError, match="allow_one_storage"):
        arming()
    assert arming(allow_one_storage=True) == Arming(60, 30, 90, ("nfs1",))


@pytest.mark.parametrize(
    "text",
    [
        "c1 192.0.2.1 2001:db8::1\nc2 192.0.2.2\n",
        "\ufeff# rack\r\n\r\n C1\t192.0.2.1, 2001:DB8:0::1 \r\nc2 192.0.2.2#",
        "c1 ::ffff:192.0.2.1\nc2 192.0.2.2\nc1 2001:db8::1\n",
    ],
)
def test_addresses_are_read_as_people_save_them(tmp_path, text):
    (path := tmp_path / "addresses").write_bytes(text.encode())
    assert HostAddresses(None, path).look_up("c1", ["c1", "c2"]) == (
        ["192.0.2.1", "2001:db8::1"],
        {},
    )


@pytest.mark.parametrize(
    "word", ["", "0.0.0.0", "192.0.2.0/24", "192.0.2.1:6800", "192.0.2.01"]
)
def test_what_is_not_one_machine_is_refused(tmp_path, word):
    (path := tmp_path / "addresses").write_text(f"\nc1 {word}\n")
    with pytest.raises(ConfigError, match="line 2"):
        HostAddresses(None, path)
