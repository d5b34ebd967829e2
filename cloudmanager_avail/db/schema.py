"""The journal's tables. Each change here needs a migration."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

METADATA = sa.MetaData()
_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_NAME = sa.String(255)
_WORD = sa.String(64)
_LONG = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")


def _required(name: str, kind: Any, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **more)


def _incident_id(**more: Any) -> sa.Column[int]:
    key = sa.ForeignKey("incidents.id")
    return sa.Column("incident_id", sa.Integer, key, **more)


def _jobs(name: str, data: Any) -> sa.Table:
    return sa.Table(
        name,
        METADATA,
        sa.Column("host", _NAME, primary_key=True),
        _required("running", sa.Boolean),
        sa.Column("stopped_by", _NAME),
        _required("data", data),
    )


lease = sa.Table(
    "lease",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("holder", _NAME),
    _required("epoch", sa.BigInteger),
    _required("beat", sa.BigInteger),
    _required("duration", sa.Float),
    _required("revision", sa.BigInteger),
    # The leader's choice, so that it holds for operators' orders too.
    _required("notifying", sa.Boolean, server_default=sa.false()),
    # By the database's clock.
    sa.Column("renewed_at", sa.DateTime),
)
incidents = sa.Table(
    "incidents",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("host", _NAME, index=True),
    _required("state", _WORD),
    _required("cause", _WORD),
    _required("detail", sa.Text),
    _required("verdict", _WORD),
    _required("reason", _WORD),
    _required("fenced", sa.Boolean),
    _required("forced_down", sa.Boolean),
    _required("disabled", sa.Boolean),
    _required("counted", sa.Boolean),
    sa.Column("approved_by", _NAME),
    sa.Column("confirmed_off_by", _NAME),
    _required("opened_at", _TIME),
    sa.Column("closed_at", _TIME, index=True),
    _required("obstacles", _NAME, server_default=""),
    sa.Column("fence_device", _NAME),
    _required("proof", _WORD, server_default=""),
    sa.Column("blocklisted", sa.Text),
    sa.Column("boot_id", _WORD),
    sa.Column("segment", _WORD),
    sa.Column("server_id", _WORD),
    _required("origin", _WORD, server_default=""),
    sa.Column("alive_at", _TIME),
    sa.Column("due_at", _TIME),
    sqlite_autoincrement=True,
)
events = sa.Table(
    "events",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    _incident_id(index=True),
    _required("at", _TIME),
    _required("kind", _WORD),
    _required("text", sa.Text),
    _required("actor", _NAME),
    sa.Column("data", sa.Text),
)
moves = sa.Table(
    "moves",
    METADATA,
    _incident_id(primary_key=True),
    sa.Column("server_id", _WORD, primary_key=True),
    _required("name", _NAME),
    _required("priority", sa.Integer),
    sa.Column("server_group", _WORD),
    _required("outcome", _WORD),
    _required("detail", sa.Text),
    sa.Column("wanted_state", _WORD),
    _required("tries", sa.Integer),
    _required("after_migration", sa.Integer),
    sa.Column("destination", _NAME),
    _required("cause", _WORD, server_default=""),
    sa.Column("after_action", _NAME),
    sa.Column("queued_request", _NAME),
    sa.Column("project_id", _WORD),
    sa.Column("state_before", _WORD),
    sa.Column("verified", _WORD),
)
outages = sa.Table(
    "outages",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("incident_id", sa.Integer, index=True),
    _required("latest_incident", sa.Integer, index=True),
    _required("server_id", _WORD, index=True),
    _required("name", _NAME),
    sa.Column("project_id", _WORD, index=True),
    _required("host", _NAME),
    _required("place", _NAME),
    _required("outcome", _WORD),
    sa.Column("destination", _NAME),
    sa.Column("down_at", _TIME),
    sa.Column("moved_at", _TIME),
    sa.Column("up_at", _TIME, index=True),
    sa.Column("ended_by", _WORD),
    sqlite_autoincrement=True,
)
flags = sa.Table(
    "marks",
    METADATA,
    sa.Column("kind", _WORD, primary_key=True),
    sa.Column("host", _NAME, primary_key=True),
    _required("actor", _NAME),
    sa.Column("reason", _NAME),
    sa.Column("since", sa.DateTime),
    sa.Column("until", sa.DateTime),
)
distrusted_devices = sa.Table(
    "distrusted_devices",
    METADATA,
    sa.Column("host", _NAME, primary_key=True),
    sa.Column("device", _NAME, primary_key=True),
)
leader_settings = sa.Table(
    "leader_settings",
    METADATA,
    sa.Column("name", sa.String(512), primary_key=True),
    _required("value", _LONG),
)
leader_report = sa.Table(
    "leader_report",
    METADATA,
    sa.Column("epoch", sa.BigInteger, primary_key=True, autoincrement=False),
    _required("data", sa.Text),
)
hosts = sa.Table(
    "hosts",
    METADATA,
    sa.Column("host", _NAME, primary_key=True),
    sa.Column("segment", _WORD),
    _required("data", sa.Text),
    _required("position", sa.String(512), server_default="", index=True),
    _required("standing", _WORD, server_default=""),
)
orders = sa.Table(
    "orders",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("name", _WORD),
    _required("arguments", _LONG),
    _required("actor", _NAME),
    _required("given_at", _TIME),
    _required("awaited", sa.Boolean),
    # Of the leader that has taken it.
    sa.Column("epoch", sa.BigInteger),
    sa.Column("answer", _LONG),
    sqlite_autoincrement=True,
)
drills, drains = _jobs("drills", sa.Text), _jobs("drains", _LONG)
restorations = _jobs("restorations", _LONG)
notifications = sa.Table(
    "notifications",
    METADATA,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("message_id", _WORD),
    _required("at", _TIME),
    _required("event_type", _WORD),
    _required("data", _LONG),
    sqlite_autoincrement=True,
)
