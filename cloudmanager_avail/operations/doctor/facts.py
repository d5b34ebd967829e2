"""Trying everything that a recovery needs, in parallel and read-only."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from cloudmanager_avail.check.runner import load_driver
from cloudmanager_avail.common.background import call
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.conf import fencing, metrics, policy
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision.eligibility import LOCAL_DISK, obstacle
from cloudmanager_avail.decision.forecast import totals
from cloudmanager_avail.errors import Error, NovaError, PowerError
from cloudmanager_avail.fencing.loading import load_cluster
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.model.cloud import Server, Service, guests_of
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.doctor.questioning import (
    WitnessSample,
    question,
)
from cloudmanager_avail.operations.doctor.sampling import StorageSample, sample
from cloudmanager_avail.operations.doctor.surveying import CephSample, survey
from cloudmanager_avail.operations.leader import describe, find_leader
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.power.devices import Device, Devices
from cloudmanager_avail.power.switch import read_device
from cloudmanager_avail.storage import sections
from cloudmanager_avail.witness import loading

T = TypeVar("T")
#: Told how many checks have ended, and how many have begun.
Progress = Callable[[int, int], None]
_NOVA_AT_ONCE = 8
_DEVICES_AT_ONCE = 32
_RESOLVER_PATIENCE = 5
_NO_SUCH_SERVER = "00000000-0000-4000-8000-000000000000"


@dataclass
class Facts:
    #: As the leader runs with it or, with no leader, as in the file.
    policy: Policy
    #: What could not be learnt, and why: by "nova", "journal" and so on.
    failures: dict[str, Error] = field(default_factory=dict)
    services: dict[str, Service] = field(default_factory=dict)
    servers: dict[str, list[Server]] = field(default_factory=dict)
    lacks_admin_role: bool = False
    #: By host, how its servers would fare.
    room: dict[str, Counter[Outlook]] | None = None
    storages: list[StorageSample] = field(default_factory=list)
    reads_records: bool = True
    witnesses: list[WitnessSample] = field(default_factory=list)
    #: By host and device: "on", "off", what went wrong, or None if not asked.
    power: dict[str, dict[str, str | None]] = field(default_factory=dict)
    shared_outlets: dict[tuple[str, str], str] = field(default_factory=dict)
    #: By host, the time-outs of its power devices together.
    power_time: dict[str, float] = field(default_factory=dict)
    #: With the blocklist among the methods, and only if thorough.
    ceph: CephSample | None = None
    nova_timeout: float = 0
    leader: str | None = None
    #: By setting, its value in the file and on the leader, where they differ.
    not_loaded: dict[str, tuple[str | None, str | None]] = field(
        default_factory=dict
    )
    ironic: Set[str] = frozenset()
    #: By option, its host names and globs that match no host.
    unmatched: dict[str, list[str]] = field(default_factory=dict)
    cautions: Sequence[tuple[str, str]] = ()
    flags: HostFlags = field(default_factory=HostFlags)
    incidents: dict[str, Incident] = field(default_factory=dict)
    crashes: Sequence[Incident] = ()
    now: datetime = field(default_factory=utc_now)


def _every_host(facts: Facts) -> list[str]:
    return list(facts.services)


class Examination:
    """Raises ConfigError when it is made; after that, failures are facts."""

    def __init__(self, site: Site, progress: Progress) -> None:
        conf = site.conf
        self._facts = Facts(policy.read(conf))
        load_driver(conf)
        metrics.read(conf)
        self._storages = sections.for_controller(conf)
        self._witnesses = loading.load(conf)
        self._facts.reads_records = (
            RECORD in self._facts.policy.check.witnesses
        )
        self._devices = Devices(conf)
        self._nova, self._journal = site.nova, site.journal
        self._cluster = load_cluster(conf)
        self._facts.nova_timeout = self._nova.timeout
        fencing.require_long_gate(conf, self._nova.timeout)
        self._progress = progress
        self._begun = self._ended = 0

    def run(
        self,
        thorough: bool = True,
        only: str | None = None,
        choose: Callable[[Facts], list[str]] | None = None,
    ) -> Facts:
        """A quick one asks no power device, and does not wait for twins.

        `choose` picks the hosts to examine, once Nova has listed them.
        """
        asyncio.run(self._run(thorough, only, choose or _every_host))
        return self._facts

    async def _run(
        self,
        thorough: bool,
        only: str | None,
        choose: Callable[[Facts], list[str]],
    ) -> None:
        facts = self._facts
        journal = asyncio.create_task(
            self._try("journal", self._read_journal())
        )
        services = await self._try("nova", call(self._nova.services))
        if services:
            with contextlib.suppress(NovaError):
                facts.ironic = await call(self._nova.ironic_hosts)
        facts.services = {
            each.host: each
            for each in services or ()
            if each.host not in facts.ironic or each.host == only
        }
        facts.cautions = self._devices.cautions()
        self._find_unmatched([each.host for each in services or ()])
        await journal
        facts.policy = await call(
            region.applied,
            self._nova,
            facts.policy,
            services or (),
            facts.flags,
        )
        hosts = [only] if only else choose(facts)
        sharing, patience = self._devices.sharing, _RESOLVER_PATIENCE
        facts.shared_outlets = await call(sharing, facts.services, patience)
        requests = asyncio.Semaphore(_NOVA_AT_ONCE)
        devices = asyncio.Semaphore(_DEVICES_AT_ONCE)
        listings = asyncio.gather(
            *(
                self._try("nova", self._list(h, requests, thorough))
                for h in hosts
            )
        )
        work: list[Awaitable[object]] = [
            self._try("witness", self._question(listings))
        ]
        if facts.reads_records:
            work.append(self._try("storage", self._sample(hosts, thorough)))
        if thorough:
            work.append(self._try("ceph", self._survey(listings)))
        for host in hosts:
            own = self._devices.of(host)
            facts.power[host] = {device.name: None for device in own}
            facts.power_time[host] = sum(device.timeout for device in own)
            work += [
                self._try("power", self._read_power(host, device, devices))
                for device in own
                if thorough
            ]
        if thorough and services and not only:
            work.append(self._try("rights", call(self._try_rights)))
            work.append(self._try("groups", call(self._nova.server_groups)))
            work.append(self._try("room", self._read_room(listings)))
        await asyncio.gather(*work)

    async def _try(self, subject: str, work: Awaitable[T]) -> T | None:
        self._begun += 1
        try:
            return await work
        except Error as error:
            self._facts.failures.setdefault(subject, error)
            return None
        finally:
            self._ended += 1
            self._progress(self._ended, self._begun)

    def _find_unmatched(self, hosts: list[str]) -> None:
        tasks = self._facts.policy.tasks
        patterns: dict[str, HostSet | HostGroups] = {
            "[host_tasks] deny_evacuate": tasks.deny_evacuate,
            "[host_tasks] shared_disk_hosts": tasks.shared_disk_hosts,
            "[host_tasks] reserve_hosts": tasks.reserve_hosts,
            **{
                f"[segment:{each.name}] {name}": listed
                for each in self._facts.policy.segments
                for name in ("hosts", "reserve_hosts", "shared_disk_hosts")
                if (listed := getattr(each, name))
            },
            **{f"[storage:{s.name}] hosts": s.hosts for s in self._storages},
            **{f"[power:{d.name}] hosts": d.hosts for d in self._devices},
        }
        self._facts.unmatched = {
            option: found
            for option, each in patterns.items()
            if hosts and (found := each.unmatched(hosts))
        }

    async def _read_journal(self) -> None:
        facts, journal = self._facts, self._journal
        facts.flags = await call(journal.flags)
        incidents = await call(journal.incidents)
        facts.incidents = {i.host: i for i in incidents if not i.server_id}
        facts.crashes = [each for each in incidents if each.server_id]
        if leader := await call(find_leader, journal):
            running = leader.settings
            in_file = describe(facts.policy, self._storages, self._devices)
            facts.leader = leader.name
            facts.policy = policy.with_texts(facts.policy, running)
            facts.not_loaded = {
                name: (in_file.get(name), running.get(name))
                for name in sorted({*in_file, *running})
                if running and in_file.get(name) != running.get(name)
            }
            # One edit shows in both sections.
            if "[extra_availability_check] max_down_hosts" in facts.not_loaded:
                facts.not_loaded.pop("[node_tracker] max_down_hosts", None)

    async def _list(
        self, host: str, requests: asyncio.Semaphore, thorough: bool
    ) -> None:
        def inspected(server: Server) -> Server:
            shared_disks = self._facts.policy.tasks.shared_disk_hosts
            if thorough or obstacle(server, shared_disks) is LOCAL_DISK:
                return self._nova.inspect(server)
            return server

        async with requests:
            if "nova" not in self._facts.failures:
                self._facts.servers[host] = await call(
                    lambda: list(map(inspected, servers_on(self._nova, host)))
                )

    async def _sample(self, hosts: list[str], thorough: bool) -> None:
        self._facts.storages = await asyncio.gather(
            *(call(sample, s, hosts, thorough) for s in self._storages)
        )

    async def _question(self, listings: Awaitable[object]) -> None:
        await listings
        guests = {h: guests_of(s) for h, s in self._facts.servers.items()}
        self._facts.witnesses = await asyncio.gather(
            *(call(question, each, guests) for each in self._witnesses)
        )

    async def _survey(self, listings: Awaitable[object]) -> None:
        facts = self._facts
        if self._cluster:
            await listings
            facts.ceph = await call(
                survey, self._cluster, facts.servers, list(facts.services)
            )

    async def _read_power(
        self, host: str, device: Device, devices: asyncio.Semaphore
    ) -> None:
        async with devices:
            try:
                state = "off" if await read_device(device, host) else "on"
            except PowerError as error:
                state = str(error)
        self._facts.power[host][device.name] = state

    def _try_rights(self) -> None:
        if (roles := self._nova.roles()) is not None:
            self._facts.lacks_admin_role = "admin" not in map(str.lower, roles)
        self._nova.last_evacuation(_NO_SUCH_SERVER, "no such host")

    async def _read_room(self, listings: Awaitable[object]) -> None:
        await listings
        if "nova" not in self._facts.failures:
            self._facts.room = await call(self._forecast)

    def _forecast(self) -> dict[str, Counter[Outlook]]:
        facts = self._facts
        census = Census(self._nova, facts.policy)
        for host, servers in facts.servers.items():
            census.add(facts.services[host], servers)
        forecast = census.forecast(facts.services.values(), facts.flags)
        return {
            host: totals(forecast.of({host}, demands))
            for host, demands in census.demands.items()
        }
