"""Add the notifications that wait to be sent, and the leader's report."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "5"
down_revision = "4"

_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_LONG = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
_TABLE: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}


def upgrade() -> None:
    op.add_column(
        "lease",
        sa.Column(
            "notifying", sa.Boolean, nullable=False, server_default=sa.false()
        ),
    )
    op.create_table(
        "leader_report",
        sa.Column(
            "epoch", sa.BigInteger, primary_key=True, autoincrement=False
        ),
        sa.Column("data", sa.Text, nullable=False),
        **_TABLE,
    )
    op.create_table(
        "notifications",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("message_id", sa.String(64), nullable=False),
        sa.Column("at", _TIME, nullable=False),
        sa.Column("event_type", sa.String(64), nullable=False),
        sa.Column("data", _LONG, nullable=False),
        sqlite_autoincrement=True,
        **_TABLE,
    )
