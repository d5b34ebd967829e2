"""Add whether each move was verified, and the drills."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.add_column("moves", sa.Column("verified", sa.String(64)))
    op.create_table(
        "drills",
        sa.Column("host", sa.String(255), primary_key=True),
        sa.Column("running", sa.Boolean, nullable=False),
        sa.Column("stopped_by", sa.String(255)),
        sa.Column("data", sa.Text, nullable=False),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
    )
