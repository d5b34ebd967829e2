"""Finding the servers that a host's reboot has cost, and journalling them."""

import contextlib
import math

from cloudmanager_avail.common.background import now
from cloudmanager_avail.decision import entries, restarts
from cloudmanager_avail.decision.downtime import given_up
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.hearing import Reboot
from cloudmanager_avail.recovery.downtime import Downtime

# The record of a host that has reported for this long without it is outdated.
_UNHEARD_FOR = 60
_PLANNED = "its host was in maintenance, disabled or switched off on purpose"


class Reboots:
    def __init__(self, means: Means, downtime: Downtime) -> None:
        self._observer, self._journal = means.observer, means.journal
        self._nova, self._downtime = means.nova, downtime
        #: By host in lower case, the last moment at which a reboot would have
        #: been no concern of ours. Under "", when we last did not lead.
        self._excused: dict[str, float] = {}
        #: The same, for when it would have been an operator's own.
        self._planned: dict[str, float] = {}
        self._unheard_since: dict[str, float] = {}
        #: By host, when the reboot was seen that we have last journalled.
        self._told: dict[str, float] = {}

    def note_excuses(self) -> None:
        journal, hosts = self._journal, self._observer.tracker.hosts
        self._unheard_since = {
            host: self._unheard_since.get(host, now())
            for host in self._observer.checker.fallen_silent()
            if host in hosts and hosts[host].is_reporting(now())
            if not any(
                each.hears and each.storage
                for each in self._observer.checker.heard(host, now())
            )
        }
        unheard = self._unheard_since.items()
        excused = [
            # `host restore` starts what a recovery has left.
            *(h for h, each in journal.incidents.items() if each.was_fenced),
            *(h for h, since in unheard if now() > since + _UNHEARD_FOR),
            *([] if journal.epoch else [""]),
        ]
        self._excused |= dict.fromkeys(map(str.lower, excused), now())
        self._planned |= dict.fromkeys(restarts.planned(journal.flags), now())

    async def take_in(self) -> list[tuple[str, Reboot]]:
        """Return those that nobody meant, once nova-compute is back too."""
        tracker, excused, found = self._observer.tracker, self._excused, []
        for host, reboot in list(self._observer.driver.reboots().items()):
            tracked, key = tracker.hosts.get(host), host.lower()
            if tracked and tracked.service.disabled_by_hand:
                self._planned[key] = now()
            if (
                tracked
                and tracked.alive_after > reboot.seen_at
                and reboot.seen_at > excused.get("", -math.inf)
                and reboot.ended_by >= excused.get(key, -math.inf)
            ):
                planned = reboot.ended_by < self._planned.get(key, -math.inf)
                if self._told.get(host) != reboot.seen_at:
                    with contextlib.suppress(NovaError):
                        await self._tell(host, reboot, planned)
                if not planned:
                    found.append((host, reboot))
        return found

    async def _tell(self, host: str, reboot: Reboot, planned: bool) -> None:
        """Each has an outage, whether it is started now, later or never."""
        observer, journal = self._observer, self._journal
        if host not in observer.tracker.up or host in journal.incidents:
            return
        for server in await self._nova.servers(host):
            if server.id not in reboot.lost or server.id in journal.crashes:
                continue
            actions = await self._nova.actions(server.id) or []
            wanted = restarts.is_meant_to_run(server, actions)
            if not wanted or given_up(server, actions):
                continue
            await self._downtime.open_for(server, reboot)
            if planned:
                entry = entries.leaving_alone(server, _PLANNED)
                await journal.write_crash(server.id, entry)
        self._told[host] = reboot.seen_at
