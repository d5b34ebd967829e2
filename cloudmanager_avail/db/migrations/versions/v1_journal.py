"""Create the journal."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "1"
down_revision = None

_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_NAME = sa.String(255)
_WORD = sa.String(64)
_TABLE: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}


def upgrade() -> None:
    lease = op.create_table(
        "lease",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("holder", _NAME),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("beat", sa.BigInteger, nullable=False),
        sa.Column("duration", sa.Float, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        **_TABLE,
    )
    op.create_table(
        "incidents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("host", _NAME, nullable=False, index=True),
        sa.Column("state", _WORD, nullable=False),
        sa.Column("cause", _WORD, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("verdict", _WORD, nullable=False),
        sa.Column("reason", _WORD, nullable=False),
        sa.Column("fenced", sa.Boolean, nullable=False),
        sa.Column("forced_down", sa.Boolean, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Column("approved_by", _NAME),
        sa.Column("confirmed_off_by", _NAME),
        sa.Column("opened_at", _TIME, nullable=False),
        sa.Column("closed_at", _TIME, index=True),
        sqlite_autoincrement=True,
        **_TABLE,
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "incident_id",
            sa.Integer,
            sa.ForeignKey("incidents.id"),
            index=True,
        ),
        sa.Column("at", _TIME, nullable=False),
        sa.Column("kind", _WORD, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("actor", _NAME, nullable=False),
        sa.Column("data", sa.Text),
        **_TABLE,
    )
    op.create_table(
        "moves",
        sa.Column(
            "incident_id",
            sa.Integer,
            sa.ForeignKey("incidents.id"),
            primary_key=True,
        ),
        sa.Column("server_id", _WORD, primary_key=True),
        sa.Column("name", _NAME, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("server_group", _WORD),
        sa.Column("outcome", _WORD, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("wanted_state", _WORD),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("after_migration", sa.Integer, nullable=False),
        sa.Column("destination", _NAME),
        **_TABLE,
    )
    op.create_table(
        "marks",
        sa.Column("kind", _WORD, primary_key=True),
        sa.Column("host", _NAME, primary_key=True),
        sa.Column("actor", _NAME, nullable=False),
        **_TABLE,
    )
    op.bulk_insert(
        lease, [{"id": 1, "epoch": 0, "beat": 0, "duration": 0, "revision": 0}]
    )
