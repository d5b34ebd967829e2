"""Add the hosts' conditions, orders for the leader, and the lease's time."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "6"
down_revision = "5"

_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_LONG = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
_TABLE: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}


def upgrade() -> None:
    op.add_column("lease", sa.Column("renewed_at", sa.DateTime))
    op.create_table(
        "hosts",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("segment", sa.String(64)),
        sa.Column("data", sa.Text, nullable=False),
        **_TABLE,
    )
    op.create_table(
        "orders",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("arguments", _LONG, nullable=False),
        sa.Column("actor", sa.String(255), nullable=False),
        sa.Column("given_at", _TIME, nullable=False),
        sa.Column("awaited", sa.Boolean, nullable=False),
        sa.Column("epoch", sa.BigInteger),
        sa.Column("answer", _LONG),
        sqlite_autoincrement=True,
        **_TABLE,
    )
