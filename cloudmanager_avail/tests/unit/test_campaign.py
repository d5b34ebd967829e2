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
from cloudmanager_avail.simulator import parser
from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.tests.helpers import CHECKOUT, write_config
from tools.campaign import results, run, schedules, stories
from tools.campaign.shrinking import as_yaml, report

# Each kind of fault once, and each plot. The check is off in every fourth.
SLICE = [
    schedules.SERIES.seeds(story)[story % 4 == 3]
    for story in range(10 * len(FAULTS) // 3 + 1)
]


@pytest.mark.parametrize("part", range(4))
def test_no_story_breaks_a_rule(part):
    broken = {seed: run.judge(seed)[2] for seed in SLICE[part::4]}
    assert {seed: found for seed, found in broken.items() if found} == {}


def test_no_story_breaks_a_rule_under_the_other_profiles():
    series = schedules.OTHER_PROFILES
    seeds = [series.seeds(story)[1 + story % 4] for story in range(40)]
    broken = {seed: run.judge(seed, series)[2] for seed in seeds}
    assert {seed: found for seed, found in broken.items() if found} == {}


def test_the_main_series_sets_nothing_but_the_small_file_and_the_site():
    told = [schedules.SERIES.schedule(2 * n).scenario for n in range(500)]
    options = {
        name: value
        for each in told
        for section, own in each.config.items()
        for name, value in own.items()
        if not section.startswith("segment:")
    }
    of_the_site = {"shared_disk_hosts", "reserve_hosts", "bus_url"}
    assert options.keys() == {"enabled", "max_down_hosts", *of_the_site}
    assert (options["enabled"], options["max_down_hosts"]) == ("True", "1")
    events = [event for each in told for event in each.events]
    assert {each.do for each in events} >= FAULTS.keys()
    assert any((each.lasts or 0) > 3600 for each in events)
    assert any(e.do == "storage_hung" and e.lasts is None for e in events)
    assert any("segment:a" in each.config for each in told)


def test_a_story_that_differs_only_in_its_times_is_not_another():
    _, first = stories.story(0)
    later = [dataclasses.replace(e, at=e.at + 1) for e in first.events]
    same = dataclasses.replace(first, events=later)
    assert stories.outline(same) == stories.outline(first)
    assert stories.outline(stories.story(1)[1]) != stories.outline(first)


def test_long_steps_in_quiet_times_change_no_outcome():
    def outcome(scenario):
        result = play(scenario, {})
        return result.powered_off, result.moved, result.fates, result.breaches

    for seed in SLICE[:12]:
        scenario = schedules.SERIES.schedule(seed).scenario
        steady = dataclasses.replace(scenario, quiet_step=0)
        assert outcome(scenario) == outcome(steady), seed


def test_a_seed_always_plays_the_same():
    first, second = (schedules.SERIES.schedule(10).play() for _ in range(2))
    assert first.timeline
    assert first == second


def test_a_schedule_reads_back_from_its_file(tmp_path):
    for seed in SLICE[::3]:
        text = as_yaml(schedules.SERIES.schedule(seed).scenario)
        (path := tmp_path / "s.yaml").write_text(text)
        assert as_yaml(parser.read(path)) == text


def test_the_summary_gives_each_count_its_denominator(capsys):
    # One story, in which a host dies and nothing else happens.
    assert run.main(["--stories=1", "--jobs=1"]) == 0
    rows = [" ".join(x.split()) for x in capsys.readouterr().out.splitlines()]
    assert {
        "Shown down by Nova small file check off",
        "Healthy hosts cut 0/0 0/0",
        "Running VMs stranded 0/0 0/0",
        "Dead hosts held 0/1 0/1",
        "device_tells_the_truth 0/1 0/1",
        "7 0/1 0/1",
        "1 different stories; 0 broke a rule",
    } <= set(rows)


def test_two_versions_are_compared_story_by_story(
    tmp_path, capsys, monkeypatch
):
    with monkeypatch.context() as patches:
        patches.setattr(supervisor.Supervisor, "start", lambda *_: None)
        results.append(tmp_path / "old", run.judge(0))
    arguments = ["--stories=1", "--jobs=1", f"--compare={tmp_path}/old"]
    assert run.main(arguments) == 0
    rows = [" ".join(x.split()) for x in capsys.readouterr().out.splitlines()]
    assert "Rules broken 0 more, 1 fewer of 1 0 more, 0 fewer of 0" in rows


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
        (1, take_a_failed_power_off_for_done, 1124),
        (2, trust_nova_alone, 8),
        (3, ignore_the_limit, 116),
        (4, send_again_without_looking, 4878),
        (5, never_resume, 762),
        (6, journal_no_evidence, 0),
    ],
)
def test_a_broken_safeguard_is_caught_and_shrunk_to_a_file(
    rule, break_safeguard, first_seed, tmp_path
):
    with pytest.MonkeyPatch.context() as patches:
        break_safeguard(patches.setattr)
        seed = next(
            seed
            for seed in itertools.islice(itertools.count(first_seed), 500)
            if rule in dict(run.judge(seed)[2])
        )
        failing = schedules.SERIES.schedule(seed)
        scenario = parser.read(report(failing, rule, tmp_path))
        assert rule in dict(play(scenario).breaches)
    assert play(scenario).breaches == []


def test_a_campaign_that_was_killed_goes_on_where_it_was(tmp_path, capsys):
    path = tmp_path / "results"
    arguments = ["--stories=2", "--jobs=1", f"--results={path}"]
    assert run.main(arguments) == 0
    whole = capsys.readouterr().out
    path.write_text(path.read_text()[:-20])
    assert run.main(arguments) == 0
    assert capsys.readouterr().out == whole
    seeds = [line[:2] for line in path.read_text().strip().splitlines()]
    assert seeds == ["[0", "[1", "[2", "[3", "[3"]
