"""`doctor` and `host show`: trying all that a recovery needs, read-only.

They probe, in parallel, and so need no controller.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from cloudmanager_avail.check.runner import load_driver, survey
from cloudmanager_avail.common.background import call
from cloudmanager_avail.conf import fencing, metrics, notifications, policy
from cloudmanager_avail.db import published
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import (
    conditions,
    eligibility,
    overview,
    segments,
    tracker,
    wiring,
)
from cloudmanager_avail.decision.forecast import Prospect
from cloudmanager_avail.errors import Error, NovaError, PowerError
from cloudmanager_avail.fencing.cluster import load_cluster
from cloudmanager_avail.fencing.survey import in_ceph
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.cloud import Service, guests_of
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.proof import WATCHDOG_MARGIN
from cloudmanager_avail.model.shown import NOTHING, Machines, Shown, described
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.operations import host_view, region
from cloudmanager_avail.operations.doctor import diagnosis, settings
from cloudmanager_avail.operations.leader import describe
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import read_device
from cloudmanager_avail.storage import sections

T = TypeVar("T")
_CEPH_AT_ONCE = 8
_DEVICES_AT_ONCE = 32
_RESOLVER_PATIENCE = 5
_SURVEY_PATIENCE = 300
_NO_SUCH_SERVER = "00000000-0000-4000-8000-000000000000"


def list_findings(
    site: Site, _asked: service.ListFindings
) -> list[records.Finding]:
    facts = asyncio.run(_Examination(site).run())
    return diagnosis.diagnose(facts, utc_now())


def show_host(site: Site, asked: service.ShowHost) -> records.HostDetail:
    name = site.host(asked.name, need_nova=True)
    facts = asyncio.run(_Examination(site).run(only=name))
    if "nova" in facts.failures:
        raise facts.failures["nova"]
    host = facts.hosts[name]
    row = overview.row(host, facts.cloud, conditions.assess(host, facts.cloud))
    return {
        **host_view.shown(row),
        "incident": host.incident.id if host.incident else None,
        "storages": [_state(x) for x in host.hearings if x.storage],
        "witnesses": [_state(x) for x in host.hearings if not x.storage],
        "single_failure": diagnosis.single_failure(
            [each for each in host.hearings if each.hears]
        ),
        "disks": described(host.store),
        "power": [{"name": n, "state": s} for n, s in host.power.items()],
        "proofs": [way._asdict() for way in diagnosis.ways(facts, host)],
        "servers": list(_servers(facts, name)),
    }


def _state(heard: Hearing) -> records.Part:
    if not heard.hears:
        state = "stopped" if heard.problem == "stopped" else heard.detail
    elif heard.storage:
        state = "advancing"
    elif heard.sees_guests:
        state = f"hears {heard.running} of its {len(heard.domains)} VMs"
    else:
        state = "hears it"
    return {"name": heard.storage or heard.witness, "state": state}


def _servers(facts: diagnosis.Facts, host: str) -> Iterator[records.Fate]:
    servers = facts.servers[host]
    for server in sorted(servers, key=eligibility.priority, reverse=True):
        found = eligibility.obstacle(server, facts.cloud.policy.tasks)
        yield {
            "id": server.id,
            "name": server.name,
            "priority": eligibility.priority(server),
            "fate": f"{found.outcome}: {found.text}"
            if found
            else "would be evacuated",
        }


class _Examination:
    """Raises ConfigError when it is made; after that, failures are facts."""

    def __init__(self, site: Site) -> None:
        self._site, conf = site, site.conf
        self._policy, self._flags = policy.read(conf), HostFlags()
        self._driver = load_driver(conf)
        metrics.read(conf)
        notifications.is_enabled(conf)
        self._storages = sections.for_controller(conf)
        self._devices = Devices(conf)
        self._tables = settings.tables(conf, self._devices)
        self._nova, self._cluster = site.nova, load_cluster(conf)
        fencing.require_long_gate(conf, self._nova.timeout)
        self._begun = self._ended = 0
        self._facts = diagnosis.Facts(conditions.CloudFacts(self._policy))
        self._lost: Mapping[str, int] = {}
        self._room_unknown = ""
        self._prospects: Mapping[str, Prospect] = {}
        self._hearings: Mapping[str, Sequence[Hearing]] = {}
        self._power: dict[str, dict[str, str | None]] = {}
        self._in_ceph: dict[str, conditions.InCeph] = {}
        self._shown: dict[str, Shown] = {}
        #: By device and host, the identity that the device tells.
        self._told: dict[tuple[str, str], Sequence[str]] = {}

    async def run(self, only: str | None = None) -> diagnosis.Facts:
        """With `only`, the other hosts are merely its witnesses and room."""
        facts = self._facts
        services, _ = await asyncio.gather(
            self._try("nova", call(self._services, only)),
            self._try("journal", call(self._read_journal)),
        )
        services = services or []
        names = [each.host for each in services]
        self._policy = await call(
            region.applied, self._nova, self._policy, services, self._flags
        )
        conf, known = self._site.conf, [*names, *facts.ironic]
        facts.of_file += [
            *settings.of_patterns(
                conf, self._policy, [*self._storages, *self._devices], known
            ),
            *settings.of_tables(self._tables, known),
            *settings.of_secrets(conf, self._devices),
        ]
        hosts = [only] if only else names
        shared, storages, *_ = await asyncio.gather(
            call(self._devices.sharing, names, _RESOLVER_PATIENCE),
            self._try("storage", call(self._driver.examine, set(names))),
            self._try("rights", call(self._try_rights, services)),
            self._try("nova", self._follow_servers(services, hosts)),
            self._for_each(hosts, self._read_power, _DEVICES_AT_ONCE),
        )
        facts.storages = storages or ()
        facts.cloud = conditions.CloudFacts(
            self._policy, self._flags, True, self._lost, self._room_unknown
        )
        if "nova" not in facts.failures:
            facts.hosts = dict(self._of_hosts(services, shared))
        return facts

    def _of_hosts(
        self, services: list[Service], shared: Mapping[tuple[str, str], str]
    ) -> Iterator[tuple[str, conditions.HostFacts]]:
        now = time.monotonic()
        long_ago = tracker.long_before_newest_report(services)
        incidents = {
            i.host: i for i in self._facts.incidents if not i.server_id
        }
        unheard = self._driver.readiness(now).unheard
        machines = Machines(self._shown)
        for each in (x for x in services if x.host in self._power):
            host, power = each.host, self._power[each.host]
            lease = self._driver.lease(host, WATCHDOG_MARGIN, now)
            gate = lease.gate_refusal(self._nova.timeout, WATCHDOG_MARGIN)
            found = conditions.HostFacts(
                each,
                incidents.get(host),
                tracker.is_long_down(each, long_ago),
                self._hearings.get(host, ()),
                unheard.get(host, ""),
                power,
                {n: shared[n, host] for n in power if (n, host) in shared},
                lease.refusal or gate,
                self._in_ceph.get(host),
                self._prospects.get(host),
                self._shown.get(host.lower(), NOTHING).store,
                dict(self._wirings(host, machines)),
            )
            yield host, found

    def _wirings(
        self, host: str, machines: Machines
    ) -> Iterator[tuple[str, wiring.Wiring]]:
        for each in self._devices.of(host):
            owner = machines.owner(host, self._told.get((each.name, host), ()))
            yield (
                each.name,
                wiring.of(host, each.key(host), owner, self._flags),
            )

    async def _try(self, subject: str, work: Awaitable[T]) -> T | None:
        self._begun += 1
        try:
            return await work
        except Error as error:
            self._facts.failures.setdefault(subject, error)
            return None
        finally:
            self._ended += 1
            self._site.progress(self._ended, self._begun)

    async def _for_each(
        self,
        hosts: Sequence[str],
        work: Callable[[str], Awaitable[None]],
        at_once: int,
    ) -> None:
        waiting = iter(hosts)

        async def take_turns() -> None:
            for host in waiting:
                await self._try("host", work(host))

        await asyncio.gather(*(take_turns() for _ in range(at_once)))

    def _services(self, only: str | None) -> list[Service]:
        services, ironic = self._site.services, set()
        self._facts.endpoint = self._nova.endpoint()
        with contextlib.suppress(NovaError):
            ironic = set(self._nova.ironic_hosts())
        self._facts.ironic = sorted(ironic)
        return [s for s in services if s.host not in ironic or s.host == only]

    def _read_journal(self) -> None:
        facts = self._facts
        self._flags = self._site.journal.flags()
        self._shown |= self._flags.shown
        facts.incidents = self._site.journal.incidents()
        if leader := published.leader(self._site.database):
            in_file = describe(self._policy, self._storages, self._devices)
            facts.leader = leader.name
            facts.of_file += settings.not_loaded(in_file, leader)
            self._policy = policy.with_texts(self._policy, leader.settings)
            self._lost = leader.report.get("lost", {})

    def _try_rights(self, services: Sequence[Service]) -> None:
        if not services:
            return
        if (roles := self._nova.roles()) is not None:
            self._facts.lacks_admin_role = "admin" not in map(str.lower, roles)
        self._nova.last_evacuation(_NO_SUCH_SERVER, "no such host")

    async def _follow_servers(
        self, services: Sequence[Service], hosts: Sequence[str]
    ) -> None:
        """The witnesses, the room and Ceph all start from the servers."""
        if not services:
            return
        census = await call(Census, self._nova, self._policy)
        servers = self._facts.servers = await call(census.take_all, services)
        guests = {host: guests_of(own) for host, own in servers.items()}

        async def ask_ceph(host: str) -> None:
            if self._cluster:
                facts = host, servers.keys(), servers[host], self._policy.tasks
                self._in_ceph[host] = await call(
                    in_ceph, self._cluster, *facts
                )

        asked = self._driver, guests, True, _SURVEY_PATIENCE
        self._hearings = await call(survey, *asked)
        for host, news in self._driver.take_shown().items():
            known = self._shown.get(host.lower(), NOTHING)
            self._shown[host.lower()] = known.then(news)
        self._policy = segments.as_shown(self._policy, servers, self._shown)
        await call(census.judge_anew, self._policy, services, servers)
        self._prospects, _ = await asyncio.gather(
            call(census.prospects, services, self._flags),
            self._for_each(hosts, ask_ceph, _CEPH_AT_ONCE),
        )
        self._room_unknown = str(census.failure or "")

    async def _read_power(self, host: str) -> None:
        devices = self._devices.of(host)
        states = self._power[host] = {}
        self._facts.power_time[host] = sum(each.timeout for each in devices)
        for device in devices:
            try:
                off, told = await read_device(device, host)
                self._told[device.name, host] = told
                states[device.name] = "off" if off else "on"
            except PowerError as error:
                states[device.name] = str(error)
