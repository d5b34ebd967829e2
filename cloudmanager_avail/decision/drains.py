"""Which servers a drain or a refill moves, and what keeps one where it is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision.eligibility import has_own_disk
from cloudmanager_avail.model import records
from cloudmanager_avail.model.cloud import CANARY, Server
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.records import Drain, Transfer
from cloudmanager_avail.model.shown import LOCAL, Shown

_LIVE = ("active", "paused")


def drain(host: str, before: Drain | None, actor: str, now: datetime) -> Drain:
    """`before` is the one that it repeats, whose servers may also return."""
    rows = before["servers"] if before else []
    sent = [x for x in rows if x["outcome"] in (Outcome.MOVED, Outcome.SENT)]
    return _new("drain", host, sent, actor, now)


def way_back(
    host: str,
    drained: Drain | None,
    moves: Iterable[Move],
    actor: str,
    now: datetime,
) -> Drain:
    """Return the refill that a restored host can be given. It does not run."""
    away = _moved(drained["servers"]) if drained else []
    away += [
        _transfer(each.server_id, each.name, each.destination)
        for each in moves
        if each.destination and each.name != CANARY
    ]
    latest = {each["id"]: each for each in away}
    found = _new("refill", host, list(latest.values()), actor, now)
    found["result"], found["ended_at"] = "unasked", found["began_at"]
    found["detail"] = f"{counted(len(latest), 'server')} could be moved back"
    return found


def refill(before: Drain, actor: str, now: datetime) -> Drain:
    """A server that has come back is free to leave again."""
    host = before["host"]
    servers = [
        each
        if each["host"] == host
        else _transfer(each["id"], each["name"], each["host"])
        for each in before["servers"]
        if each["outcome"] != Outcome.GONE
    ]
    return _new("refill", host, servers, actor, now)


def queued(server: Server) -> Transfer:
    found = _transfer(server.id, server.name, server.host or "")
    found["state"] = server.vm_state
    return found


def obstacle(server: Server) -> str:
    if server.task_state:
        return f"Nova has it {server.task_state}; repeat this afterwards"
    if server.vm_state not in _LIVE:
        return (
            f"it is {server.vm_state}, and only one that runs can be "
            "live-migrated; `openstack server migrate` moves a stopped one"
        )
    return ""


def disk_groups(
    server: Server, shared: HostGroups, shown: Mapping[str, Shown]
) -> HostGroups:
    """A live migration can also copy a local disk, to another local one."""
    source = (server.host or "").lower()
    if source in shared or not has_own_disk(server):
        return shared
    local = HostSet(h for h, each in shown.items() if each.store == LOCAL)
    return HostGroups((local,) if source in local else ())


def as_kept(server: Server) -> Server:
    """Its owner's leave to rebuild it was for a dead host."""
    return replace(server, metadata={})


def summary(job: Drain, failure: str) -> tuple[bool, str]:
    """Return whether it is complete, and the same in words."""
    moved = len(_moved(job["servers"]))
    left = [
        each["name"]
        for each in job["servers"]
        if each["outcome"] not in (Outcome.MOVED, Outcome.GONE)
    ]
    text = f"{counted(moved, 'server')} moved"
    text += f", {len(left)} not" if left else ""
    return not (left or failure), f"{text}; {failure}" if failure else text


def _moved(servers: Sequence[Transfer]) -> list[Transfer]:
    return [each for each in servers if each["outcome"] == Outcome.MOVED]


def _transfer(server_id: str, name: str, host: str) -> Transfer:
    return {
        "id": server_id,
        "name": name,
        "host": host,
        "state": None,
        "outcome": Outcome.QUEUED,
        "detail": "queued",
    }


def _new(
    kind: str, host: str, servers: list[Transfer], actor: str, now: datetime
) -> Drain:
    return records.fill(
        Drain,
        None,
        kind=kind,
        host=host,
        result="running",
        detail="",
        servers=servers,
        actor=actor,
        began_at=now,
        stopped_by=None,
        ended_at=None,
    )
