"""The proof that a host is off: by a power device, or an operator's word."""

from collections.abc import Callable

from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.fencing.dumps import DumpWait
from cloudmanager_avail.fencing.method import (
    Disproved,
    Method,
    NoProof,
    Permit,
    Proof,
)
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.power.switch import Switch

# Servers wait while a proof is renewed, so a device gets less time.
_PATIENCE = 10
# An operator vouches when the devices are dead.
_PATIENCE_IF_VOUCHED = 3


class Power(Method):
    def __init__(
        self,
        recorder: Recorder,
        switch_of: Callable[[str], Switch],
        checker: Checker,
        dumps: DumpWait,
    ) -> None:
        #: The device that was last sent the off, and read it back.
        self.device: str | None = None
        self._recorder = recorder
        self._switch_of = switch_of
        self._checker = checker
        self._dumps = dumps

    async def prove(self, permit: Permit) -> Proof:
        recorder = self._recorder
        if recorder.incident.confirmed_off_by:
            return await self._vouched()
        waited = await self._dumps.wait(recorder, permit)
        if waited and not await self._checker.look_again(recorder.host):
            raise NoProof("the check driver took no last look")
        return await self._switch_off(permit)

    async def renew(self) -> Proof:
        """Only the device that obeyed the off shows that it has lasted."""
        incident = self._recorder.incident
        actor, device = incident.confirmed_off_by, incident.fence_device
        patience = _PATIENCE_IF_VOUCHED if actor else _PATIENCE
        try:
            switch = self._switch_of(incident.host)
            reader, off = await switch.read(patience, device)
        except PowerError:
            reader, off = None, True
        if not off:
            # It may be alive by now, so only the guard can have it cut again.
            text = f"device {reader} says that it is on again; checking anew"
            raise Disproved(text, "powered_on")
        if device and reader:
            how = f"device {device} still reads off"
            return await self._if_silent(ProofKind.POWER, how, again=True)
        if actor:
            return await self._vouched(again=True)
        if (await self._checker.verdict(incident.host)).kind is Kind.LOST:
            return await self._switch_off(self._recorder.permit)
        raise NoProof("its device is silent, and it may be alive")

    async def _vouched(self, again: bool = False) -> Proof:
        actor = self._recorder.incident.confirmed_off_by
        how = f"{actor} vouches that it is off"
        return await self._if_silent(ProofKind.OPERATOR, how, again=again)

    async def _switch_off(self, permit: Permit) -> Proof:
        incident = self._recorder.incident
        switch = self._switch_of(incident.host)
        failed = incident.fence_device if incident.fenced else None
        try:
            self.device = await switch.turn(False, permit, [failed or ""])
        except PowerError as error:
            text = f"no device confirms that it is off ({error})"
            raise NoProof(text) from None
        failures = "".join(f" ({failure})" for failure in switch.failures)
        how = f"device {self.device} reads back off{failures}"
        return await self._if_silent(ProofKind.POWER, how, self.device)

    async def _if_silent(
        self,
        kind: ProofKind,
        how: str,
        device: str | None = None,
        again: bool = False,
    ) -> Proof:
        heard = await self._checker.hears(self._recorder.host, again)
        incident = self._recorder.incident
        if heard:
            text = (
                f"{how}, yet it is still heard: ANOTHER MACHINE may "
                "have been switched off. Correct its power device, then "
                f"`incident retry {incident.id}`"
            )
            raise Disproved(text, "wrong_machine", State.HALTED)
        if heard is None and not incident.confirmed_off_by:
            text = f"{how}, but the check cannot tell if it has fallen silent"
            raise NoProof(text, "unchecked")
        return Proof(kind, f"power-off confirmed: {how}", device)
