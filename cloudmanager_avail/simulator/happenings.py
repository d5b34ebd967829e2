"""Each word that an event's `do` can be."""

from cloudmanager_avail.simulator.faults import FAULTS, ORDERS
from cloudmanager_avail.simulator.fence_faults import FENCE_FAULTS

ALL_FAULTS = FAULTS | FENCE_FAULTS
HAPPENINGS = ALL_FAULTS | ORDERS
