"""Which hosts are unprotected: for the log, the metrics and `status`."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping

from cloudmanager_avail.check.base import Readiness
from cloudmanager_avail.common.background import now
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.decision import protection
from cloudmanager_avail.errors import JournalError
from cloudmanager_avail.fencing.watchdog import lease_of
from cloudmanager_avail.model.proof import ProofKind

LOG = logging.getLogger(__name__)
# More would flood the log, and the labels, when a storage fails.
NAMED_AT_MOST = 20


def _some(hosts: Iterable[str]) -> list[str]:
    return sorted(hosts)[:NAMED_AT_MOST]


class ProtectionWatch:
    def __init__(self, controller: Controller) -> None:
        #: By host, why. `named` has the first few.
        self.unprotected: Mapping[str, str] = {}
        self.named: Mapping[str, str] = {}
        self._observer, self._journal = controller.observer, controller.journal
        self._patrol = controller.patrol
        self._seen: Mapping[str, object] = {}

    def look(self, readiness: Readiness) -> None:
        found, observer = self._find_unprotected(readiness), self._observer
        self._log(found)
        self.unprotected = found
        self.named = {host: found[host] for host in _some(found)}
        self._seen = {
            "sees_nova": observer.sees_nova,
            "hosts": len(observer.tracker.hosts),
            "unprotected_hosts": len(found),
            "unprotected": self.named,
        }

    async def report_forever(self) -> None:
        """Apart from `look`, which must not wait for a slow journal."""
        journal, reported = self._journal, None
        while True:
            news = journal.epoch, self._seen
            if journal.leading and self._seen and news != reported:
                with contextlib.suppress(JournalError):
                    await journal.report(self._seen)
                    reported = news
            await asyncio.sleep(1)

    def _find_unprotected(self, readiness: Readiness) -> dict[str, str]:
        observer, flags = self._observer, self._journal.flags
        found = {}
        for host in observer.tracker.unsuspected:
            service = observer.tracker.hosts[host].service
            if protection.exemption(service, observer.policy, flags):
                continue
            if host in readiness.unheard:
                found[host] = readiness.unheard[host]
            elif host in observer.policy.unsure:
                found[host] = "Nova has not told which segment it is in"
            elif self._needs_no_device(host):
                continue
            elif ProofKind.POWER not in observer.policy.fencing.methods:
                found[host] = "its watchdog is not armed"
            elif not (devices := self.devices_of(host)):
                found[host] = "it has no power device"
            elif devices <= flags.distrusted(host):
                found[host] = "its power device reads off while it runs"
        return found

    def _needs_no_device(self, host: str) -> bool:
        """Only `doctor` asks Ceph whether the blocklist would cover it."""
        methods = self._observer.policy.fencing.methods
        return ProofKind.BLOCKLIST in methods or (
            ProofKind.WATCHDOG in methods
            and not lease_of(self._observer, host, now()).refusal
        )

    def devices_of(self, host: str) -> set[str]:
        return {each.name for each in self._patrol.devices.of(host)}

    def _log(self, unprotected: Mapping[str, str]) -> None:
        new = unprotected.keys() - self.unprotected.keys()
        for host in _some(new):
            LOG.error("%s is unprotected: %s", host, unprotected[host])
        if (more := len(new) - NAMED_AT_MOST) > 0:
            LOG.error("So are %d more: run `doctor`", more)
        mended = self.unprotected.keys() - unprotected.keys()
        for host in _some(mended & self._observer.tracker.unsuspected):
            LOG.info("%s is no longer unprotected", host)
