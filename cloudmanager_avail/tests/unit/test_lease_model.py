"""The lease and the gate, searched for a VM that runs twice."""

import pytest

from cloudmanager_avail.model import lease
from cloudmanager_avail.tests.unit.lease_model import Timers, search

# One tick for the drift, and one for a reset in the very moment of the proof.
MARGIN = 2
LEASE, TIMEOUT = 2, 1


def timers(margin=MARGIN):
    """Return the product's own formulas, at the smallest values."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lease, "PROOF_KEEPS", 1)
        arming = lease.Arming(LEASE, TIMEOUT, lease.least_gate(1, MARGIN), ())
    stillness = arming.resets_within(margin)
    # The device resets only at its second expiry.
    return Timers(LEASE - TIMEOUT, 2 * TIMEOUT, stillness, 1, 1, arming.gate)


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
        # With any time-out less than five.
        (timers()._replace(stillness=LEASE + 4 + MARGIN), "agent killed"),
    ],
)
def test_with_a_safeguard_less_one_does(weakened, step):
    assert step in search(weakened, 1)[1]
