"""Add what opened each incident, and the drains."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.add_column(
        "incidents",
        sa.Column("origin", sa.String(64), nullable=False, server_default=""),
    )
    long_text = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
    op.create_table(
        "drains",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("running", sa.Boolean, nullable=False),
        sa.Column("stopped_by", sa.String(255)),
        sa.Column("data", long_text, nullable=False),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
    )
