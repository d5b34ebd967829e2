"""Add segments, crashed servers, projects, and the notes of a maintenance."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    for table, name, kind in (
        ("incidents", "segment", sa.String(64)),
        ("incidents", "server_id", sa.String(64)),
        ("moves", "project_id", sa.String(64)),
        ("moves", "state_before", sa.String(64)),
        ("marks", "reason", sa.String(255)),
        ("marks", "since", sa.DateTime()),
        ("marks", "until", sa.DateTime()),
    ):
        op.add_column(table, sa.Column(name, kind))
