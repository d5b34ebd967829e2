"""The agent's lease and gate, second by second."""

import dataclasses

import pytest

from cloudmanager_avail.agent.lease import Lease, Step
from cloudmanager_avail.model.lease import Arming

TERMS = Arming(lease=60, timeout=20, gate=90, storages=("a", "b"))


class Run:
    """Carries out each step, and notes when it was last asked for."""

    def __init__(self, lease, reported=20):
        self.lease, self.reported = lease, reported
        self.now = 0
        self.at = {}

    def passes(self, seconds, works="ab", fails=""):
        lease = self.lease
        for _ in range(seconds):
            self.now += 1
            for name in works:
                lease.succeeded(lease.begin(name, self.now), self.now)
            for name in fails:
                lease.failed(lease.begin(name, self.now))
            step = lease.step(self.now)
            self.at[step] = self.now
            {
                Step.OPEN_GATE: lease.gate_opened,
                Step.START: lambda: lease.started(self.reported),
                Step.ADOPT: lease.adopted,
                Step.RELEASE: lease.released,
            }.get(step, lambda: None)()
        return self


@pytest.fixture
def armed():
    run = Run(Lease(TERMS)).passes(100)
    assert run.lease.arming == TERMS
    return run


def test_it_arms_after_the_gate_with_the_reported_time_out():
    run = Run(Lease(TERMS), reported=24).passes(91)
    assert run.at[Step.OPEN_GATE] == 91
    assert run.lease.begin("a", 91).arming is None
    run.passes(1)
    assert run.lease.begin("a", 92).arming == Arming(60, 24, 90, ("a", "b"))


def test_a_host_that_is_not_heard_keeps_gate_and_device_shut():
    assert set(Run(Lease(TERMS)).passes(999, "", "ab").at) == {Step.WAIT}


def test_a_lapse_starts_the_gate_again():
    run = Run(Lease(TERMS)).passes(80).passes(40, "").passes(100)
    assert run.at[Step.OPEN_GATE] == 121 + 90


def test_the_last_feed_leaves_a_time_out_of_the_lease(armed):
    assert armed.passes(200, "", "ab").at[Step.FEED] == 139


def test_one_storage_is_enough(armed):
    assert armed.passes(200, "b", "a").at[Step.FEED] == 300


def test_a_slow_write_counts_from_its_beginning(armed):
    write = armed.lease.begin("a", 101)
    armed.lease.succeeded(write, 141)
    assert armed.lease.step(141) is Step.WAIT


def test_it_is_released_only_after_a_disarmed_write(armed):
    under_way = armed.lease.begin("a", 100)
    armed.lease.stop()
    armed.lease.succeeded(under_way, 100)
    assert armed.passes(5, "").at[Step.FEED] == 105
    assert not armed.lease.may_exit
    assert armed.passes(99, "a").at[Step.RELEASE] == 106
    assert armed.lease.may_exit
    assert armed.at[Step.START] < 100


def test_a_write_that_was_given_up_delays_the_release(armed):
    armed.passes(1, "", "ab").lease.stop()
    assert armed.passes(99).at[Step.RELEASE] == 102 + 30


def test_a_host_that_is_cut_off_cannot_disarm(armed):
    armed.lease.stop()
    assert Step.RELEASE not in armed.passes(200, "", "ab").at
    assert not armed.lease.may_exit


@pytest.mark.parametrize(
    "wanted", [TERMS, None, Arming(90, 30, 90, ("b", "c"))]
)
def test_after_a_crash_the_old_promise_is_kept_and_taken_back(wanted):
    run = Run(Lease(wanted, True, TERMS), reported=30).passes(5, "", "b")
    assert set(run.at) == {Step.WAIT}
    run.passes(99, "b")
    assert (run.at[Step.ADOPT], run.at[Step.RELEASE]) == (6, 36)
    assert run.lease.arming == (
        wanted and dataclasses.replace(wanted, timeout=30)
    )


@pytest.mark.parametrize("gate_open", [False, True])
def test_only_the_storages_of_the_promise_count(
    gate_open,
):
    lease = Lease(Arming(60, 20, 90, ("b", "c")), gate_open, TERMS)
    assert set(Run(lease).passes(200, "c", "b").at) == {Step.WAIT}


def test_the_gate_holds_after_a_reset_though_the_option_is_gone():
    run = Run(Lease(None, False, TERMS)).passes(200)
    assert run.at == {Step.OPEN_GATE: 91, Step.WAIT: 200}
