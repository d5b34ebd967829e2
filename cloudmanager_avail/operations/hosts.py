"""The operations that probe hosts, switch them, or return them to service."""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from cloudmanager_avail.check.runner import check_host as run_check
from cloudmanager_avail.check.runner import load_driver
from cloudmanager_avail.check.share import running_in
from cloudmanager_avail.check.storage import watch
from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.conf import policy
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.errors import (
    Error,
    JournalError,
    NovaError,
    PowerError,
)
from cloudmanager_avail.fencing.cluster import CephCluster
from cloudmanager_avail.model import cloud, records, service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.shown import NO_MACHINES, Machines
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.journal import require_leader
from cloudmanager_avail.operations.restore import Return, lift
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.storage import sections

LOG = logging.getLogger(__name__)
R = TypeVar("R", records.PowerChange, records.Restoration)


def check_host(site: Site, asked: service.CheckHost) -> records.Check:
    driver, host = load_driver(site.conf), site.host(asked.name)
    settings, services = policy.read(site.conf), site.services_if_known or ()
    expected = rate = None
    if services:
        expected = cloud.expected_to_run(servers_on(site.nova, host))
        applied = region.applied(site.nova, settings, services, HostFlags())
        rate = applied.segment(host).instance_rate

    def guests(of: str) -> list[cloud.Guest] | None:
        if services:
            with contextlib.suppress(NovaError):
                return cloud.guests_of(servers_on(site.nova, of))
        return None

    up = {each.host for each in services if each.up}
    timeout = settings.check.verdict_timeout
    verdict = run_check(driver, host, expected, up, timeout, guests, rate)
    return records.fill(
        records.Check,
        verdict,
        host=host,
        verdict=verdict.kind,
        evidence=list(map(dataclasses.asdict, verdict.evidence)),
        witnesses=[each.as_record() for each in verdict.witnesses],
    )


def power(site: Site, asked: service.Power) -> list[records.PowerChange]:
    switch_of, on = _switches(site), asked.action == "on"

    def act(row: records.PowerChange) -> None:
        host, off = row["host"], not on
        switch = switch_of(host)
        try:
            if asked.action == "status":
                row["device"], off = asyncio.run(switch.read())
            else:
                if on:
                    cleared = asked.requests_cleared
                    site.journal.require_no_requests(host, cleared)
                row["device"] = _turn(site, switch, host, on)
        except PowerError as error:
            text = f"no device confirms for {host}: {error}"
            raise PowerError(text) from None
        row["power"], row["changed"] = "off" if off else "on", switch.changed

    return _for_each(site, asked.hosts, act, power="unknown", device=None)


def _switches(site: Site) -> Callable[[str], Switch]:
    devices, machines = Devices(site.conf), NO_MACHINES
    # Reading needs no journal, and a command fails later if there is none.
    with contextlib.suppress(JournalError):
        machines = Machines(site.journal.flags().shown)

    def switch_of(host: str) -> Switch:
        known = [each.host for each in site.services_if_known or ()]
        return Switch(devices, host, known, machines=machines)

    return switch_of


def _turn(site: Site, switch: Switch, host: str, on: bool) -> str:
    def permit() -> None:
        site.confirm()
        site.journal.announce_power(host, on)
        # The journal may have taken long.
        site.confirm()

    return asyncio.run(switch.turn(on, permit))


def restore(site: Site, asked: service.Restore) -> list[records.Restoration]:
    if asked.refill:
        require_leader(site)

    def act(row: records.Restoration) -> None:
        host = site.host(row["host"], need_nova=True)
        site.confirm()
        way = _way_back(site, host, asked.rebooted)
        way.take(asked.wait, asked.requests_cleared)
        now = next(x for x in site.nova.services() if x.host == host)
        row["changed"] = way.changed or bool(way.started)
        row["in_service"] = now.enabled and not now.forced_down
        row["started"] = [each.id for each in way.started]
        row["not_running"] = [each.id for each in way.not_running]
        row["refilling"] = asked.refill and site.journal.begin_refill(host)
        row["notes"] = list(_notes(now, way, site.journal.flags()))

    lists: Any = {name: [] for name in ("started", "not_running", "notes")}
    return _for_each(
        site, asked.hosts, act, in_service=False, refilling=False, **lists
    )


def start_restore(
    site: Site, asked: service.StartRestore
) -> list[records.ReturnChange]:
    """Only the leader runs this. The work outlives the request."""
    host = site.host(asked.host, need_nova=True)
    epoch = require_leader(site).epoch
    job = records.fill(
        records.Return,
        None,
        host=host,
        result="running",
        steps=[],
        notes=[],
        epoch=epoch,
        actor=site.user,
        began_at=utc_now(),
        stopped_by=None,
        ended_at=None,
    )
    site.confirm()
    if running := site.journal.begin_return(job):
        return [{**running, "changed": False}]
    began, given = time.monotonic(), vars(asked).keys() - {"host"}

    def confirm() -> None:
        if require_leader(site).epoch != epoch:
            raise Error("another controller has taken the lead")

    def tell(text: str) -> None:
        seconds, text = (
            time.monotonic() - began,
            text.removeprefix(f"{host}: "),
        )
        job["steps"].append({"seconds": round(seconds, 1), "text": text})
        site.journal.save_return(job)

    def work() -> None:
        flags = {name: getattr(asked, name) for name in given}
        try:
            [done] = restore(site, service.Restore(hosts=[host], **flags))
            job["result"], job["notes"] = "done", done["notes"]
        except Error as error:
            job["result"], job["notes"] = "failed", [str(error)]
        except Exception:
            LOG.exception("The restoration of %s has failed", host)
            job["result"], job["notes"] = "failed", ["see the leader's log"]
        job["ended_at"] = records.timestamp(utc_now())
        while True:
            with contextlib.suppress(JournalError):
                return site.journal.save_return(job)
            time.sleep(1)

    answer: records.ReturnChange = {**job, "steps": [], "changed": True}
    site.confirm, site.tell = confirm, tell
    start_thread(work)
    return [answer]


def _way_back(site: Site, host: str, rebooted: bool) -> Return:
    def tell(text: str) -> None:
        site.confirm()
        site.tell(f"{host}: {text}")

    def unblock(incidents: list[Incident]) -> None:
        cluster, fresh = CephCluster(site.conf), _fresh_record(site, host)
        lift(site.journal, cluster, incidents, fresh, rebooted)

    def running() -> set[str] | None:
        fresh = _fresh_record(site, host)
        return (
            running_in(fresh.domains)
            if fresh and fresh.hypervisor_ok
            else None
        )

    def switch_on() -> None:
        """Somebody may have switched it on by hand, if no device can."""
        switch = _switches(site)(host)
        try:
            _turn(site, switch, host, on=True)
        except PowerError as error:
            tell(f"it is not switched on: {error}")
        if switch.changed:
            tell("it is switched on")

    return Return(
        site.journal, site.nova, host, unblock, running, switch_on, tell
    )


def _for_each(
    site: Site, typed: Sequence[str], act: Callable[[R], None], **failed: Any
) -> list[R]:
    """One host's failure does not keep the others from their turn."""
    rows: list[Any] = [
        {"host": host, "changed": False, **failed, "error": None}
        for host in dict.fromkeys(map(site.host, typed))
    ]
    for row in rows:
        try:
            act(row)
        except Error as error:
            if len(rows) == 1:
                raise
            row["error"] = str(error)
    return rows


def _fresh_record(site: Site, host: str) -> Hearing | None:
    """Return what one shows that advances now, and has one writer."""
    for each in sections.for_controller(site.conf):
        if host in each.hosts:
            heard = watch(site.conf, each, [host])[host]
            if heard.hears:
                return None if heard.two_writers else heard
    return None


def _notes(now: cloud.Service, way: Return, flags: HostFlags) -> Iterator[str]:
    if now.enabled and not now.forced_down:
        yield f"{now.host} is back in service."
    else:
        state = "forced down" if now.forced_down else "disabled"
        yield f"{now.host} is restored, but an operator has it {state}."
    if flags.by(FlagKind.MAINTENANCE, now.host):
        yield "It is unprotected until you `maintenance unset` it."
    yield from (f"Started: {each.name} ({each.id})" for each in way.started)
    for server in way.not_running:
        named = f"{server.name} ({server.id})"
        active = server.vm_state == "active"
        if active and not server.shut_down:
            yield (
                f"Perhaps not running: {named} was on {now.host} when it lost "
                "power. Nova may show its old state for some minutes; a hard "
                "reboot starts it."
            )
        else:
            state = "shut down" if active else server.vm_state
            yield f"Not running: {named}, {state} on {server.host}"
