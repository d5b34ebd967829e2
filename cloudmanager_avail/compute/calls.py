"""Calls to Nova from the event loop, a few at a time."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model import cloud
from cloudmanager_avail.model.cloud import Migration, Server, Service

LOG = logging.getLogger(__name__)
T = TypeVar("T")
_AT_ONCE = 6
# A listing across cells takes a minute while any one of them hangs.
_OPTIONAL_WAIT = 10
_OPTIONAL_PAUSE = 120


class NovaCalls:
    """Each raises NovaError, but for those that go through `optional`."""

    def __init__(self, nova: Nova) -> None:
        self.timeout = nova.timeout
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self.api = nova
        self._paused_until: dict[str, float] = {}
        self._fault = functools.cache(lambda x: Fault(LOG, f"Listing {x}"))

    async def services(self) -> list[Service]:
        return await self._ask(self.api.services)

    async def servers(self, host: str) -> list[Server]:
        return await self._ask(servers_on, self.api, host)

    async def server(self, server_id: str) -> Server | None:
        return await self._ask(self.api.server, server_id)

    async def inspect(self, server: Server) -> Server:
        return await self._ask(self.api.inspect, server)

    async def actions(self, server_id: str) -> list[cloud.ServerAction] | None:
        """Return None if Nova shows the server, but not its actions."""
        with contextlib.suppress(NovaError):
            return await self._ask(self.api.actions, server_id)
        await self.server(server_id)
        with contextlib.suppress(NovaError):
            return await self._ask(self.api.actions, server_id)
        return None

    async def last_evacuation(
        self, server_id: str, source: str
    ) -> Migration | None:
        question = self.api.last_evacuation
        return await self.optional("migrations", question, server_id, source)

    async def server_groups(self) -> dict[str, str] | None:
        return await self.optional("server groups", self.api.server_groups)

    async def aggregates(self) -> dict[str, frozenset[str]] | None:
        return await self.optional("aggregates", self.api.aggregates)

    async def command(
        self, permit: Callable[[], None], order: Callable[[Nova], None]
    ) -> None:
        """`permit` runs just before the order, and raises to stop it."""

        def send() -> None:
            permit()
            order(self.api)

        await self._ask(send)

    async def _ask(self, question: Callable[..., T], *args: Any) -> T:
        async with self._slots:
            return await call(question, *args)

    async def optional(
        self, subject: str, question: Callable[..., T], *args: Any
    ) -> T | None:
        """Return None if it fails or is slow: we can go on without it."""
        fault = self._fault(subject)
        async with self._slots:
            if now() < self._paused_until.get(subject, 0):
                return None
            try:
                async with asyncio.timeout(_OPTIONAL_WAIT):
                    answer = await call(question, *args)
            except TimeoutError:
                self._paused_until[subject] = now() + _OPTIONAL_PAUSE
                fault.start(f"no answer in {_OPTIONAL_WAIT} s")
            except NovaError as error:
                fault.start(error)
            else:
                fault.end()
                return answer
        return None
