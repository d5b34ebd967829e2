"""Findings about the configuration: its names, tables and timers."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import ceph, fencing, signing
from cloudmanager_avail.db.published import Leader
from cloudmanager_avail.fencing import ceph_hosts
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.records import Finding
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.operations.doctor.finding import error, warning
from cloudmanager_avail.power.devices import Device, Devices
from cloudmanager_avail.storage.key_files import KeyFile
from cloudmanager_avail.storage.record import STILL_INTERVALS
from cloudmanager_avail.storage.sections import Storage

#: By section, the line of each host in its address file.
Tables = Mapping[str, Mapping[str, int]]
_NAMED = 10
_WHOLE = "Write host names whole, as in `openstack compute service list`"
# Nova's defaults, which its API does not show.
_REPORT_INTERVAL = 10
_SERVICE_DOWN_TIME = 60


def not_loaded(
    in_file: Mapping[str, str], leader: Leader
) -> Iterator[Finding]:
    running = leader.settings
    for name in sorted({*in_file, *running}) if running else ():
        here, there = in_file.get(name), running.get(name)
        text = (
            f"{name} is {one_line(here or 'not set', 80)} in this file, but "
            f"{one_line(there or 'not set', 80)} on the leader"
        )
        if name.startswith("[power:"):
            text = f"{name} differs between this file and the leader"
        # What is found about these holds for the file, not for the leader.
        of_file = name.startswith(("[power:", "[storage:"))
        if here != there:
            yield (error if of_file else warning)(
                "not_loaded",
                text,
                f"Give {leader.name} the same file, and send it SIGHUP or "
                "restart it.",
            )


def of_secrets(conf: cfg.ConfigOpts, devices: Devices) -> Iterator[Finding]:
    for text, remedy in devices.cautions():
        yield warning("power_caution", text, remedy)
    path = signing.read(conf).master_key_file
    if path and (exposure := KeyFile(path, None).exposure()):
        yield warning("key_exposed", exposure, "Rotate the key as well.")


def of_patterns(
    conf: cfg.ConfigOpts,
    policy: Policy,
    sections: Iterable[Storage | Device],
    hosts: Collection[str],
) -> Iterator[Finding]:
    """Name the names and globs that match none of Nova's hosts."""
    patterns: dict[str, HostSet | HostGroups] = {
        "[signing] required_hosts": signing.read(conf).required_hosts
    }
    for name in ("deny_evacuate", "shared_disk_hosts", "reserve_hosts"):
        patterns[f"[host_tasks] {name}"] = getattr(policy.tasks, name)
    for segment in policy.segments:
        for name in ("hosts", "reserve_hosts", "shared_disk_hosts"):
            if listed := getattr(segment, name):
                patterns[f"[segment:{segment.name}] {name}"] = listed
    for each in sections:
        family = "storage" if isinstance(each, Storage) else "power"
        patterns[f"[{family}:{each.name}] hosts"] = each.hosts
    for option, listed in patterns.items():
        if hosts and (found := ", ".join(listed.unmatched(hosts)[:_NAMED])):
            text = f"{option}: no host of Nova's matches {found}"
            yield warning("unmatched_hosts", text, f"{_WHOLE}.")


def tables(conf: cfg.ConfigOpts, devices: Devices) -> Tables:
    found = {f"power:{each.name}": each.lines for each in devices}
    if ProofKind.BLOCKLIST in fencing.read(conf).methods and (
        path := ceph.read(conf)["address_file"]
    ):
        found[ceph.GROUP] = {
            row.host: row.line for row in ceph_hosts.read(path)
        }
    return found


def of_tables(found: Tables, hosts: Collection[str]) -> Iterator[Finding]:
    """Name the lines that match none of Nova's hosts, if it has any."""
    names = {host.lower() for host in hosts}
    for section, lines in found.items():
        if names and (text := _strays(lines, names)):
            yield warning(
                "unmatched_lines",
                f"[{section}] address_file: no host of Nova's matches {text}",
                f"{_WHOLE}, or delete those lines.",
            )


def _strays(lines: Mapping[str, int], hosts: set[str]) -> str:
    missing = sorted(hosts - lines.keys())
    by_short = {host.partition(".")[0]: host for host in missing}

    def told(name: str) -> str:
        close = by_short.get(name.partition(".")[0]) or "".join(
            difflib.get_close_matches(name, missing, n=1)
        )
        guess = f"; did you mean {close}?" if close else ""
        return f"line {lines[name]} ({name}{guess})"

    # A file may list a whole site, so the likely slips come first.
    strays = [name for name in lines if name not in hosts]
    strays.sort(key=lambda name: name.partition(".")[0] not in by_short)
    more = f" and {len(strays) - _NAMED} more" if strays[_NAMED:] else ""
    return ", ".join(map(told, strays[:_NAMED])) + more


def of_skipped(
    policy: Policy, servers: Iterable[Sequence[Server]]
) -> Iterator[Finding]:
    unmatched = {x for x in policy.tasks.skip_servers if not {*"*?"} & {*x}}
    for each in (s for own in servers for s in own) if unmatched else ():
        unmatched -= {each.name.lower(), each.details.project.lower()}
    if unmatched:
        yield warning(
            "unmatched_servers",
            f"skip_servers: no server matches {', '.join(sorted(unmatched))}",
            "Give a server's name, or a project's id and not its name.",
        )


def of_segments(policy: Policy) -> Iterator[Finding]:
    cap = policy.tracker.max_down_hosts
    used = {each.name for each in policy.members.values()}
    for each in policy.segments:
        if each.name not in used and not policy.unsure:
            text = f"segment {each.name} has no host"
            remedy = "Correct it, or see whether an earlier one takes them."
            yield warning("segment_empty", text, remedy)
        if cap and (each.max_down_hosts or 0) > cap:
            yield warning(
                "segment_capped",
                f"segment {each.name} allows {each.max_down_hosts} lost "
                f"hosts, but the cloud only {cap}",
                "Raise the cloud's max_down_hosts.",
            )


def of_timers(
    policy: Policy, interval: float, hosts: int
) -> Iterator[Finding]:
    """`interval` is the longest that any agent writes at."""
    check, tracker = policy.check, policy.tracker
    rounds = check.delay * check.attempts
    to_judge = max(rounds, tracker.mutex * tracker.loop_time)
    least_down_after: float = _REPORT_INTERVAL
    if len(check.witnesses) == 1:
        least_down_after += tracker.loop_time
    for contradicts, text, remedy in (
        (
            rounds < STILL_INTERVALS * interval,
            f"the check's rounds end after {rounds:g} s, but a record is "
            f"stale only after {STILL_INTERVALS * interval:g} s",
            "Lower [agent] interval, or raise delay or attempts.",
        ),
        (
            not check.hold_unheard,
            "hold_unheard is False, so a live host with a dead agent, a wrong "
            "key or a failed storage is powered off if Nova shows it down",
            "Remove that line.",
        ),
        (
            not check.blind_grace,
            "blind_grace is 0, so a live host that is down in Nova is lost if "
            "it reconnects late after a storage failover",
            "Remove that line.",
        ),
        (
            check.patrol_interval > _SERVICE_DOWN_TIME,
            "patrol_interval is so long that a dead agent may first be "
            "noticed when its host is down",
            f"Set it to {_SERVICE_DOWN_TIME} or less.",
        ),
        (
            tracker.settle_time < to_judge,
            f"settle_time is shorter than the {to_judge:g} s that judging a "
            "host takes, so a hold ends as soon as the count dips",
            "Raise it to several minutes.",
        ),
        (
            0 < tracker.down_after <= least_down_after,
            "down_after is so short that, with Nova's default "
            "report_interval, healthy hosts are suspected between two reports",
            f"Set it above {least_down_after:g}.",
        ),
        (
            tracker.down_after >= _SERVICE_DOWN_TIME,
            "down_after is no shorter than Nova's default service_down_time",
            "Lower it, or set it to 0.",
        ),
        (
            tracker.max_down_hosts > max(hosts / 2, 1) and hosts,
            f"max_down_hosts lets {tracker.max_down_hosts} of {hosts} hosts "
            "be powered off unasked",
            "Set it to the number of hosts that may really die together.",
        ),
    ):
        if contradicts:
            yield warning("timers", text, remedy)
