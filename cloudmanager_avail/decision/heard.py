"""Keeping in the journal who is heard, so that a successor knows it too."""

from collections.abc import Set

from cloudmanager_avail.decision.tracker import Tracker
from cloudmanager_avail.model.flags import HostFlags


class HeardFlags:
    def __init__(self) -> None:
        self._unheard_since: dict[str, float] = {}

    def changes(
        self,
        flags: HostFlags,
        tracker: Tracker,
        heard: Set[str],
        patience: float,
        now: float,
    ) -> dict[str, bool]:
        """Return, by host, whether its flag is to be set or removed.

        A host that has died keeps its flag: only one that goes on reporting
        to Nova, unheard for more than `patience`, loses it.
        """
        self._unheard_since = {
            host: self._unheard_since.get(host, now)
            for host in tracker.up - heard
        }
        return {h: True for h in heard if not flags.was_heard(h)} | {
            host: False
            for host, since in self._unheard_since.items()
            if flags.was_heard(host)
            and tracker.hosts[host].reported_after > since + patience
        }
