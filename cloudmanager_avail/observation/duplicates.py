"""The alarm for a server that runs on two hosts."""

import asyncio
import logging
import math
from collections.abc import Iterable

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.observation.observer import Observer

LOG = logging.getLogger(__name__)
# Long enough for a scrape, though the copy is cut off at once.
_SOUNDS_FOR = 300
_REST = 5


class Duplicates:
    def __init__(self, observer: Observer, nova: NovaCalls) -> None:
        self._observer, self._nova = observer, nova
        #: By server: when it was last seen twice, and what to say.
        self._seen: dict[str, tuple[float, str]] = {}

    @property
    def alarms(self) -> list[str]:
        oldest = now() - _SOUNDS_FOR
        return [text for at, text in self._seen.values() if at > oldest]

    def report(self, server_id: str, name: str, hosts: Iterable[str]) -> None:
        text = (
            f"server {name} ({server_id}) was seen to RUN TWICE, on "
            + " and ".join(sorted(hosts))
        )
        if now() - self._seen.get(server_id, (-math.inf,))[0] >= _SOUNDS_FOR:
            LOG.critical("%s", text)
        self._seen[server_id] = now(), text

    async def run(self, journal: LeaderJournal) -> None:
        """An old copy on a blocklisted host cannot write, and is expected."""
        fault = Fault(LOG, "Asking about a VM that two hosts run")
        while True:
            await asyncio.sleep(_REST)
            for vm, hosts in self._observer.driver.take_copies().items():
                incidents = map(journal.incidents.get, hosts)
                if not any(each and each.blocklisted for each in incidents):
                    with fault.catching(NovaError):
                        await self._confirm(vm, hosts)

    async def _confirm(self, vm: str, hosts: tuple[str, str]) -> None:
        """Hosts may also run VMs of their own, cloned with one id."""
        server = await self._nova.server(vm)
        if server and server.task_state != "migrating":
            self.report(vm, server.name, hosts)
