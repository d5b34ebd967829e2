"""Add causes, queued requests, distrusted devices and leader's settings."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "2"
down_revision = "1"

_NAME = sa.String(255)
_WORD = sa.String(64)
_LONG = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
_EMPTY: dict[str, Any] = {"nullable": False, "server_default": ""}
_TABLE: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}


def upgrade() -> None:
    op.add_column("incidents", sa.Column("obstacles", _NAME, **_EMPTY))
    op.add_column("incidents", sa.Column("fence_device", _NAME))
    op.add_column("moves", sa.Column("cause", _WORD, **_EMPTY))
    op.add_column("moves", sa.Column("after_action", _NAME))
    op.add_column("moves", sa.Column("queued_request", _NAME))
    op.create_table(
        "distrusted_devices",
        sa.Column("host", _NAME, primary_key=True),
        sa.Column("device", _NAME, primary_key=True),
        **_TABLE,
    )
    op.create_table(
        "leader_settings",
        sa.Column("name", sa.String(512), primary_key=True),
        sa.Column("value", _LONG, nullable=False),
        **_TABLE,
    )
