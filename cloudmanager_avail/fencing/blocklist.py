"""The proof that Ceph refuses a host."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator, Set
from typing import TypeVar

from cloudmanager_avail.common.background import call
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.decision import coverage, eligibility
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.method import (
    Disproved,
    Method,
    NoProof,
    Permit,
    Proof,
)
from cloudmanager_avail.fencing.watchdog import boot_heard
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.observation.observer import Observer

T = TypeVar("T")
# The monitors can still carry out a command that its sender has given up.
_LATE_COMMANDS = 30


class Blocklist(Method):
    def __init__(
        self,
        recorder: Recorder,
        cluster: Cluster,
        observer: Observer,
        nova: NovaCalls,
    ) -> None:
        self._recorder = recorder
        self._cluster = cluster
        self._observer = observer
        self._nova = nova

    async def prove(self, permit: Permit) -> Proof:
        recorder, observer = self._recorder, self._observer
        host, hosts = recorder.host, list(observer.tracker.hosts)
        addresses = set(await _ask(self._cluster.addresses, host, hosts))
        await self._require_use_of(addresses)
        # The methods before this one may have taken long.
        if not await observer.checker.look_again(host):
            raise NoProof("the check driver took no last look")
        permit()
        verdict, listed = observer.verdicts[host], " ".join(sorted(addresses))
        await recorder.note(
            "blocklist",
            f"putting {listed} on Ceph's blocklist",
            logging.WARNING,
            blocklisted=listed,
            boot_id=boot_heard(observer, host) or recorder.incident.boot_id,
        )
        if observer.verdicts.get(host, verdict).kind is not verdict.kind:
            raise Interrupted("its verdict has changed")
        try:
            await self._block(addresses)
        except NoProof as error:
            # The command may have taken effect all the same.
            with contextlib.suppress(Disproved):
                return await self.renew()
            raise error from None
        return _proof(addresses)

    async def renew(self) -> Proof:
        """Only Ceph can say whether a journalled command was carried out."""
        recorder = self._recorder
        addresses = recorder.incident.addresses
        present = addresses & await _ask(self._cluster.blocked)
        if not (present or recorder.incident.fenced):
            await asyncio.sleep(_LATE_COMMANDS)
            present = addresses & await _ask(self._cluster.blocked)
        if not present:
            text = "it is not on Ceph's blocklist"
            await recorder.note("blocklist", text, blocklisted=None)
            raise Disproved(f"{text}; checking anew", "not_blocklisted")
        if present != addresses or not recorder.incident.fenced:
            await self._block(addresses)
        return _proof(addresses)

    async def gap(self, server: Server) -> str:
        try:
            disks = await _ask(self._cluster.disks, server)
        except NoProof as error:
            return str(error)
        return coverage.gap(disks, self._recorder.incident.addresses)

    async def _block(self, addresses: Set[str]) -> None:
        def send() -> None:
            self._recorder.permit()
            with _as_no_proof():
                self._cluster.block(addresses)

        await call(send)

    async def _require_use_of(self, addresses: Set[str]) -> None:
        """An entry that lets no server move would only do harm."""
        shared_disks = self._observer.policy.tasks.shared_disk_hosts
        listed = ", ".join(sorted(addresses))
        why = f"no disk of a server that may move is in use from {listed}"
        for each in await self._nova.servers(self._recorder.host):
            server = await self._nova.inspect(each)
            if not eligibility.obstacle(server, shared_disks):
                disks = await _ask(self._cluster.disks, server)
                if coverage.shows_address(disks, addresses):
                    return
                if found := coverage.gap(disks, addresses):
                    why = f"of server {server.name}, {found}"
        raise NoProof(f"the blocklist would cover no server ({why})")


def _proof(addresses: Set[str]) -> Proof:
    listed = ", ".join(sorted(addresses))
    return Proof(ProofKind.BLOCKLIST, f"blocklisted: Ceph refuses {listed}")


@contextlib.contextmanager
def _as_no_proof() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise NoProof(f"the blocklist fails ({error})") from None


async def _ask(question: Callable[..., T], *args: object) -> T:
    with _as_no_proof():
        return await call(question, *args)
