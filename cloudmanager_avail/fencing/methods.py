"""The ways to prove that the old copies of a host's VMs cannot write."""

import abc
import asyncio
import contextlib
import logging
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import TypeVar

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.db.recorder import Note
from cloudmanager_avail.decision import coverage, dangers, eligibility
from cloudmanager_avail.decision.wiring import Cut
from cloudmanager_avail.errors import Error, PowerError
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.permits import (
    Interrupted,
    Means,
    Permit,
    Refused,
)
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hearing import Standing
from cloudmanager_avail.model.lease import PROOF_KEEPS
from cloudmanager_avail.model.proof import (
    WATCHDOG_MARGIN,
    WRONG_MACHINE,
    ProofKind,
)
from cloudmanager_avail.observation.observer import Observer

# Servers wait while a proof is renewed, so a device gets less time.
_PATIENCE = 10
# An operator vouches when the devices are dead.
_PATIENCE_IF_VOUCHED = 3
_LOOK_EVERY = 0.5
# For a storage to testify, once the lease has run out.
_TESTIFIES_WITHIN = 15
T = TypeVar("T")
# The monitors can still carry out a command that its sender has given up.
_LATE_COMMANDS = 30


@dataclass(frozen=True, slots=True)
class Proof:
    kind: ProofKind
    text: str
    #: The power device that was sent the off just now.
    device: str | None = None


class _Failure(Error):
    def __init__(self, text: str, cause: str = "unconfirmed") -> None:
        super().__init__(text)
        self.cause = cause


class NoProof(_Failure):
    """This method has none at present. Another one may."""


class Disproved(_Failure):
    """What was taken for a proof has been contradicted."""


class Method(abc.ABC):
    """Serves one run of one host's recovery, and is made with its permit."""

    def __init__(self, means: Means, permit: Permit, note: Note) -> None:
        self.means, self.permit, self.note = means, permit, note
        self.host, self.observer = permit.host, means.observer

    @abc.abstractmethod
    async def prove(self) -> Proof:
        """Fence the host, or raise NoProof or Disproved."""

    @abc.abstractmethod
    async def renew(self) -> Proof:
        """Look whether the proof in the journal has lasted; raise likewise."""

    def holds(self) -> bool:
        """Return False if what is known already puts the proof in doubt."""
        return True

    async def gap(self, server: Server) -> str:
        """Return why the proof does not cover the server, if it does not."""
        return ""

    async def require_last_look(self) -> None:
        if not await self.observer.checker.look_again(self.host):
            raise NoProof("the check driver took no last look")


class Power(Method):
    """The host is off: by a power device, or by an operator's word."""

    #: The device that was last sent the off, and read it back.
    device: str | None = None

    async def prove(self) -> Proof:
        if self.permit.incident.confirmed_off_by:
            return await self._vouched()
        return await self.cut()

    async def cut(self) -> Proof:
        permit, dumps = self.permit, self.means.dumps
        permit.to_cut()
        if await dumps.is_due(permit.incident):
            text = (
                f"it writes a crash dump; waiting at most {dumps.longest:g} s"
            )
            await self.note("guard", text)
            while await dumps.is_due(permit.incident):
                permit.to_cut()
                await asyncio.sleep(1)
            await self.require_last_look()
        return await self._switch_off()

    async def cut_again(self, danger: dangers.Danger) -> Proof:
        """For a fenced host that is found on, by a renewal or by the watch."""
        self.permit.to_cut()
        device = self.permit.incident.fence_device
        text = f"it is on while {danger.why}: cutting it again"
        text += self.means.patrol.who_woke(self.host, device)
        await self.note("power", text, logging.WARNING)
        return await self.cut()

    async def renew(self) -> Proof:
        """Only the device that obeyed the off shows that it has lasted."""
        incident = self.permit.incident
        actor, device = incident.confirmed_off_by, incident.fence_device
        if self.means.patrol.is_miswired(self.host, device) and not actor:
            text = (
                f"device {device} may have switched ANOTHER MACHINE off, so "
                "this one may still run. Correct its power device"
            )
            raise Disproved(text, WRONG_MACHINE)
        patience = _PATIENCE_IF_VOUCHED if actor else _PATIENCE
        off = await self.means.patrol.read(self.host, patience, device)
        if device and off:
            how = f"device {device} still reads off"
            return await self._if_silent(ProofKind.POWER, how, again=True)
        if actor and off is not False:
            return await self._vouched(again=True)
        # The permit goes by the verdict, which a new leader lacks at first.
        await self.observer.checker.verdict(self.host)
        if off is not False:
            return await self._switch_off()
        with contextlib.suppress(NoProof, Refused):
            return await self.cut_again(dangers.MOVING)
        text = "its device says that it is on again; checking anew"
        raise Disproved(text, "powered_on")

    def holds(self) -> bool:
        incident = self.permit.incident
        if incident.proof == ProofKind.OPERATOR:
            return bool(incident.confirmed_off_by)
        patrol = self.means.patrol
        wrong = patrol.is_miswired(self.host, incident.fence_device)
        return not (wrong or patrol.is_on_again(self.host))

    async def _vouched(self, again: bool = False) -> Proof:
        observer = self.observer
        while actor := self.permit.incident.confirmed_off_by:
            tracked = observer.tracker.hosts.get(self.host)
            if not dangers.may_still_report(tracked, observer.seen_at):
                how = f"{actor} vouches that it is off"
                return await self._if_silent(ProofKind.OPERATOR, how, again)
            self.permit.to_act()
            await asyncio.sleep(1)
        raise NoProof("it has given a sign of life since confirm-off")

    async def _switch_off(self) -> Proof:
        incident, patrol = self.permit.incident, self.means.patrol
        # One that has just read on works; one that is silent goes last.
        silent = incident.fenced and not patrol.is_on_again(self.host)
        last = [incident.fence_device or ""] if silent else []
        try:
            async with patrol.commands:
                switch, began = patrol.switch(self.host), now()
                self.device = await switch.turn(
                    False, self.permit.to_cut, last
                )
        except PowerError as error:
            text = f"no device confirms that it is off ({error})"
            raise NoProof(text) from None
        patrol.note_read(self.host, off=True)
        if switch.changed and not switch.wiring.proof:
            patrol.unproven_cuts[self.host] = Cut(began, now())
        failures = "".join(f" ({failure})" for failure in switch.failures)
        how = f"device {self.device} reads back off{failures}"
        return await self._if_silent(ProofKind.POWER, how, device=self.device)

    async def _if_silent(
        self,
        kind: ProofKind,
        how: str,
        again: bool = False,
        device: str | None = None,
    ) -> Proof:
        since = now()
        heard = await self.observer.checker.hears(self.host, again)
        if heard or await self._reports_after(since):
            text = (
                f"{how}, yet it is still heard: ANOTHER MACHINE may have been "
                "switched off. Correct its power device"
            )
            raise Disproved(text, WRONG_MACHINE)
        if heard is None and not self.permit.incident.confirmed_off_by:
            text = f"{how}, but the check cannot tell if it has fallen silent"
            raise NoProof(text, "unchecked")
        return Proof(kind, f"power-off confirmed: {how}", device)

    async def _reports_after(self, since: float) -> bool:
        """No witness may hear an impaired host, but Nova does."""
        observer = self.observer
        # One report may have been on its way.
        since += observer.policy.tracker.loop_time
        while tracked := observer.tracker.hosts.get(self.host):
            if not tracked.lives_though_taken:
                break
            if tracked.alive_after > since:
                return True
            if not dangers.may_still_report(tracked, observer.seen_at):
                break
            self.permit.to_act()
            await asyncio.sleep(_LOOK_EVERY)
        return False


def boot_heard(observer: Observer, host: str) -> str | None:
    """Return the boot that the journal notes, for a successor to rely on."""
    lease = observer.driver.lease(host, WATCHDOG_MARGIN, observer.seen_at)
    tracked = observer.tracker.hosts.get(host)
    return None if coverage.has_outlived(tracked, lease) else lease.boot_heard


class Watchdog(Method):
    """Its watchdog has reset the host. This sends no command: it waits."""

    async def prove(self) -> Proof:
        """A first proof starts the evacuation, so it needs the permit too."""
        permit, clock = self.permit, self.permit.clock
        began = clock()
        require = permit.to_act if permit.incident.fenced else permit.to_cut
        await self.observer.checker.look_again(self.host)
        if (left := self._promise().resets_by - clock()) > 1:
            text = f"waiting {left:.0f} s, for its watchdog to reset it"
            await self.note("guard", text)
        while not self.holds():
            require()
            if permit.incident.confirmed_off_by:
                raise Interrupted("an operator vouches that it is off")
            lease = self._promise()
            if clock() > max(began, lease.resets_by) + _TESTIFIES_WITHIN:
                names = ", ".join(lease.doubted) or "a storage"
                raise _no_reset(f"{names} cannot testify")
            await asyncio.sleep(_LOOK_EVERY)
            if clock() >= lease.resets_by:
                await self.observer.checker.look_again(self.host)
        require()
        text = "reset by its watchdog: its lease has run out on every storage"
        return Proof(ProofKind.WATCHDOG, text)

    async def renew(self) -> Proof:
        try:
            return await self.prove()
        except NoProof:
            if self._lease().writing:
                text = "it writes its record again; checking anew"
                raise Disproved(text, "powered_on") from None
            raise

    def holds(self) -> bool:
        try:
            lease = self._promise()
        except NoProof:
            return False
        fresh = self.permit.clock() - lease.read_at < PROOF_KEEPS
        return lease.has_reset and fresh

    async def gap(self, server: Server) -> str:
        return coverage.gap_after_reset(server)

    def _lease(self) -> Standing:
        moment = self.permit.clock()
        return self.observer.driver.lease(self.host, WATCHDOG_MARGIN, moment)

    def _promise(self) -> Standing:
        """Return its lease, if that promises a reset."""
        lease = self._lease()
        tracked = self.observer.tracker.hosts.get(self.host)
        if doubt := coverage.doubt_of_reset(
            self.permit.incident, tracked, lease, self.means.nova.timeout
        ):
            raise _no_reset(doubt)
        return lease


def _no_reset(why: str) -> NoProof:
    return NoProof(f"its watchdog proves nothing ({why})")


class Blocklist(Method):
    """Ceph refuses the host."""

    async def prove(self) -> Proof:
        host, permit = self.host, self.permit
        hosts = list(self.observer.tracker.hosts)
        addresses = set(await self._ask(self._ceph.addresses, host, hosts))
        await self._require_use_of(addresses)
        # The methods before this one may have taken long.
        await self.require_last_look()
        permit.to_cut()
        listed = " ".join(sorted(addresses))
        boot = boot_heard(self.observer, host) or permit.incident.boot_id
        text = f"putting {listed} on Ceph's blocklist"
        changes = {"blocklisted": listed, "boot_id": boot}
        await self.note("blocklist", text, logging.WARNING, **changes)
        try:
            await self._ask(self._ceph.block, addresses, permit=permit.to_cut)
        except NoProof as error:
            # The command may have taken effect all the same.
            with contextlib.suppress(Disproved):
                return await self.renew()
            raise error from None
        return _blocklisted(addresses)

    async def renew(self) -> Proof:
        """Only Ceph can say whether a journalled command was carried out."""
        permit, addresses = self.permit, self.permit.incident.addresses
        present = addresses & await self._ask(self._ceph.blocked)
        if not (present or permit.incident.fenced):
            await asyncio.sleep(_LATE_COMMANDS)
            present = addresses & await self._ask(self._ceph.blocked)
        if not present:
            text = "it is not on Ceph's blocklist"
            await self.note("blocklist", text, blocklisted=None)
            raise Disproved(f"{text}; checking anew", "not_blocklisted")
        if present != addresses:
            await self._ask(self._ceph.block, addresses, permit=permit.to_cut)
        elif not permit.incident.fenced:
            # This cuts off nothing more: it waits until every OSD knows.
            await self._ask(self._ceph.block, addresses, permit=permit.to_act)
        return _blocklisted(addresses)

    async def gap(self, server: Server) -> str:
        try:
            disks = await self._ask(self._ceph.disks, server)
        except NoProof as error:
            return str(error)
        return coverage.gap(disks, self.permit.incident.addresses)

    async def _require_use_of(self, addresses: Set[str]) -> None:
        """An entry that lets no server move would only do harm."""
        listed = ", ".join(sorted(addresses))
        why = f"no disk of a server that may move is in use from {listed}"
        shown = False
        # Of each, since the entry can end the only sign of a disk's user.
        for each in await self.means.nova.servers(self.host):
            server = await self.means.nova.inspect(each)
            if not eligibility.obstacle(server, self.observer.policy.tasks):
                disks = await self._ask(self._ceph.disks, server)
                shown |= coverage.shows_address(disks, addresses)
                if found := coverage.gap(disks, addresses):
                    why = f"of server {server.name}, {found}"
        if not shown:
            raise NoProof(f"the blocklist would cover no server ({why})")

    @property
    def _ceph(self) -> Cluster:
        assert self.means.cluster is not None
        return self.means.cluster

    async def _ask(
        self,
        request: Callable[..., T],
        *args: object,
        permit: Callable[[], None] = lambda: None,
    ) -> T:
        def send() -> T:
            permit()
            try:
                return request(*args)
            except Error as error:
                raise NoProof(f"the blocklist fails ({error})") from None

        async with self.means.slots:
            return await call(send)


def _blocklisted(addresses: Set[str]) -> Proof:
    listed = ", ".join(sorted(addresses))
    return Proof(ProofKind.BLOCKLIST, f"blocklisted: Ceph refuses {listed}")
