"""Seeing whether a server that has moved works at its destination."""

import asyncio
import contextlib
import logging
from dataclasses import replace
from typing import Self

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.cloud import Server, expected_to_run, guests_of
from cloudmanager_avail.model.move import (
    NO_SIGHT,
    NOT_WRITING,
    UNBOUND,
    Move,
    Sight,
    Verified,
)

LOG = logging.getLogger(__name__)
_LOOK_EVERY, _SELDOM = 0.5, 10
_NEED_NOT_RUN = Sight(Verified.UNKNOWN, "it is not meant to run there now")
_ADVICE = {
    NOT_WRITING: ". On RBD, see that Nova's key has `mon 'profile rbd'`, "
    "without which it cannot break the lock of the old VM"
}


class Verifier:
    """Works beside the evacuations. Leaving it waits for the last answer."""

    def __init__(self, means: Means, recorder: Recorder) -> None:
        self._means, self._recorder = means, recorder
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        for move in await self._recorder.moves():
            self.add(move)
        return self

    async def __aexit__(self, error: object, *_more: object) -> None:
        try:
            if not error:
                await asyncio.gather(*self._tasks)
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def add(self, move: Move) -> None:
        if move.verified == Verified.PENDING:
            self._tasks.append(asyncio.create_task(self._verify(move)))

    async def _verify(self, move: Move) -> None:
        found = await watch(self._means, move.server_id, move.destination)
        word = {Verified.YES: "verified", Verified.NO: "IT DOES NOT WORK"}
        detail = (
            f"{move.detail.partition(' [')[0]} "
            f"[{word.get(found.verified, 'not verified')}: {found.detail}]"
        )
        await self._recorder.save(
            replace(
                move, verified=found.verified, cause=found.cause, detail=detail
            )
        )


async def watch(means: Means, server_id: str, host: str | None) -> Sight:
    """Look until it works, nothing can tell, or verify_timeout is over."""
    timeout = means.observer.policy.tasks.verify_timeout
    if not timeout:
        return Sight(Verified.UNKNOWN, "verify_timeout is 0")
    began, against, server = now(), None, None
    fault = Fault(LOG, f"Verifying server {server_id}")
    while now() < began + timeout:
        with fault.catching(NovaError):
            server = server or await _meant_to_run(means, server_id, host)
            if server is None:
                return _NEED_NOT_RUN
            found = await _look(means, server)
            if found.verified is Verified.NO:
                against = found
            # A witness that fails now does not undo what it has shown.
            elif found.verified is Verified.YES or (
                found.verified is Verified.UNKNOWN
                and (found is not NO_SIGHT or not against)
            ):
                return found
        await asyncio.sleep(min(_LOOK_EVERY + (now() - began) / 20, _SELDOM))
    # Its owner may have stopped it, or moved it on.
    with contextlib.suppress(NovaError):
        if not await _meant_to_run(means, server_id, host):
            return _NEED_NOT_RUN
    if against is None:
        return NO_SIGHT
    text = f"after {timeout:g} s, {against.detail}"
    return against._replace(detail=text + _ADVICE.get(against.cause, ""))


async def _meant_to_run(
    means: Means, server_id: str, host: str | None
) -> Server | None:
    async with means.verifying:
        server = await call(means.nova.api.server, server_id)
    wanted = server and server.host == host and expected_to_run([server])
    return server if wanted else None


async def _look(means: Means, server: Server) -> Sight:
    [guest] = guests_of([server])
    found = means.observer.checker.sight(guest, server.host or "")
    if found.verified in (Verified.NO, Verified.PENDING):
        return found
    async with means.verifying:
        port = await call(means.nova.api.unbound_port, server)
    if port is None and found.verified is Verified.YES:
        text = f"{found.detail}, but Neutron does not tell of its ports"
        return Sight(Verified.UNKNOWN, text)
    if port:
        text = f"its port {port} is not bound to {server.host}"
        return Sight(Verified.NO, text, UNBOUND)
    return found
