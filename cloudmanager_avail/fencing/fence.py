"""Getting a proof that a host's VMs cannot write, and keeping it fresh."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Collection, Iterable, Sequence

from cloudmanager_avail.common.background import now
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision import entries
from cloudmanager_avail.fencing.methods import (
    Blocklist,
    Disproved,
    Method,
    NoProof,
    Power,
    Proof,
    Watchdog,
)
from cloudmanager_avail.fencing.permits import (
    Interrupted,
    Means,
    Permit,
    Refused,
)
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.proof import WRONG_MACHINE, ProofKind

_CONFIRMATION_KEEPS = 30
_NO_METHOD = NoProof("[fencing] methods no longer has its proof")


class Fence:
    """Without a proof, it raises Interrupted; if it is false, Disproved."""

    def __init__(
        self, means: Means, permit: Permit, recorder: Recorder
    ) -> None:
        #: When this run of the recovery first had its proof.
        self.since = math.inf
        self._permit, self._recorder = permit, recorder
        self._dumps = means.dumps
        #: Any method may renew its proof, but only these may make one.
        self._order = means.observer.policy.fencing.methods
        given = means, permit, recorder.note
        self._methods: dict[str, Method] = {
            ProofKind.POWER: Power(*given),
            ProofKind.WATCHDOG: Watchdog(*given),
        }
        if means.cluster:
            self._methods[ProofKind.BLOCKLIST] = Blocklist(*given)
        self._method: Method | None = None
        self._confirmed_at = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        self._renewal_began = 0.0

    async def prove(self) -> None:
        order = list(self._order)
        if self._permit.incident.confirmed_off_by:
            order = [ProofKind.POWER]
        elif await self._dumps.is_due(self._permit.incident):
            order.sort(key=lambda kind: kind == ProofKind.POWER)
        await self._take_first(order)

    async def keep_confirmed(self, within: float | None = None) -> bool:
        """A proof does not keep: renew it if it is old.

        Return False once the renewal has taken longer than `within`.
        """
        if now() - self._confirmed_at < _CONFIRMATION_KEEPS and self._holds():
            return True
        if self._renewal is None:
            self._renewal = asyncio.create_task(self._renew())
            self._renewal_began = now()
        renewal, spent = self._renewal, now() - self._renewal_began
        await asyncio.wait([renewal], timeout=within and within - spent)
        if renewal.done():
            renewal.result()
        return renewal.done()

    def require_proof(self) -> None:
        """Raise unless a command may rest on the proof at this very moment."""
        self._permit.to_act()
        if not self._holds():
            raise Interrupted("its proof is in doubt")

    async def gap(self, server: Server) -> str:
        """Return why the proof does not cover the server, if it does not."""
        assert self._method is not None
        return await self._method.gap(server)

    async def covers_more(self, servers: Sequence[Server]) -> bool:
        """Whether any of the servers that the proof left may move now."""
        incident = self._permit.incident
        method = self._methods.get(incident.proof)
        if method is None or incident.confirmed_off_by:
            return True
        if await _covers_any(method, servers):
            return True
        # Of the other methods, only this one sends no command.
        watchdog = self._methods[ProofKind.WATCHDOG]
        is_listed = ProofKind.WATCHDOG in self._order
        if is_listed and await _covers_any(watchdog, servers):
            with contextlib.suppress(NoProof):
                await self._accept(watchdog, await watchdog.prove())
                return True
        return False

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    async def give_up(self, error: Disproved, **changes: object) -> None:
        """Journal that the host can write again, or always could."""
        text, cause = str(error), error.cause
        halts = cause in (WRONG_MACHINE, "rival")
        if cause == WRONG_MACHINE:
            text += f", then `incident retry {self._permit.incident.id}`"
        state = State.HALTED if halts else State.WATCHING
        changes |= entries.UNPROVED | entries.WITHDRAWN
        await self._recorder.enter(
            state, cause, text, logging.CRITICAL, **changes
        )
        raise error

    def _holds(self) -> bool:
        return self._method is not None and self._method.holds()

    async def _renew(self) -> None:
        """If the proof cannot be renewed, another method may give one."""
        incident = self._permit.incident
        if incident.state in (State.WATCHING, State.HELD):
            text = "it may be on Ceph's blocklist; asking Ceph"
            await self._recorder.enter(State.FENCING, "", text)
        applied = [k for k in incident.applied_methods if k in self._methods]
        # Once it is fenced, a power-off is retried apart from its recovery.
        done = {*applied, ProofKind.POWER} if incident.fenced else {*applied}
        others = [kind for kind in self._order if kind not in done]
        await self._take_first([*applied, *others], applied)
        self._renewal = None

    async def _take_first(
        self, kinds: Iterable[str], applied: Collection[str] = ()
    ) -> None:
        """Accept the first proof, or else journal that the recovery waits."""
        failures: list[NoProof] = []
        for kind in kinds:
            method = self._methods[kind]
            get_proof = method.renew if kind in applied else method.prove
            try:
                proof = await get_proof()
            except NoProof as failure:
                failures.append(failure)
            except Refused as refusal:
                # Otherwise the guard takes over, and says why.
                if not self._permit.incident.must_go_on:
                    raise
                failures.append(NoProof(f"it is not cut: {refusal}"))
            except Disproved as error:
                await self.give_up(error)
            else:
                await self._accept(method, proof, *failures)
                return
        failures = failures or [_NO_METHOD]
        text = (
            f"{'; '.join(map(str, failures))}. Trying again; if you know that "
            f"it is off, `incident confirm-off {self._permit.incident.id}`"
        )
        cause = failures[0].cause
        await self._recorder.enter(State.WAITING, cause, text, logging.ERROR)
        raise Interrupted(text)

    async def _accept(
        self, method: Method, proof: Proof, *failed: NoProof
    ) -> None:
        incident, first = self._permit.incident, self._method is None
        self._method, self._confirmed_at = method, now()
        self.since = min(self.since, now())
        changed = incident.state is not State.EVACUATING
        if first or changed or proof.device or proof.kind != incident.proof:
            await self._recorder.enter(
                State.EVACUATING,
                "",
                "; ".join([proof.text, *map(str, failed)]),
                fenced=True,
                proof=proof.kind,
                fence_device=proof.device or incident.fence_device,
            )


async def _covers_any(method: Method, servers: Sequence[Server]) -> bool:
    for server in servers:
        if not await method.gap(server):
            return True
    return False
