"""The lease and the gate, searched for a VM that runs twice."""

import pytest

from cloudmanager_avail.agent.lease import feeds_for
from cloudmanager_avail.model import lease
from cloudmanager_avail.tests.unit.lease_model import Timers, search

# One tick for the drift, and one for a reset in the very moment of the proof.
MARGIN = 2


def timers(margin=MARGIN):
    """Return the product's own formulas, at the smallest values."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lease, "PROOF_KEEPS", 1)
        arming = lease.Arming(2, 1, lease.least_gate(1, MARGIN), ())
    stillness = arming.resets_within(margin)
    return Timers(feeds_for(arming), 1, stillness, 1, 1, arming.gate)


def assert_safe(storages, record_property):
    states, steps = search(timers(), storages)
    assert steps is None
    assert any(each.request is not None for each in states)
    record_property(f"states, with {storages} storages", len(states))


def test_no_vm_runs_twice(record_property):
    assert_safe(1, record_property)


@pytest.mark.parametrize(
    ("weakened", "step"),
    [
        (timers(margin=0), "agent killed"),
        (timers(margin=1), "slow tick"),
        (timers()._replace(gate=0), "gate opens"),
        (timers()._replace(gate=1 + 1), "gate opens"),
        # With one time-out, as if no agent were ever killed.
        (timers()._replace(stillness=2 + 1 + MARGIN), "agent killed"),
    ],
)
def test_with_a_safeguard_less_one_does(weakened, step):
    assert step in search(weakened, 1)[1]
