"""The proof that a host's watchdog has reset it."""

import asyncio
from collections.abc import Callable

from cloudmanager_avail.check.leases import Standing, gate_refusal
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.decision import coverage
from cloudmanager_avail.fencing.method import (
    Disproved,
    Method,
    NoProof,
    Permit,
    Proof,
)
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.lease import PROOF_KEEPS
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.observation.observer import Observer

_LOOK_EVERY = 0.5
# For a storage to testify, once the lease has run out.
_PATIENCE = 15


def lease_of(observer: Observer, host: str, now: float) -> Standing:
    driver = observer.checker.driver
    if not isinstance(driver, StorageCheck):
        return Standing("the check driver reads no records")
    return driver.lease(host, observer.policy.fencing.watchdog_margin, now)


def _has_outlived(observer: Observer, host: str, lease: Standing) -> bool:
    tracked = observer.tracker.hosts.get(host)
    return tracked is not None and tracked.reported_after > lease.resets_by


def boot_heard(observer: Observer, host: str) -> str | None:
    """Return the boot that the journal notes, for a successor to rely on."""
    lease = lease_of(observer, host, observer.seen_at)
    return None if _has_outlived(observer, host, lease) else lease.boot_heard


class Watchdog(Method):
    """It sends no command: it only waits, and reads."""

    def __init__(
        self, recorder: Recorder, observer: Observer, nova_timeout: float
    ) -> None:
        self._recorder = recorder
        self._observer = observer
        self._nova_timeout = nova_timeout
        self._now: Callable[[], float] = asyncio.get_running_loop().time

    async def prove(self, permit: Permit) -> Proof:
        recorder, began = self._recorder, self._now()
        await self._observer.checker.look_again(recorder.host)
        if (left := self._require_promise().resets_by - self._now()) > 1:
            text = f"waiting {left:.0f} s, for its watchdog to reset it"
            await recorder.note("guard", text)
        while not self.holds():
            permit()
            if recorder.incident.confirmed_off_by:
                raise Interrupted("an operator vouches that it is off")
            lease = self._require_promise()
            if self._now() > max(began, lease.resets_by) + _PATIENCE:
                names = ", ".join(lease.doubted) or "a storage"
                raise _no_proof(f"{names} cannot testify")
            await asyncio.sleep(_LOOK_EVERY)
            if self._now() >= lease.resets_by:
                await self._observer.checker.look_again(recorder.host)
        permit()
        text = "reset by its watchdog: its lease has run out on every storage"
        return Proof(ProofKind.WATCHDOG, text)

    async def renew(self) -> Proof:
        try:
            return await self.prove(self._recorder.permit)
        except NoProof:
            if self._lease().writing:
                text = "it writes its record again; checking anew"
                raise Disproved(text, "powered_on") from None
            raise

    def holds(self) -> bool:
        lease = self._lease()
        fresh = self._now() - lease.read_at < PROOF_KEEPS
        return lease.has_reset and fresh and not self._refusal(lease)

    async def gap(self, server: Server) -> str:
        return coverage.gap_after_reset(server)

    def _lease(self) -> Standing:
        return lease_of(self._observer, self._recorder.host, self._now())

    def _require_promise(self) -> Standing:
        lease = self._lease()
        if why := self._refusal(lease):
            raise _no_proof(why)
        return lease

    def _refusal(self, lease: Standing) -> str:
        if lease.refusal:
            return lease.refusal
        if lease.writing:
            return "it still writes its record"
        # An armed record may have been left behind long ago.
        incident = self._recorder.incident
        if lease.boot not in (lease.boot_heard, incident.boot_id):
            return "no controller saw its record advance"
        if _has_outlived(self._observer, incident.host, lease):
            return "it has reported to Nova after it should have reset"
        margin = self._observer.policy.fencing.watchdog_margin
        return gate_refusal(lease.gate, self._nova_timeout, margin)


def _no_proof(why: str) -> NoProof:
    return NoProof(f"its watchdog proves nothing ({why})")
