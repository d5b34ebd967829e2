"""Still trying to power off a host that another method has fenced."""

import asyncio
import contextlib
import logging

from cloudmanager_avail.common.background import together
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.fences import Fences
from cloudmanager_avail.fencing.method import Disproved
from cloudmanager_avail.fencing.watchdog import boot_heard
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import PENDING, Kind
from cloudmanager_avail.observation.observer import Observer

LOG = logging.getLogger(__name__)
_REST = 30


class LatePowerOff:
    """A blocklisted host's VMs may run on, and hold their IP addresses."""

    def __init__(
        self, fences: Fences, observer: Observer, journal: LeaderJournal
    ) -> None:
        self._fences = fences
        self._observer = observer
        self._journal = journal

    async def run(self) -> None:
        fault = Fault(LOG, "Retrying a power-off")
        methods = self._observer.policy.fencing.methods
        while ProofKind.POWER in methods and len(methods) > 1:
            await asyncio.sleep(_REST)
            with fault.catching():
                due = filter(self._is_due, self._journal.incidents.values())
                await together(*map(self._try, due))

    def _is_due(self, incident: Incident) -> bool:
        host, flags = incident.host, self._journal.flags
        observer = self._observer
        # `counted` ends an hour after the recovery; then it may be in repair.
        wanted = (
            incident.counted
            if incident.proof == ProofKind.BLOCKLIST
            else incident.proof == ProofKind.WATCHDOG and incident.moving
        )
        lost = observer.verdicts.get(host, PENDING).kind is Kind.LOST
        return (
            wanted
            and (lost or observer.is_empty(host))
            and boot_heard(observer, host) in (None, incident.boot_id)
            and not incident.confirmed_off_by
            and not flags.distrusted(host)
            and not flags.by(FlagKind.MAINTENANCE, host)
            and not flags.paused_by(observer.policy.segment(host).name)
        )

    async def _try(self, incident: Incident) -> None:
        observer, host = self._observer, incident.host
        recorder = Recorder(
            self._journal,
            incident,
            lambda: observer.policy.may_evacuate(host),
        )
        power = self._fences.power(recorder)

        def permit() -> None:
            recorder.permit()
            if not self._is_due(recorder.incident):
                raise Interrupted("it is no longer to be powered off")

        with contextlib.suppress(Error):
            if not await observer.checker.look_again(host):
                return
            try:
                proof = await power.prove(permit)
            except Disproved:
                if power.device:
                    await self._distrust(recorder, power.device)
            else:
                await recorder.note(
                    "power",
                    proof.text,
                    proof=proof.kind,
                    fence_device=proof.device,
                )

    async def _distrust(self, recorder: Recorder, device: str) -> None:
        await self._journal.set_trust(recorder.host, device, False)
        text = (
            f"device {device} reads back off, yet it is still heard: ANOTHER "
            "MACHINE may have been switched off. Correct its power device"
        )
        await recorder.note("power", text, logging.CRITICAL)
