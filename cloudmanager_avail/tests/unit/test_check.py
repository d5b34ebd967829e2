"""Each branch of the storage check, on modelled storages in virtual time."""

import asyncio
import itertools

import pytest

from cloudmanager_avail.check.base import CheckDriver, Suspect
from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.model.cloud import expected_to_run
from cloudmanager_avail.simulator.hardware import StorageState
from cloudmanager_avail.tests.helpers import CHECK, record

SECOND = {"storage:nfs2": {"controller_path": "/nfs2"}}
BLIND = list(StorageState)[1:]
#: CloudManager's own behaviour: a blind silence counts.
LITERAL = {CHECK: {"hold_unheard": False, "blind_grace": 0}}


class Bench:
    """Asks a driver about c1, which goes down when `down` is called."""

    def __init__(self, world):
        self.world, self.datacenter = world, world.datacenter
        self.driver = StorageCheck(world.conf, world.reader)
        self.suspects, self.up = [], frozenset(world.datacenter.machines)
        self.verdict = None
        self.tick(12)

    @property
    def elapsed(self):
        return self.world.loop.time() - self.suspects[0].since

    def down(self, hosts=("c1",)):
        now, cloud = self.world.loop.time(), self.world.cloud
        self.suspects = [
            Suspect(h, now, expected_to_run(cloud.servers(h))) for h in hosts
        ]
        self.up -= set(hosts)
        return self

    def tick(self, seconds, until=lambda verdict: False):
        """Return each verdict and reason that c1 had meanwhile."""
        loop, seen = self.world.loop, []

        async def ask():
            for _ in range(round(seconds * 10)):
                verdicts = self.driver.check(
                    self.suspects, self.up, loop.time()
                )
                if verdict := verdicts.get("c1"):
                    self.verdict = verdict
                    seen.append(f"{verdict.kind} {verdict.reason}".strip())
                    if until(verdict):
                        return
                await asyncio.sleep(0.1)

        loop.run_until_complete(ask())
        return [words for words, _ in itertools.groupby(seen)]

    def decide(self):
        return self.tick(600, lambda verdict: verdict.kind != "pending")[-1]

    def conclude(self):
        return self.tick(600, lambda v: v.kind in ("alive", "lost"))[-1]


@pytest.fixture
def bench(make_world):
    return lambda *layers, **more: Bench(
        make_world(*layers, start=False, **more)
    )


def test_a_record_written_after_the_transition_is_alive(bench):
    b = bench().down()
    assert b.decide() == "alive running"
    verdict = b.verdict
    assert (verdict.running, verdict.expected, verdict.attempts) == (3, 3, 1)
    assert [e.result for e in verdict.evidence] == ["baseline", "fresh"]


def test_a_record_written_just_before_the_transition_is_stale(bench):
    b = bench()
    b.datacenter.crash("c1")
    assert b.down().decide() == "lost stale"
    assert b.verdict.testified
    assert b.elapsed == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("state", BLIND)
def test_first_storage_broken_or_stale_and_second_good(bench, state):
    b = bench(SECOND)
    b.datacenter.set_storage("nfs1", state)
    assert b.down().decide() == "alive running"
    assert b.verdict.storage == "nfs2"
    assert b.elapsed == pytest.approx(5, abs=0.3)
    assert b.tick(100) == ["alive running"]


def test_two_storages_with_different_old_records_are_not_an_advance(bench):
    b = bench(SECOND)
    b.datacenter.crash("c1")
    b.datacenter.volumes["nfs2"].records["c1"] = record(sequence=999)
    assert b.down().decide() == "lost stale"


@pytest.mark.parametrize("attempts", [1, 2, 5])
def test_none_readable_takes_exactly_attempts_further_rounds(bench, attempts):
    b = bench(SECOND, LITERAL, {CHECK: {"attempts": attempts, "delay": 7}})
    for name in ("nfs1", "nfs2"):
        b.datacenter.set_storage(name, StorageState.UNMOUNTED)
    assert b.down().decide() == "lost unreadable"
    assert b.verdict.attempts == attempts
    for name in ("nfs1", "nfs2"):
        times = [e.after for e in b.verdict.evidence if e.storage == name]
        rounds = [7 * n for n in range(attempts + 1)]
        assert times == pytest.approx(rounds, abs=0.11 * attempts)


def test_a_record_is_not_stale_before_three_of_its_intervals(bench):
    b = bench({CHECK: {"attempts": 1, "delay": 1}, "agent": {"interval": 10}})
    assert b.down().decide() == "alive running"
    assert b.tick(100) == ["alive running"]
    b.datacenter.crash("c1")
    assert b.down().decide() == "lost stale"
    assert b.elapsed == pytest.approx(30, abs=0.3)


@pytest.mark.parametrize(
    ("crashed", "expected"), [(2, "alive running"), (3, "lost below_rate")]
)
def test_exactly_at_the_threshold_and_one_vm_below(bench, crashed, expected):
    b = bench({CHECK: {"instance_rate": "80%"}}, servers=(10, 0))
    ids = list(b.world.cloud.instances)[:crashed]
    b.datacenter.change("c1", domains=dict.fromkeys(ids, "crashed"))
    assert b.down().decide() == expected


def test_no_vms_is_alive(bench):
    assert bench(servers=(0, 0)).down().decide() == "alive running"


def test_a_restarted_agent_is_fresh_though_its_sequence_fell(bench):
    b = bench()
    b.datacenter.change("c1", agent=False)
    b.down().tick(4.9)
    b.datacenter.start_agent("c1")
    assert b.decide() == "alive running"


def test_old_data_served_again_is_not_a_write(bench):
    b = bench()
    b.datacenter.crash("c1")
    b.down().tick(2)
    b.datacenter.volumes["nfs1"].records["c1"] = record(run="1", sequence=1)
    assert b.decide() == "lost stale"


@pytest.mark.parametrize("offset", [-3600, 3600])
def test_clocks_an_hour_apart_change_nothing(bench, offset):
    b = bench()
    b.datacenter.change("c1", clock_offset=offset)
    assert b.down().decide() == "alive running"
    b.datacenter.crash("c1")
    assert b.tick(60) == ["alive running", "pending", "lost stale"]


def test_a_lost_host_may_wake(bench):
    b = bench()
    b.datacenter.crash("c1")
    b.down().decide()
    b.datacenter.change("c1", running=True)
    assert b.tick(60) == ["lost stale", "alive running"]


def test_a_host_with_no_storage_is_lost(bench):
    b = bench({"storage:nfs1": {"hosts": "c2"}})
    assert b.down().decide() == "lost no_storage"


def test_a_silent_hypervisor_is_unknown(bench):
    b = bench()
    b.datacenter.change("c1", libvirt=False)
    assert b.down().decide() == "unknown hypervisor_silent"


@pytest.mark.parametrize(("grace", "takes"), [(0, 10), (60, 70)])
def test_the_dead_hosts_own_file_may_hang_for_ever(bench, grace, takes):
    b = bench(LITERAL, {CHECK: {"blind_grace": grace}})
    b.datacenter.crash("c1")
    b.datacenter.volumes["nfs1"].hung_until["c1"] = 1000
    assert b.down().decide() == "lost unreadable"
    assert b.verdict.testified
    assert b.elapsed == pytest.approx(takes, abs=0.5)


@pytest.mark.parametrize("dies", [False, True])
def test_a_file_that_hangs_for_a_minute_is_waited_for(bench, dies):
    b = bench({CHECK: {"blind_grace": 180}})
    b.datacenter.change("c1", running=not dies)
    b.datacenter.volumes["nfs1"].hung_until["c1"] = b.world.loop.time() + 60
    assert b.down().decide() == ("lost stale" if dies else "alive running")
    assert 60 < b.elapsed < 77


@pytest.mark.parametrize("hangs", [0.5, 1, 1.5, 2])
def test_a_record_that_is_read_late_waits_for_the_witnesses(bench, hangs):
    b = bench({"agent": {"interval": 0.1}, CHECK: {"delay": 1}})
    b.datacenter.crash("c1")
    b.datacenter.volumes["nfs1"].hung_until["c1"] = b.world.loop.time() + hangs
    assert b.down().decide() == "lost stale"
    assert b.verdict.testified


def test_one_bad_read_decides_nothing(bench):
    b = bench({CHECK: {"attempts": 1}})
    b.down().tick(4.9)
    b.datacenter.set_storage("nfs1", StorageState.UNMOUNTED)
    b.tick(0.5)
    b.datacenter.set_storage("nfs1", StorageState.OK)
    assert b.conclude() == "alive running"


@pytest.mark.parametrize("state", BLIND)
@pytest.mark.parametrize("dies", [False, True])
def test_an_alive_host_is_unknown_while_its_storage_is_blind(
    bench, state, dies
):
    b = bench()
    b.down().decide()
    b.datacenter.set_storage("nfs1", state)
    seen = b.tick(300)
    assert seen[-1] == "unknown storage_blind"
    assert not any(words.startswith("lost") for words in seen)
    b.datacenter.change("c1", running=not dies)
    b.datacenter.set_storage("nfs1", StorageState.OK)
    seen = b.tick(240)
    assert seen[-1] == ("lost stale" if dies else "alive running")
    assert dies or "lost stale" not in seen


def test_a_storage_it_never_reached_does_not_testify_against_it(bench):
    b = bench(SECOND)
    b.datacenter.volumes["nfs2"].hung_until["c1"] = 10_000
    b.down().decide()
    b.datacenter.set_storage("nfs1", StorageState.FULL)
    assert b.tick(100)[-1] == "unknown storage_blind"


def test_stale_is_testified_only_by_the_storage_that_shows_it(bench):
    b = bench(SECOND, LITERAL)
    b.datacenter.set_storage("nfs1", StorageState.FULL)
    b.datacenter.volumes["nfs2"].hung_until["c1"] = 10_000
    assert b.down().decide() == "lost stale"
    assert (b.verdict.storage, b.verdict.testified) == ("nfs1", False)


def test_in_a_bus_outage_the_alive_hosts_are_each_others_witnesses(bench):
    b = bench()
    b.down(["c1", "c2", "c3", "c4"]).tick(20)
    b.datacenter.set_storage("nfs1", StorageState.FULL)
    assert b.tick(100)[-1] == "unknown storage_blind"


def test_the_only_host_needs_no_witness(bench):
    b = bench(servers=(1,))
    b.down().decide()
    b.datacenter.crash("c1")
    assert b.tick(60)[-1] == "lost stale"


@pytest.mark.parametrize("state", BLIND)
def test_a_blind_silence_is_unknown_however_long_it_lasts(bench, state):
    """With no history, as `check` and Masakari's task have none."""
    b = bench()
    b.datacenter.set_storage("nfs1", state)
    b.driver = StorageCheck(b.world.conf, b.world.reader)
    assert b.down().tick(400) == ["pending", "unknown storage_blind"]


@pytest.mark.parametrize("state", BLIND)
@pytest.mark.parametrize("grace", [0, 60])
def test_without_hold_unheard_it_is_lost_after_blind_grace(
    bench, state, grace
):
    b = bench(LITERAL, {CHECK: {"blind_grace": grace}})
    b.datacenter.set_storage("nfs1", state)
    assert b.down().decide().startswith("lost")
    assert not b.verdict.testified
    assert b.elapsed == pytest.approx(10 + grace, abs=0.3)


@pytest.mark.parametrize("state", BLIND)
@pytest.mark.parametrize("outage", [3, 9.5, 30, 65])
def test_a_storage_that_returns_within_the_grace_spares_it(
    bench, state, outage
):
    b = bench(LITERAL, {CHECK: {"blind_grace": 60}})
    b.datacenter.set_storage("nfs1", state)
    assert b.down().tick(outage) == ["pending"]
    b.datacenter.set_storage("nfs1", StorageState.OK)
    assert b.decide() == "alive running"


def test_the_attempts_start_over_when_a_storage_returns(bench):
    b = bench({CHECK: {"blind_grace": 180}})
    b.datacenter.crash("c1")
    b.datacenter.set_storage("nfs1", StorageState.FULL)
    b.down().tick(50)
    b.datacenter.set_storage("nfs1", StorageState.OK)
    assert b.conclude() == "lost stale"
    assert 110 <= b.elapsed <= 120


@pytest.mark.parametrize("down_at", [-30, 0, 40, 85, 130])
def test_a_host_may_return_long_after_the_others(bench, down_at):
    """The storage is out from 0 to 80 s, and c1 is away until 150 s."""
    b, seen = bench({CHECK: {"blind_grace": 180}}), []
    storage, change = b.datacenter.set_storage, b.datacenter.change
    for second in range(-30, 200):
        if second == 0:
            storage("nfs1", StorageState.HUNG)
            change("c1", reaches_storage=False)
        elif second == 80:
            storage("nfs1", StorageState.OK)
        elif second == 150:
            change("c1", reaches_storage=True)
        if second == down_at:
            b.down()
        seen += b.tick(1)
    assert seen[-1] == "alive running"
    assert not any(words.startswith("lost") for words in seen)


@pytest.mark.parametrize(("grace", "waits"), [(0, 10), (60, 70)])
def test_the_wait_after_an_outage_is_at_most_blind_grace(bench, grace, waits):
    b = bench({CHECK: {"blind_grace": grace, "patrol_interval": 1}})
    b.datacenter.set_storage("nfs1", StorageState.HUNG)
    b.tick(300)
    b.datacenter.crash("c1")
    b.datacenter.set_storage("nfs1", StorageState.OK)
    assert b.down().conclude() == "lost stale"
    assert b.elapsed == pytest.approx(waits, abs=3)


def test_one_dead_agent_is_no_outage(bench):
    b = bench({CHECK: {"blind_grace": 180}})
    b.datacenter.change("c2", agent=False)
    b.tick(105)
    b.datacenter.crash("c1")
    assert b.down().decide() == "lost stale"
    assert b.elapsed == pytest.approx(10, abs=0.3)


def test_the_only_host_has_time_to_return_too(bench):
    b = bench({CHECK: {"blind_grace": 180}}, servers=(1,))
    b.datacenter.set_storage("nfs1", StorageState.HUNG)
    b.datacenter.change("c1", reaches_storage=False)
    b.down().tick(60)
    b.datacenter.set_storage("nfs1", StorageState.OK)
    assert b.tick(50)[-1] == "unknown storage_blind"
    b.datacenter.change("c1", reaches_storage=True)
    assert b.conclude() == "alive running"


@pytest.mark.parametrize(
    "answer", [lambda: {}["hunter2"], lambda: {"c1": "lost"}, list]
)
def test_a_driver_that_fails_gives_unknown(answer):
    class Broken(CheckDriver):
        def check(self, suspects, up, now):
            return answer()

    verdict = Checker(Broken(None), 60).check([Suspect("c1", 0)], set(), 0)[
        "c1"
    ]
    assert (verdict.kind, verdict.reason) == ("unknown", "driver_error")
    assert "hunter2" not in verdict.detail


def test_only_a_look_makes_it_read_out_of_turn(bench):
    b = bench({CHECK: {"delay": 60}}).down()
    b.tick(1)
    since = b.world.loop.time()
    assert b.driver.writes_after("c1", since) is None
    assert not b.driver.has_looked("c1", since)
    b.tick(1)
    assert not b.driver.has_looked("c1", since)
    b.driver.look("c1", since)
    b.tick(0.1)
    assert b.driver.has_looked("c1", since)
