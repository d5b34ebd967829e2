"""Getting a proof that a host's VMs cannot write, and keeping it fresh."""

import asyncio
import contextlib
import functools
import logging
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import NoReturn

from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.common.background import now
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.decision.entries import WITHDRAWN
from cloudmanager_avail.fencing.dumps import DumpWait
from cloudmanager_avail.fencing.method import (
    Disproved,
    Method,
    NoProof,
    Permit,
    Proof,
)
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import PENDING, Kind

CONFIRMATION_KEEPS = 30
_Try = tuple[Method, Callable[[], Awaitable[Proof]]]


class FenceLost(Interrupted):
    """The host can write again, or always could."""


class Fence:
    """Each method raises Interrupted unless it has a proof."""

    def __init__(
        self,
        recorder: Recorder,
        methods: Mapping[str, Method],
        order: Iterable[str],
        checker: Checker,
        dumps: DumpWait,
    ) -> None:
        """`methods` may renew a proof; only those in `order` may make one."""
        #: When this run of the recovery first had its proof.
        self.since = math.inf
        self._recorder = recorder
        self._methods = methods
        self._order = list(order)
        self._checker = checker
        self._dumps = dumps
        self._method: Method | None = None
        self._confirmed_at = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        self._renewal_began = 0.0

    async def prove(self, require_guard: Permit) -> None:
        def permit() -> None:
            self._recorder.permit()
            require_guard()

        order = self._order
        if self._recorder.incident.confirmed_off_by:
            order = [ProofKind.POWER]
        elif await self._dumps.is_due(self._recorder):
            order = sorted(order, key=lambda kind: kind == ProofKind.POWER)
        await self._take_first(self._proving(order, permit))

    async def keep_confirmed(self, within: float = math.inf) -> bool:
        """A proof does not keep: renew it if it is old.

        Return False once the renewal has taken longer than `within`.
        """
        if now() - self._confirmed_at < CONFIRMATION_KEEPS and self._holds():
            return True
        if self._renewal is None:
            self._renewal = asyncio.create_task(self._renew())
            self._renewal_began = now()
        renewal, left = self._renewal, self._renewal_began + within - now()
        await asyncio.wait(
            [renewal], timeout=left if left < math.inf else None
        )
        if renewal.done():
            renewal.result()
        return renewal.done()

    def permit(self) -> None:
        """Raise unless a command may rest on the proof at this very moment."""
        self._recorder.permit()
        if not self._holds():
            raise Interrupted("its proof is in doubt")

    async def gap(self, server: Server) -> str:
        """Return why the proof does not cover the server, if it does not."""
        assert self._method is not None
        return await self._method.gap(server)

    async def covers_more(self, servers: Sequence[Server]) -> bool:
        """Whether any of the servers that the proof left may move now."""
        incident = self._recorder.incident
        method = self._methods.get(incident.proof)
        if method is None or incident.confirmed_off_by:
            return True
        if await _covers_any(method, servers):
            return True
        # Of the other methods, only this one sends no command.
        watchdog = self._methods[ProofKind.WATCHDOG]
        if ProofKind.WATCHDOG in self._order and await _covers_any(
            watchdog, servers
        ):
            with contextlib.suppress(NoProof):
                proof = await watchdog.prove(self._recorder.permit)
                await self._accept(watchdog, proof)
                return True
        return False

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    def _holds(self) -> bool:
        return self._method is not None and self._method.holds()

    def _proving(self, kinds: Iterable[str], permit: Permit) -> list[_Try]:
        return [
            (method, functools.partial(method.prove, permit))
            for method in map(self._methods.__getitem__, kinds)
        ]

    async def _renew(self) -> None:
        """If the proof cannot be renewed, another method may give one."""
        incident = self._recorder.incident
        if incident.state in (State.WATCHING, State.HELD):
            text = "it may be on Ceph's blocklist; asking Ceph"
            await self._recorder.enter(State.FENCING, "", text)
        applied = incident.applied_methods
        # Once it is fenced, a power-off is retried apart from its recovery.
        done = {*applied, ProofKind.POWER} if incident.fenced else {*applied}
        renewing = [self._methods[k] for k in applied if k in self._methods]
        others = [kind for kind in self._order if kind not in done]
        await self._take_first(
            [(method, method.renew) for method in renewing]
            + self._proving(others, self._permit_if_lost)
        )
        self._renewal = None

    def _permit_if_lost(self) -> None:
        self._recorder.permit()
        verdict = self._checker.verdicts.get(self._recorder.host, PENDING)
        if verdict.kind is not Kind.LOST:
            raise NoProof("it may be alive")

    async def _take_first(self, tries: Iterable[_Try]) -> None:
        failures: list[NoProof] = []
        for method, get_proof in tries:
            try:
                proof = await get_proof()
            except NoProof as failure:
                failures.append(failure)
            except Disproved as error:
                await self._give_up(error)
            else:
                await self._accept(method, proof, failures)
                return
        await self._wait(
            failures or [NoProof("[fencing] methods no longer has its proof")]
        )

    async def _accept(
        self, method: Method, proof: Proof, failures: Iterable[NoProof] = ()
    ) -> None:
        incident, first = self._recorder.incident, self._method is None
        self._method, self._confirmed_at = method, now()
        self.since = min(self.since, now())
        known = (incident.state, incident.proof) == (
            State.EVACUATING,
            proof.kind,
        )
        if first or proof.device or not known:
            await self._recorder.enter(
                State.EVACUATING,
                "",
                "; ".join([proof.text, *map(str, failures)]),
                fenced=True,
                proof=proof.kind,
                fence_device=proof.device or incident.fence_device,
            )

    async def _wait(self, failures: list[NoProof]) -> NoReturn:
        text = (
            f"{'; '.join(map(str, failures))}. Trying again; if you know that "
            f"it is off, `incident confirm-off {self._recorder.incident.id}`"
        )
        cause = failures[0].cause
        await self._recorder.enter(State.WAITING, cause, text, logging.ERROR)
        raise Interrupted(text)

    async def _give_up(self, error: Disproved) -> NoReturn:
        await self._recorder.enter(
            error.state,
            error.cause,
            str(error),
            logging.CRITICAL,
            fenced=False,
            proof="",
            fence_device=None,
            **WITHDRAWN,
        )
        raise FenceLost(str(error))


async def _covers_any(method: Method, servers: Sequence[Server]) -> bool:
    for server in servers:
        if not await method.gap(server):
            return True
    return False
