"""The journal as a controller uses it. Each write checks the lease's epoch."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

import sqlalchemy as sa

from cloudmanager_avail.common.text import natural
from cloudmanager_avail.db import outages, published, rows, schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.jobs import DRAINS, DRILLS
from cloudmanager_avail.errors import IncidentClosed, NotLeader
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import Entry, Incident, Lease
from cloudmanager_avail.model.move import Move, Outcome, Verified
from cloudmanager_avail.model.outage import End, Outage
from cloudmanager_avail.model.records import Drain, Drill

T = TypeVar("T")
_LEASE = schema.lease
_RENEWAL = (
    _LEASE.update()
    .where(_LEASE.c.epoch == sa.bindparam("ours"))
    .values(beat=_LEASE.c.beat + 1, renewed_at=sa.func.now())
)
_TAKEOVER = _LEASE.update().where(
    _LEASE.c.epoch == sa.bindparam("seen_epoch"),
    _LEASE.c.beat == sa.bindparam("seen_beat"),
)
_IN_FLIGHT = sa.and_(
    schema.moves.c.outcome == Outcome.SENT,
    schema.moves.c.incident_id.in_(
        sa.select(schema.incidents.c.id).where(rows.IS_OPEN, rows.OF_A_HOST)
    ),
)
_STILL_DOWN = sa.and_(
    schema.moves.c.state_before == "active",
    schema.moves.c.outcome.not_in(
        [Outcome.MOVED, Outcome.GONE, Outcome.SKIPPED]
    )
    | (schema.moves.c.verified == Verified.NO),
)
_UNMOVED = (
    sa.select(
        schema.moves.c.incident_id, sa.func.count(sa.case((_STILL_DOWN, 1)))
    )
    .join(schema.incidents)
    .where(rows.IS_OPEN, rows.OF_A_HOST)
    .group_by(schema.moves.c.incident_id)
)
_PURGE_BATCH = 500
_OLD_INCIDENTS = (
    sa.select(schema.incidents.c.id)
    .where(
        schema.incidents.c.closed_at < sa.bindparam("before"),
        ~schema.incidents.c.forced_down,
        ~schema.incidents.c.disabled,
        schema.incidents.c.blocklisted.is_(None),
        schema.incidents.c.id.not_in(
            sa.select(outages.COLUMN.incident_id).where(outages.LASTS)
        ),
    )
    .limit(_PURGE_BATCH)
)
_DROP_OLD_EVENTS = schema.events.delete().where(
    schema.events.c.incident_id.is_(None),
    schema.events.c.at < sa.bindparam("before"),
)


class JournalStore:
    """Every call blocks, and raises JournalError when it fails."""

    def __init__(
        self, database: Database, name: str, notifying: bool = False
    ) -> None:
        self._database = database
        self._notifying = notifying
        self.name = name

    def lease(self) -> Lease:
        return self._database.run(rows.lease)

    def take(self, seen: Lease, duration: float) -> int | None:
        """Take the lease unless it has changed; return the new epoch."""
        epoch = seen.epoch + 1
        old = {"seen_epoch": seen.epoch, "seen_beat": seen.beat}
        new = {"holder": self.name, "epoch": epoch, "duration": duration}
        new["notifying"] = self._notifying
        taken = self._database.run(
            lambda db: db.execute(_TAKEOVER, old | new).rowcount
        )
        return epoch if taken else None

    def renew(self, epoch: int) -> Lease:
        return self._write(epoch, rows.lease)

    def release(self, epoch: int) -> None:
        update = _LEASE.update().values(holder=None, epoch=epoch + 1)
        self._write(epoch, lambda db: db.execute(update))

    def load(self) -> tuple[list[Incident], HostFlags]:
        """Return the open incidents and the flags."""
        return self._database.run(
            lambda db: (rows.incidents(db, rows.IS_OPEN), rows.flags(db))
        )

    def moves(self, incident_id: int) -> list[Move]:
        return self._database.run(lambda db: rows.moves_of(db, incident_id))

    def moves_in_flight(self) -> list[Move]:
        return self._database.run(lambda db: rows.moves(db, _IN_FLIGHT))

    def unmoved(self) -> dict[int, int]:
        """By open incident with moves, its servers that do not run again."""
        return self._database.run(
            lambda db: {row[0]: row[1] for row in db.execute(_UNMOVED)}
        )

    def count_outages(self) -> dict[str, int]:
        """Return, by host, how many of the servers there are down."""
        return self._database.run(outages.count_by_place)

    def outages_on(self, host: str) -> list[Outage]:
        """Return those that last."""
        where = outages.LASTS, outages.COLUMN.place == host
        return self._database.run(lambda db: outages.select(db, where))

    def begin_outages(
        self,
        epoch: int,
        incident: Incident,
        servers: Sequence[Server],
        since: datetime,
    ) -> None:
        self._write(
            epoch, lambda db: outages.begin(db, incident, servers, since)
        )

    def end_outages(self, epoch: int, ends: Mapping[int, End]) -> None:
        self._write(epoch, lambda db: outages.end(db, ends, rows.utc_now()))

    def append(
        self,
        epoch: int,
        incidents: Mapping[str, Incident],
        entries: Sequence[Entry],
    ) -> dict[str, Incident]:
        """Journal the entries, opening incidents as needed; return those."""

        def work(db: sa.Connection) -> dict[str, Incident]:
            hosts = dict.fromkeys(entry.host for entry in entries)
            known = {h: incidents[h] for h in hosts if h in incidents}
            if new := [host for host in hosts if host not in known]:
                if rows.open_on(db, new):
                    raise IncidentClosed("an operator has just opened one")
                known |= {i.host: i for i in rows.open_incidents(db, new)}
            return rows.apply_all(db, known, entries, self.name)

        return self._write(epoch, work)

    def append_to(
        self, epoch: int, incident: Incident | None, entry: Entry
    ) -> Incident:
        """Journal one entry; with no incident, in a new one."""

        def work(db: sa.Connection) -> Incident:
            before = incident or rows.open_incidents(db, [entry.host])[0]
            return rows.apply(db, before, entry, self.name)

        return self._write(epoch, work)

    def change_flag(
        self, epoch: int, host: str, old: FlagKind | None, new: FlagKind | None
    ) -> HostFlags:
        def work(db: sa.Connection) -> HostFlags:
            actor = (old and rows.flags(db).by(old, host)) or self.name
            if old:
                rows.set_flag(db, old, host, None)
            if new:
                rows.set_flag(db, new, host, actor)
            return rows.flags(db)

        return self._write(epoch, work)

    def clear_requests(
        self, epoch: int, incident_id: int, servers: Sequence[str]
    ) -> None:
        moves = schema.moves
        update = moves.update().where(
            moves.c.incident_id == incident_id, moves.c.server_id.in_(servers)
        )
        self._write(
            epoch, lambda db: db.execute(update.values(queued_request=None))
        )

    def set_flags(
        self, epoch: int, kind: FlagKind, words: Mapping[str, str | None]
    ) -> HostFlags:
        """Give each host that flag with its word, or with None remove it."""
        table, flag = schema.flags, {"kind": kind, "actor": self.name}
        new = [
            flag | {"host": host.lower(), "reason": word}
            for host, word in words.items()
            if word is not None
        ]
        theirs = table.c.host.in_([host.lower() for host in words])
        self._replace(epoch, table, new, table.c.kind == kind, theirs)
        return self._database.run(rows.flags)

    def set_trust(
        self, epoch: int, host: str, device: str, trusted: bool
    ) -> HostFlags:
        table = schema.distrusted_devices
        own = (table.c.host == host.lower()) & (table.c.device == device)
        row = {"host": host.lower(), "device": device}
        self._replace(epoch, table, [] if trusted else [row], own)
        return self._database.run(rows.flags)

    def save_drill(self, epoch: int, drill: Drill) -> None:
        self._write(epoch, lambda db: DRILLS.save(db, drill))

    def save_drain(self, epoch: int, drain: Drain) -> None:
        self._write(epoch, lambda db: DRAINS.save(db, drain))

    def drains(self) -> list[Drain]:
        return self._database.run(DRAINS.running)

    def publish(self, epoch: int, settings: Mapping[str, str]) -> None:
        """Let the command line see what the leader runs with."""
        values = [{"name": n, "value": v} for n, v in settings.items()]
        self._replace(epoch, schema.leader_settings, values)

    def publish_hosts(
        self, epoch: int, hosts: Mapping[str, rows.Row | None]
    ) -> None:
        """Replace the row of each host, or with None remove it."""
        values = [
            {
                "host": host,
                "position": natural(host),
                "segment": row["segment"],
                "standing": row["standing"],
                "data": json.dumps(row),
            }
            for host, row in hosts.items()
            if row
        ]
        theirs = schema.hosts.c.host.in_(hosts)
        self._replace(epoch, schema.hosts, values, theirs)

    def published_hosts(self) -> list[str]:
        return list(published.segments_by_host(self._database))

    def report(self, epoch: int, seen: rows.Row) -> None:
        """Let `status` see what only the leader knows."""
        row = {"epoch": epoch, "data": json.dumps(seen)}
        self._replace(epoch, schema.leader_report, [row])

    def purge(self, epoch: int, days: int) -> bool:
        """Delete some of the old; return whether more is left.

        An incident stays as long as `host restore` has something to undo,
        or one of its servers is down.
        """
        limit = {"before": rows.utc_now() - timedelta(days=days)}
        incidents = schema.incidents

        def work(db: sa.Connection) -> bool:
            if old := db.scalars(_OLD_INCIDENTS, limit).all():
                for table in (schema.events, schema.moves):
                    theirs = table.c.incident_id.in_(old)
                    db.execute(table.delete().where(theirs))
                outages.drop(db, old)
                db.execute(incidents.delete().where(incidents.c.id.in_(old)))
            db.execute(_DROP_OLD_EVENTS, limit)
            return len(old) == _PURGE_BATCH

        return self._write(epoch, work)

    def _replace(
        self,
        epoch: int,
        table: sa.Table,
        values: list[rows.Row],
        *old: sa.ColumnElement[bool],
    ) -> None:
        def work(db: sa.Connection) -> None:
            db.execute(table.delete().where(*old))
            if values:
                rows.insert(db, table.insert(), values)

        self._write(epoch, work)

    def _write(self, epoch: int, work: Callable[[sa.Connection], T]) -> T:
        def guarded(db: sa.Connection) -> T:
            # The row stays locked until the commit: no takeover comes between.
            if not db.execute(_RENEWAL, {"ours": epoch}).rowcount:
                raise NotLeader("another controller has taken the lead")
            return work(db)

        return self._database.run(guarded)
