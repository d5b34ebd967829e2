"""The journal as an operator reads it, and changes it by giving orders."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from cloudmanager_avail.db import rows, schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.jobs import DRAINS, DRILLS, RETURNS, J, Jobs
from cloudmanager_avail.decision import drains
from cloudmanager_avail.errors import Error, NotFound
from cloudmanager_avail.model.flags import FlagKind, HostFlags, Note
from cloudmanager_avail.model.incident import (
    ENDED,
    Entry,
    Event,
    Incident,
    Origin,
    State,
)
from cloudmanager_avail.model.move import (
    Move,
    Outcome,
    Verified,
    requests_warning,
)
from cloudmanager_avail.model.records import Drain, Drill, Return, as_led
from cloudmanager_avail.model.service import ListIncidents

T = TypeVar("T")
#: Each incident after an order, and whether that changed it.
Ordered = list[tuple[Incident, bool]]
History = tuple[Incident, list[Event], list[Move]]
_INCIDENTS = schema.incidents
_UNFINISHED = (Outcome.FAILED, Outcome.LEFT, Outcome.SKIPPED)


def _on_host(host: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(_INCIDENTS.c.host) == host.lower()


def _of_host(host: str) -> sa.ColumnElement[bool]:
    """Leave out the incidents of single servers."""
    return _on_host(host) & rows.OF_A_HOST


def _find(db: sa.Connection, name: str) -> Incident:
    """Return the incident of that number, or the host's latest."""
    numbered = name.isascii() and name.isdigit() and len(name) < 10
    where = _INCIDENTS.c.id == int(name) if numbered else _of_host(name)
    for incident in rows.incidents(db, where, limit=1):
        return incident
    raise NotFound(
        f"there is no incident {'' if numbered else 'of host '}{name}; see "
        "`incident list`"
    )


def _is_news(incident: Incident, order: str, given: object) -> bool:
    """Refuse an order that cannot help, unless it is still being obeyed."""
    if order in incident.orders:
        return True
    if given and incident.state not in (*ENDED, State.CLOSED):
        return False
    which = f"incident {incident.id} of {incident.host}"
    if incident.server_id and order != "retry":
        raise Error(f"{which} is of one server; {order} is for a host")
    others = " or ".join(incident.orders)
    raise Error(
        f"{which} is {incident.state}, and {order} cannot help"
        + (f"; it takes {others}" if others else "")
    )


def _requests_of(host: str) -> list[sa.ColumnElement[bool]]:
    its = sa.select(_INCIDENTS.c.id).where(_of_host(host))
    moves = schema.moves
    return [moves.c.incident_id.in_(its), moves.c.queued_request.is_not(None)]


def _requests_warning(db: sa.Connection, host: str) -> str | None:
    return requests_warning(host, rows.moves(db, *_requests_of(host)))


def _refuse_while_requests_wait(db: sa.Connection, host: str) -> None:
    if warning := _requests_warning(db, host):
        raise Error(f"{warning}; then give --requests-cleared")


def _refuse_while_running(
    db: sa.Connection, jobs: Jobs[J], name: str, host: str
) -> None:
    if (found := jobs.latest(db, host)) and not found["ended_at"]:
        raise Error(f"the {name} of {host} must end first")


def _is_same_end(
    old: datetime | None, new: datetime | None, now: datetime
) -> bool:
    """`--until 1h`, given twice within a minute, means the same."""
    return bool(old and new and abs(new - old) <= (new - now) / 60)


class OperatorJournal:
    """Every call blocks. An order for several incidents is all or nothing."""

    def __init__(self, database: Database, actor: str) -> None:
        self.database = database
        self._actor = actor

    def leader_settings(self) -> dict[str, str]:
        """Return what the last controller to lead has published."""
        query = schema.leader_settings.select()
        return self.database.run(
            lambda db: {row.name: row.value for row in db.execute(query)}
        )

    def flags(self, shown: bool = True) -> HostFlags:
        return self.database.run(lambda db: rows.flags(db, shown))

    def incidents(
        self,
        closed_too: bool = False,
        host: str | None = None,
        limit: int | None = None,
    ) -> list[Incident]:
        """The newest first."""
        where = [_on_host(host)] if host else []
        where += [] if closed_too else [rows.IS_OPEN]
        return self.database.run(
            lambda db: rows.incidents(db, *where, limit=limit)
        )

    def search(self, asked: ListIncidents) -> tuple[list[Incident], int]:
        """Return a page of them, and how many there are in all."""
        column = _INCIDENTS.c
        equal = {
            "segment": (asked.segment or "").lower(),
            "state": asked.state,
        }
        where = [column[name] == x for name, x in equal.items() if x]
        where += [_on_host(asked.host)] if asked.host else []
        if not (asked.closed or asked.state == State.CLOSED):
            where.append(rows.IS_OPEN)
        if text := asked.search:
            numbered = sa.cast(column.id, sa.String) == text
            where.append(rows.has(column.host, text) | numbered)
        later = [column.id < asked.marker] if asked.marker else []
        page: Any = {"limit": asked.limit, "offset": asked.offset}
        return self.database.run(
            lambda db: (
                rows.incidents(db, *where, *later, **page),
                rows.count(db, _INCIDENTS, where),
            )
        )

    def unsettled(self, host: str) -> list[Incident]:
        """Return the host's own that are open, or have something to undo."""
        column = _INCIDENTS.c
        changed = column.forced_down | column.disabled
        unsettled = rows.IS_OPEN | changed | column.blocklisted.is_not(None)
        where = column.host == host, rows.OF_A_HOST, unsettled
        return self.database.run(lambda db: rows.incidents(db, *where))

    def find(self, name: str) -> Incident:
        return self.database.run(lambda db: _find(db, name))

    def history(self, name: str) -> History:
        def work(db: sa.Connection) -> History:
            number = (incident := _find(db, name)).id
            return incident, rows.events(db, number), rows.moves_of(db, number)

        return self.database.run(work)

    def requests_warning(self, host: str) -> str | None:
        return self.database.run(lambda db: _requests_warning(db, host))

    def approve(self, names: Sequence[str]) -> Ordered:
        text = "approved its recovery"
        return self._sign(names, "approve", "approved_by", text)

    def confirm_off(self, names: Sequence[str]) -> Ordered:
        text = "vouched that it is powered off"
        return self._sign(names, "confirm-off", "confirmed_off_by", text)

    def _sign(
        self, names: Sequence[str], name: str, field: str, text: str
    ) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            if not _is_news(incident, name, getattr(incident, field)):
                return incident
            changes = {field: self._actor}
            # Or an approval would bring back an order that was withdrawn.
            if incident.origin == Origin.ORDERED and not incident.is_ordered:
                changes["origin"] = ""
            return self._note(db, incident, text, **changes)

        return self._for_each(names, order)

    def recover(self, hosts: Sequence[str]) -> Ordered:
        """Give each host in Nova's spelling."""

        def order(db: sa.Connection, host: str) -> tuple[Incident, bool]:
            found = rows.incidents(db, _of_host(host), rows.IS_OPEN)
            if found and found[0].state is State.HALTED:
                raise Error(
                    f"the recovery of {host} is halted: see `incident show "
                    f"{found[0].id}`, and then `incident retry` it"
                )
            if found and (found[0].is_ordered or found[0].fenced):
                return found[0], False
            text = "ordered its recovery"
            changes = {"origin": Origin.ORDERED, "approved_by": self._actor}
            if not found:
                found = rows.open_incidents(db, [host])
                changes["detail"] = f"{self._actor} {text}"
                opening = Entry(host, "down", changes["detail"], changes)
                return rows.apply(db, found[0], opening, self._actor), True
            return self._note(db, found[0], text, **changes), True

        return self._order(
            lambda db: [order(db, host) for host in dict.fromkeys(hosts)]
        )

    def retry(self, names: Sequence[str]) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            # The same order, a moment ago, may have led there.
            begun = incident.state in (State.FENCING, State.EVACUATING)
            given = begun or incident.is_to_be_retried
            if not _is_news(incident, "retry", given):
                return incident
            moves = schema.moves.c
            again = schema.moves.update().where(
                moves.incident_id == incident.id,
                moves.outcome.in_(_UNFINISHED),
            )
            anew = {"tries": 0, "detail": "", "cause": ""}
            db.execute(again.values(outcome=Outcome.QUEUED, **anew))
            idle = schema.moves.update().where(
                moves.incident_id == incident.id, moves.verified == Verified.NO
            )
            db.execute(idle.values(verified=Verified.PENDING, cause=""))
            return self._note(
                db,
                incident,
                "asked for another try",
                state=State.WAITING,
                cause="retry",
                detail="waiting for the controller to try again",
            )

        return self._for_each(names, order)

    def close(self, names: Sequence[str]) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            if incident.state is State.CLOSED:
                return incident
            # Or the same down would open a new incident at once.
            if not incident.server_id:
                kind = FlagKind.DOWN_EXPLAINED
                if incident.origin == Origin.OFF:
                    # Nova may have yet to show it down.
                    kind = FlagKind.DOWN_EXPECTED
                rows.set_flag(db, kind, incident.host, self._actor)
            return self._close(db, incident, "closed it")

        return self._for_each(names, order)

    def set_flag(self, kind: FlagKind, host: str, wanted: bool) -> bool:
        """Set or remove a flag; return whether that changed anything."""

        def work(db: sa.Connection) -> bool:
            withdrawn = wanted and self._withdraw_approvals(db, kind, host)
            if bool(rows.flags(db).by(kind, host)) == wanted:
                return withdrawn
            rows.set_flag(db, kind, host, self._actor if wanted else None)
            text = f"{'set' if wanted else 'ended'} {kind} {host}".strip()
            self._note_on_host(db, host, text)
            return True

        return self._order(work)

    def begin_maintenance(
        self, host: str, reason: str | None, until: datetime | None
    ) -> bool:
        """With no reason, the old one stays. Return whether it changed."""

        def work(db: sa.Connection) -> bool:
            old = rows.flags(db).notes.get(host.lower())
            now, kind = rows.utc_now(), FlagKind.MAINTENANCE
            known = old or Note(since=now.replace(microsecond=0))
            same_end = _is_same_end(known.until, until, now)
            new = Note(
                reason or known.reason,
                known.since,
                known.until if same_end else until,
            )
            if new != old:
                rows.set_flag(db, kind, host, self._actor, new)
                why = f": {new.reason}" if new.reason else ""
                self._note_on_host(db, host, f"set maintenance {host}{why}")
            return self._withdraw_approvals(db, kind, host) or new != old

        return self._order(work)

    def announce_power(self, host: str, on: bool) -> None:
        """Journal a power operation, unless it would endanger a recovery."""

        def work(db: sa.Connection) -> None:
            found = rows.incidents(db, _of_host(host), rows.IS_OPEN)
            if on and found:
                refuse_during_recovery(found[0])
            if on:
                _refuse_while_requests_wait(db, host)
            # An open incident's down came first, so this does not explain it.
            if not found and not rows.flags(db).explain_down(host):
                kind = FlagKind.BOOTING if on else FlagKind.DOWN_EXPECTED
                rows.set_flag(db, kind, host, self._actor)
            if on and found and found[0].fenced:
                rows.set_flag(db, FlagKind.IN_REPAIR, host, self._actor)
            text = f"powered {host} {'on' if on else 'off'}"
            self._note_on_host(db, host, text)

        self._order(work)

    def require_no_requests(self, host: str, cleared: bool) -> None:
        if cleared:
            self.clear_requests(host)
        self.database.run(lambda db: _refuse_while_requests_wait(db, host))

    def clear_requests(self, host: str) -> None:
        """Take the operator's word that the host's queue has been purged."""

        def work(db: sa.Connection) -> None:
            update = schema.moves.update().where(*_requests_of(host))
            if db.execute(update.values(queued_request=None)).rowcount:
                text = f"vouched that no request waits for {host} any more"
                self._note_on_host(db, host, text)

        self._order(work)

    def note_restoring(self, host: str) -> None:
        text = f"began to return {host} to service"
        self._order(lambda db: self._note_on_host(db, host, text))

    def note_unblocked(self, host: str, why: str) -> None:
        def work(db: sa.Connection) -> None:
            update = _INCIDENTS.update().where(_of_host(host))
            db.execute(update, {"blocklisted": None})
            text = f"took {host} off Ceph's blocklist: {why}"
            self._note_on_host(db, host, text)

        self._order(work)

    def note_restored(self, host: str) -> None:
        def work(db: sa.Connection) -> None:
            for incident in rows.incidents(db, _of_host(host), rows.IS_OPEN):
                self._close(db, incident, "returned it to service")
            undone = {"forced_down": False, "disabled": False}
            db.execute(_INCIDENTS.update().where(_of_host(host)), undone)

        self._order(work)

    def begin_drill(self, drill: Drill) -> bool:
        """Return False if the host's drill runs already."""

        def work(db: sa.Connection) -> bool:
            for other in DRILLS.running(db):
                # With two at once, nobody could tell whose host fell silent.
                if other["host"].lower() != drill["host"].lower():
                    raise Error(f"the drill of {other['host']} must end first")
                return False
            _refuse_while_running(db, DRAINS, "drain", drill["host"])
            DRILLS.put(db, drill)
            return True

        return self._order(work)

    def begin_drain(self, host: str) -> bool:
        """Return False if the host's drain runs already."""

        def work(db: sa.Connection) -> bool:
            old, now = DRAINS.latest(db, host), rows.utc_now()
            drained = old if old and old["kind"] == "drain" else None
            if drained and not drained["ended_at"]:
                return False
            _refuse_while_running(db, DRAINS, "refill", host)
            _refuse_while_running(db, DRILLS, "drill", host)
            for each in rows.incidents(db, _of_host(host), rows.IS_OPEN):
                raise Error(
                    f"{host} is not well enough for a live migration: see "
                    f"`incident show {each.id}`"
                )
            if host.lower() not in rows.flags(db).notes:
                note = Note("drained", now.replace(microsecond=0))
                rows.set_flag(
                    db, FlagKind.MAINTENANCE, host, self._actor, note
                )
                drained = None
            DRAINS.put(db, drains.drain(host, drained, self._actor, now))
            self._note_on_host(db, host, f"ordered a drain of {host}")
            return True

        return self._order(work)

    def begin_return(self, job: Return) -> Return | None:
        """Return the host's restoration instead, if one runs already."""

        def work(db: sa.Connection) -> Return | None:
            old = RETURNS.latest(db, job["host"])
            if old and not as_led(old, job["epoch"])["ended_at"]:
                return old
            RETURNS.put(db, job)
            return None

        return self._order(work)

    def save_return(self, job: Return) -> None:
        """A successor may have begun it anew."""

        def work(db: sa.Connection) -> None:
            latest = RETURNS.latest(db, job["host"])
            if latest and latest["epoch"] == job["epoch"]:
                RETURNS.save(db, job)

        self._order(work)

    def note_way_back(
        self, host: str, drained: Drain | None, moves: Sequence[Move]
    ) -> None:
        """It is in service again. Remember which servers have left it."""

        def work(db: sa.Connection) -> None:
            # Or its next death would pass for this boot.
            for kind in (FlagKind.BOOTING, FlagKind.DOWN_EXPECTED):
                rows.set_flag(db, kind, host, None)
            if drained:
                rows.set_flag(db, FlagKind.MAINTENANCE, host, None)
                self._note_on_host(db, host, f"ended the drain of {host}")
            by = self._actor, rows.utc_now()
            DRAINS.put(db, drains.way_back(host, drained, moves, *by))

        self._order(work)

    def begin_refill(self, host: str) -> bool:
        """Return whether one runs now."""

        def work(db: sa.Connection) -> bool:
            if (old := DRAINS.latest(db, host)) and old["ended_at"]:
                DRAINS.put(db, drains.refill(old, self._actor, rows.utc_now()))
                self._note_on_host(db, host, f"ordered a refill of {host}")
            return old is not None

        return self._order(work)

    def note_started(self, host: str, incident_id: int, move: Move) -> None:
        text = f"{self._actor} started it again on {host}"
        move = replace(move, outcome=Outcome.MOVED, cause="", detail=text)

        def work(db: sa.Connection) -> None:
            rows.save_move(db, _find(db, str(incident_id)), move)
            entry = Entry.of_move(host, move, logging.INFO)
            rows.add_event(db, incident_id, entry, self._actor)

        self._order(work)

    def stop(self, jobs: Jobs[J], host: str) -> bool:
        return self._order(lambda db: jobs.stop(db, host, self._actor))

    def _withdraw_approvals(
        self, db: sa.Connection, kind: FlagKind, name: str
    ) -> bool:
        """Between an approval and a pause or a maintenance, the later wins."""
        scope = {
            FlagKind.PAUSE: sa.true(),
            FlagKind.SEGMENT_PAUSE: _INCIDENTS.c.segment == name.lower(),
            FlagKind.MAINTENANCE: _of_host(name),
        }.get(kind, sa.false())
        given = _INCIDENTS.c.approved_by.is_not(None)
        approved = rows.incidents(db, scope, given, rows.IS_OPEN)
        for incident in approved:
            text = f"withdrew its approval, by setting {kind}"
            self._note(db, incident, text, approved_by=None)
        return bool(approved)

    def _close(self, db: sa.Connection, old: Incident, text: str) -> Incident:
        why = {"cause": "operator", "detail": f"{self._actor} {text}"}
        return self._note(db, old, text, state=State.CLOSED, **why)

    def _note(
        self, db: sa.Connection, old: Incident, text: str, **changes: object
    ) -> Incident:
        entry = Entry(old.host, "order", f"{self._actor} {text}", changes)
        return rows.apply(db, old, entry, self._actor)

    def _note_on_host(self, db: sa.Connection, host: str, text: str) -> None:
        found = rows.incidents(db, _of_host(host), rows.IS_OPEN)
        entry = Entry(host, "order", f"{self._actor} {text}")
        rows.add_event(db, found[0].id if found else None, entry, self._actor)

    def _for_each(
        self,
        names: Sequence[str],
        order: Callable[[sa.Connection, Incident], Incident],
    ) -> Ordered:
        def work(db: sa.Connection) -> Ordered:
            found = {each.id: each for each in (_find(db, n) for n in names)}
            return [
                (after := order(db, before), after is not before)
                for before in found.values()
            ]

        return self._order(work)

    def _order(self, work: Callable[[sa.Connection], T]) -> T:
        # Tells the leader to read again, and waits for a write of its own.
        lease = schema.lease
        bump = lease.update().values(revision=lease.c.revision + 1)

        def announced(db: sa.Connection) -> T:
            db.execute(bump)
            return work(db)

        return self.database.run(announced)


def refuse_during_recovery(incident: Incident) -> None:
    if incident.must_stay_off:
        raise Error(
            f"{incident.host} must stay off until the moves of incident "
            f"{incident.id} have ended; `incident close` gives them up"
        )
