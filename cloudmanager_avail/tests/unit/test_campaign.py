"""A slice of the fault campaign, and proof that the campaign can fail."""

import dataclasses
import itertools

import pytest

from cloudmanager_avail.check.base import Kind
from cloudmanager_avail.conf import agent, policy
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.decision import entries, guard, steps
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.recovery import supervisor
from cloudmanager_avail.simulator import campaign, parser, schedules
from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.simulator.scenario import as_yaml
from cloudmanager_avail.tests.helpers import CHECKOUT, write_config

PROFILES = len(schedules.PROFILES)
# Each kind of fault with a live host and with a dead one, and as many mixes.
# The profiles take turns, so that each story is told under two of them.
SLICE = [
    story * PROFILES + (story + turn) % PROFILES
    for story in range(4 * len(FAULTS))
    for turn in (0, 2)
]


@pytest.mark.parametrize("part", range(4))
def test_no_schedule_breaks_a_rule(part):
    broken = {seed: campaign.judge(seed)[2] for seed in SLICE[part::4]}
    assert {seed: found for seed, found in broken.items() if found} == {}


def test_a_seed_always_plays_the_same():
    first, second = (schedules.schedule(10).play() for _ in range(2))
    assert first.timeline
    assert first == second


def test_a_schedule_reads_back_from_its_file(tmp_path):
    for seed in SLICE[::3]:
        text = as_yaml(schedules.schedule(seed).scenario)
        (path := tmp_path / "s.yaml").write_text(text)
        assert as_yaml(parser.read(path)) == text


def test_the_summary_gives_each_count_its_denominator(capsys):
    # One story in which a host dies, under each profile.
    assert campaign.main(["--schedules=5", "--jobs=1"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["host_dies", *["0/0"] * 5] in rows
    assert ["host_dies", *["0/1"] * 5] in rows
    assert ["device_tells_the_truth", "0/5", "0/5"] in rows
    assert ["5", "0/5"] in rows
    assert ["power-off", "fast", "1/1"] in [row[:3] for row in rows]


def test_its_fast_profile_is_the_shipped_one(tmp_path):
    shipped = CHECKOUT / "etc/cloudmanager-avail/fast-profile.conf.example"
    played = write_config(tmp_path / "a.conf", schedules.PROFILES["fast"])
    usual = write_config(
        tmp_path / "b.conf",
        {
            "extra_availability_check": {
                "enabled": True,
                "witnesses": "record, rbd, tcp",
            },
            "node_tracker": {"settle_time": 1},
        },
    )
    first, second = (
        load([f"--config-file={path}", f"--config-file={usual}"])
        for path in (shipped, played)
    )
    assert policy.read(first) == policy.read(second)
    assert agent.read(first) == agent.read(second)


def take_a_failed_power_off_for_done(patch):
    turn = Switch.turn

    async def hopeful(*arguments):
        try:
            return await turn(*arguments)
        except Exception:
            return "bmc"

    patch(Switch, "turn", hopeful)


def trust_nova_alone(patch):
    kind = guard.Guard._kind

    def harsh(self, case):
        found = kind(self, case)
        return Kind.LOST if found is Kind.ALIVE and case.summary else found

    patch(guard.Guard, "_kind", harsh)


def ignore_the_limit(patch):
    patch(guard.Guard, "_counts", lambda *_: False)


def send_again_without_looking(patch):
    def forgetful(move, look, waited, rules, next_step=steps.next_step):
        rules = dataclasses.replace(rules, doubt=0)
        return next_step(
            move, steps.Look(None, [], look.server), waited, rules
        )

    patch(steps, "next_step", forgetful)


def never_resume(patch):
    start = supervisor.Supervisor.start
    patch(
        supervisor.Supervisor,
        "start",
        lambda self, i: i.fenced or start(self, i),
    )


def journal_no_evidence(patch):
    entry = entries.of_verdict
    patch(
        entries,
        "of_verdict",
        lambda *arguments: dataclasses.replace(entry(*arguments), data=None),
    )


# Each search starts at a seed that catches it, to save time.
@pytest.mark.parametrize(
    ("rule", "break_safeguard", "first_seed"),
    [
        (1, take_a_failed_power_off_for_done, 2104),
        (2, trust_nova_alone, 151),
        (3, ignore_the_limit, 26),
        (4, send_again_without_looking, 781),
        (5, never_resume, 4381),
        (6, journal_no_evidence, 0),
    ],
)
def test_a_broken_safeguard_is_caught_and_shrunk_to_a_file(
    rule, break_safeguard, first_seed, tmp_path, capsys
):
    with pytest.MonkeyPatch.context() as patches:
        break_safeguard(patches.setattr)
        seed, what = next(
            (seed, what)
            for seed in itertools.islice(itertools.count(first_seed), 500)
            for number, what in campaign.judge(seed)[2]
            if number == rule
        )
        campaign.report(schedules.schedule(seed), rule, what, tmp_path)
        scenario = parser.read(tmp_path / f"seed-{seed}.yaml")
        assert rule in dict(play(scenario).breaches)
    assert f"Seed {seed} breaks rule {rule}" in capsys.readouterr().out
    assert play(scenario).breaches == []


def test_a_campaign_that_was_killed_goes_on_where_it_was(tmp_path, capsys):
    path = tmp_path / "results"
    arguments = ["--schedules=3", "--jobs=1", f"--results={path}"]
    assert campaign.main(arguments) == 0
    whole = capsys.readouterr().out
    path.write_text(path.read_text()[:-20])
    assert campaign.main(arguments) == 0
    assert capsys.readouterr().out == whole
    seeds = [line[:2] for line in path.read_text().strip().splitlines()]
    assert seeds == ["[0", "[1", "[2", "[2"]
