"""A controller's settings as text, to tell when a file differs from them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cloudmanager_avail.conf import policy
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage.sections import Storage

# A leader renews its lease at least once a second.
_LEADER_SHOWS_WITHIN = 3


@dataclass(frozen=True)
class Leader:
    name: str
    settings: Mapping[str, str]


def find_leader(journal: OperatorJournal) -> Leader | None:
    """Block until the lease is seen to be renewed, or should have been."""
    first, deadline = journal.lease(), time.monotonic() + _LEADER_SHOWS_WITHIN
    while time.monotonic() < deadline:
        time.sleep(0.2)
        lease = journal.lease()
        if lease.holder and lease.beat != first.beat:
            return Leader(lease.holder, journal.leader_settings())
    return None


def describe(
    settings: Policy, storages: Sequence[Storage], devices: Devices
) -> dict[str, str]:
    """Hold no secret. A storage's path may differ between controllers."""
    must_sign = str(storages[0].must_sign) if storages else ""
    return (
        policy.as_texts(settings)
        | {f"[storage:{s.name}] hosts": str(s.hosts) for s in storages}
        | ({"[signing] required_hosts": must_sign} if must_sign else {})
        | {f"[power:{n}]": f for n, f in devices.fingerprints().items()}
    )
