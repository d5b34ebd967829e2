"""Following which segment, disk group and machine each host is."""

import logging
from collections.abc import Collection, Mapping

from cloudmanager_avail.common.background import call
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.decision import segments
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.shown import NOTHING, Machines, Shown

LOG = logging.getLogger(__name__)


class Membership:
    """When Nova cannot tell, its last answer stands."""

    def __init__(self, configured: Policy, nova: Nova) -> None:
        self.configured = self.policy = configured
        #: By host in lower case. It is replaced when it changes.
        self.shown: Mapping[str, Shown] = {}
        self.machines = Machines(self.shown)
        self._nova = nova
        self._zones: dict[str, str] = {}
        self._aggregates: segments.Aggregates = None
        self._reserves: Collection[str] = []
        self._fault = Fault(LOG, "Listing aggregates for the segments")

    @property
    def lacks_aggregates(self) -> bool:
        needed = segments.needs_aggregates(self.configured.segments)
        return needed and self._aggregates is None

    def configure(self, configured: Policy) -> None:
        self.configured = configured
        self._apply()

    def take_hosts(self, hosts: Mapping[str, Tracked]) -> None:
        told = {
            host: zone
            for host, each in hosts.items()
            if (zone := each.service.zone) != (known := self._zones.get(host))
            and (zone or known is None)
        }
        if told:
            self._zones |= told
            self._apply()

    def take_reserves(self, added: Collection[str]) -> None:
        if added != self._reserves:
            self._reserves = added
            self._apply()

    def take_shown(self, news: Mapping[str, Shown]) -> None:
        self._show(
            {
                host.lower(): self.shown.get(host.lower(), NOTHING).then(each)
                for host, each in news.items()
            }
        )

    def recall(self, journalled: Mapping[str, Shown]) -> None:
        known = self.shown.get
        self._show(
            {h: x.then(known(h, NOTHING)) for h, x in journalled.items()}
        )

    def _show(self, found: Mapping[str, Shown]) -> None:
        if any(
            each != self.shown.get(h, NOTHING) for h, each in found.items()
        ):
            self.shown = {**self.shown, **found}
            self.machines = Machines(self.shown)
            self._apply()

    async def ask(self) -> None:
        if segments.needs_aggregates(self.configured.segments):
            with self._fault.catching(NovaError):
                found = await call(self._nova.aggregates)
                if found != self._aggregates:
                    self._aggregates = found
                    self._apply()

    def _apply(self) -> None:
        declared = segments.applied(
            self.configured, self._zones, self._aggregates, self._reserves
        )
        self.policy = segments.as_shown(declared, self._zones, self.shown)
