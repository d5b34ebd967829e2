"""The journal as an operator changes it, by giving orders."""

import dataclasses
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from cloudmanager_avail.db import rows, schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.reader import JournalReader, find, of_host
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind, Note
from cloudmanager_avail.model.incident import (
    ORDER_STATES,
    Entry,
    Incident,
    State,
)
from cloudmanager_avail.model.move import Outcome, requests_warning

T = TypeVar("T")
#: Each incident after an order, and whether that changed it.
Ordered = list[tuple[Incident, bool]]
_INCIDENTS = schema.incidents
_UNFINISHED = (Outcome.FAILED, Outcome.LEFT, Outcome.SKIPPED)


def _require(incident: Incident, order: str) -> None:
    if incident.state not in (states := ORDER_STATES[order]):
        raise Error(
            f"incident {incident.id} of {incident.host} is {incident.state}; "
            f"{order} is for one that is {' or '.join(states)}"
        )


def _require_a_host(incident: Incident, order: str) -> None:
    if incident.server_id:
        raise Error(
            f"incident {incident.id} is of one server; {order} is for a host"
        )


def _requests_of(host: str) -> list[sa.ColumnElement[bool]]:
    its = sa.select(_INCIDENTS.c.id).where(of_host(host))
    moves = schema.moves
    return [moves.c.incident_id.in_(its), moves.c.queued_request.is_not(None)]


def _refuse_while_requests_wait(db: sa.Connection, host: str) -> None:
    if warning := requests_warning(host, rows.moves(db, *_requests_of(host))):
        raise Error(f"{warning}; then give --requests-cleared")


class OperatorJournal(JournalReader):
    """Every call blocks. An order for several incidents is all or nothing."""

    def __init__(self, database: Database, actor: str) -> None:
        super().__init__(database)
        self._actor = actor

    def approve(self, names: Sequence[str]) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            _require_a_host(incident, "approve")
            if incident.approved_by:
                return incident
            if not incident.is_undecided:
                _require(incident, "approve")
            text = "approved its recovery"
            return self._note(db, incident, text, approved_by=self._actor)

        return self._for_each(names, order)

    def confirm_off(self, names: Sequence[str]) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            _require_a_host(incident, "confirm-off")
            if incident.confirmed_off_by:
                return incident
            _require(incident, "confirm-off")
            text = "vouched that it is powered off"
            return self._note(db, incident, text, confirmed_off_by=self._actor)

        return self._for_each(names, order)

    def retry(self, names: Sequence[str]) -> Ordered:
        def order(db: sa.Connection, incident: Incident) -> Incident:
            # The same order, a moment ago, may have led there.
            begun = incident.state in (State.FENCING, State.EVACUATING)
            if begun or incident.is_to_be_retried:
                return incident
            _require(incident, "retry")
            its = schema.moves.c.incident_id == incident.id
            for move in rows.moves(db, its):
                if move.outcome in _UNFINISHED:
                    again = dataclasses.replace(
                        move,
                        outcome=Outcome.QUEUED,
                        tries=0,
                        detail="",
                        cause="",
                    )
                    rows.save_move(db, incident.id, again)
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
                rows.set_flag(db, kind, incident.host, self._actor)
            return self._close(db, incident, "closed it")

        return self._for_each(names, order)

    def set_flag(self, kind: FlagKind, host: str, wanted: bool) -> bool:
        """Set or remove a flag; return whether that changed anything."""

        def work(db: sa.Connection) -> bool:
            if bool(rows.flags(db).by(kind, host)) == wanted:
                return False
            rows.set_flag(db, kind, host, self._actor if wanted else None)
            text = f"{'set' if wanted else 'ended'} {kind} {host}".strip()
            self._note_on_host(db, host, text)
            return True

        return self._order(work)

    def begin_maintenance(
        self, host: str, reason: str | None, until: datetime | None
    ) -> bool:
        """What is None stays as it was. Return whether anything changed."""

        def work(db: sa.Connection) -> bool:
            old = rows.flags(db).notes.get(host.lower())
            known = old or Note(since=rows.utc_now().replace(microsecond=0))
            new = Note(
                reason or known.reason, known.since, until or known.until
            )
            if new != old:
                rows.set_flag(db, FlagKind.MAINTENANCE, host, self._actor, new)
                why = f": {new.reason}" if new.reason else ""
                self._note_on_host(db, host, f"set maintenance {host}{why}")
            return new != old

        return self._order(work)

    def announce_power(self, host: str, on: bool) -> None:
        """Journal a power operation, unless it would endanger a recovery."""

        def work(db: sa.Connection) -> None:
            found = rows.incidents(db, of_host(host), rows.IS_OPEN)
            if on and found:
                refuse_during_recovery(found[0])
            if on:
                _refuse_while_requests_wait(db, host)
            # An open incident's down came first, so this does not explain it.
            if not found and not rows.flags(db).explain_down(host):
                kind = FlagKind.BOOTING if on else FlagKind.DOWN_EXPECTED
                rows.set_flag(db, kind, host, self._actor)
            text = f"powered {host} {'on' if on else 'off'}"
            self._note_on_host(db, host, text)

        self._order(work)

    def require_no_requests(self, host: str, cleared: bool) -> None:
        if cleared:
            self.clear_requests(host)
        self._database.run(lambda db: _refuse_while_requests_wait(db, host))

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
            update = _INCIDENTS.update().where(of_host(host))
            db.execute(update, {"blocklisted": None})
            text = f"took {host} off Ceph's blocklist: {why}"
            self._note_on_host(db, host, text)

        self._order(work)

    def note_restored(self, host: str) -> None:
        def work(db: sa.Connection) -> None:
            for incident in rows.incidents(db, of_host(host), rows.IS_OPEN):
                self._close(db, incident, "returned it to service")
            undone = {"forced_down": False, "disabled": False}
            db.execute(_INCIDENTS.update().where(of_host(host)), undone)

        self._order(work)

    def _close(
        self, db: sa.Connection, incident: Incident, text: str
    ) -> Incident:
        return self._note(
            db,
            incident,
            text,
            state=State.CLOSED,
            cause="operator",
            detail=f"{self._actor} {text}",
        )

    def _note(
        self,
        db: sa.Connection,
        incident: Incident,
        text: str,
        **changes: object,
    ) -> Incident:
        entry = Entry(incident.host, "order", f"{self._actor} {text}", changes)
        return rows.apply(db, incident, entry, self._actor)

    def _note_on_host(self, db: sa.Connection, host: str, text: str) -> None:
        found = rows.incidents(db, of_host(host), rows.IS_OPEN)
        entry = Entry(host, "order", f"{self._actor} {text}")
        rows.add_event(db, found[0].id if found else None, entry, self._actor)

    def _for_each(
        self,
        names: Sequence[str],
        order: Callable[[sa.Connection, Incident], Incident],
    ) -> Ordered:
        def work(db: sa.Connection) -> Ordered:
            found = {each.id: each for each in (find(db, n) for n in names)}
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

        return self._database.run(announced)


def refuse_during_recovery(incident: Incident) -> None:
    if incident.moving or incident.state is State.FENCING:
        raise Error(
            f"{incident.host} must stay off until the moves of incident "
            f"{incident.id} have ended; `incident close` gives them up"
        )
