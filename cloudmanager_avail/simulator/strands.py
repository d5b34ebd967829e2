"""Rule 7: the VMs that an automatic cut stopped, until they run again.

A controller answers for what it could know before the cut: that a witness
showed the VM running, and that the VM may not move or had nowhere to go. What
keeps a VM down in any other way is judged by rule 5, server by server.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.nova.records import Host
from cloudmanager_avail.simulator.truth import Truth

#: A VM that does not run for this long has stayed down.
STAYS_DOWN = 300
_CROWDED = "there was no room for all its host's servers"


class Stopped(NamedTuple):
    host: str
    at: float
    #: Whether a witness showed it running.
    shown: bool
    #: Why it could not run again, as was to be seen before the cut.
    doom: str


def dooms(
    truth: Truth,
    host: str,
    lag: float,
    reserves: bool = True,
    frozen: bool = False,
) -> Iterator[tuple[Server, str]]:
    """Yield each running VM, and why it would stay down, if it would.

    A destination counts if Nova showed it up `lag` seconds ago. With `frozen`,
    the VMs that wait for their disks count as running.
    """
    movable = list(filter(truth.is_eligible, truth.cloud.on_host(host)))
    places = {
        each.id: [
            other
            for other in truth.cloud.hosts.values()
            if _seems_to_fit(truth, each, other, lag)
            if reserves or other.enabled
        ]
        for each in movable
    }
    crowded = not _all_fit(truth, places)
    for server in truth.should_run(host) if frozen else truth.running_on(host):
        if server.id not in places:
            yield server, "it may not move"
        elif not places[server.id]:
            yield server, "it had no host to go to"
        else:
            yield server, _CROWDED if crowded else ""


def _seems_to_fit(
    truth: Truth, server: Server, host: Host, lag: float
) -> bool:
    """Nova tells nobody of cells, or of what ties a flavor to an aggregate."""
    cloud, group = truth.cloud, truth.disk_group
    source = server.host or ""
    ready = host.enabled and cloud.is_up(host, -lag)
    return (
        (ready or truth.is_idle_reserve(host.name, source))
        and host.name != source
        and not host.ironic
        and (server.pinned_zone or host.zone) == host.zone
        and scheduler.has_place(cloud, server, host)
        and (group(host.name) == group(source) or not truth.needs_disk(server))
    )


def _all_fit(truth: Truth, places: dict[str, list[Host]]) -> bool:
    """Place the choosiest first, each on the host that has the most room."""
    cloud = truth.cloud
    free = Counter(
        {
            name: host.capacity - len(scheduler.occupants(cloud, host))
            for name, host in cloud.hosts.items()
        }
    )
    taken = set()
    for server_id in sorted(places, key=lambda each: len(places[each])):
        group = cloud.groups.get(server_id, server_id)
        names = [
            host.name
            for host in places[server_id]
            if free[host.name] > 0 and (group, host.name) not in taken
        ]
        if names:
            chosen = max(names, key=free.__getitem__)
            free[chosen] -= 1
            taken.add((group, chosen))
        elif places[server_id]:
            return False
    return True


class Strands:
    def __init__(self, truth: Truth, blame: Callable[[str], None]) -> None:
        #: By server: each that was stopped, and has not run since.
        self.pending: dict[str, Stopped] = {}
        self.stranded: dict[str, Stopped] = {}
        self._truth = truth
        self._blame = blame

    def cut(self, host: str, in_ceph_only: bool, blameless: bool) -> None:
        """Call just before the host's VMs lose their power, or Ceph."""
        truth = self._truth
        for server, doom in dooms(truth, host, truth.one_round):
            if (
                not in_ceph_only
                or truth.datacenter.ceph.holds(server.id, host)
                or server.boots_from_volume
            ):
                shown = truth.is_shown_running(server)
                doom = doom if shown and not blameless else ""
                self.pending[server.id] = Stopped(host, truth.now, shown, doom)
        truth.datacenter.loop.call_later(STAYS_DOWN, self.follow)

    def follow(self) -> None:
        truth, cloud = self._truth, self._truth.cloud
        cloud.catch_up()
        for server_id, stopped in list(self.pending.items()):
            server = cloud.instances.get(server_id)
            wanted = cloud.owner.wishes[server_id] == "active"
            if not server or not wanted or self._runs_again(server, stopped):
                del self.pending[server_id]
            elif truth.now + 1e-6 >= stopped.at + STAYS_DOWN:
                self.stranded[server_id] = self.pending.pop(server_id)
                # If it was only one of many, something else may be at fault.
                found_room = stopped.doom == _CROWDED and truth.has_room(
                    server
                )
                if stopped.doom and not found_room:
                    self._blame(
                        f"{server.name} has been down since {stopped.host} "
                        f"was cut, though it ran and {stopped.doom}"
                    )

    def _runs_again(self, server: Server, stopped: Stopped) -> bool:
        truth = self._truth
        moved = any(
            each.succeeded and each.began_at >= stopped.at
            for each in truth.tries(server, stopped.host)
        )
        return moved or server in truth.running_on(stopped.host)
