"""The methods of fencing that this controller has."""

from collections.abc import Callable

from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.fencing.blocklist import Blocklist
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.dumps import Announcements, DumpWait
from cloudmanager_avail.fencing.fence import Fence
from cloudmanager_avail.fencing.method import Method
from cloudmanager_avail.fencing.power import Power
from cloudmanager_avail.fencing.watchdog import Watchdog
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.power.switch import Switch


class Fences:
    def __init__(
        self,
        observer: Observer,
        nova: NovaCalls,
        switch_of: Callable[[str], Switch],
        cluster: Cluster | None,
        dumps: Announcements | None,
    ) -> None:
        self.dumps = DumpWait(dumps, observer.policy.fencing.kdump_wait)
        self._observer = observer
        self._nova = nova
        self._switch_of = switch_of
        self._cluster = cluster

    def power(self, recorder: Recorder) -> Power:
        checker = self._observer.checker
        return Power(recorder, self._switch_of, checker, self.dumps)

    def of(self, recorder: Recorder) -> Fence:
        observer, nova = self._observer, self._nova
        methods: dict[str, Method] = {
            ProofKind.POWER: self.power(recorder),
            ProofKind.WATCHDOG: Watchdog(recorder, observer, nova.timeout),
        }
        if self._cluster:
            methods[ProofKind.BLOCKLIST] = Blocklist(
                recorder, self._cluster, observer, nova
            )
        order = observer.policy.fencing.methods
        return Fence(recorder, methods, order, observer.checker, self.dumps)
