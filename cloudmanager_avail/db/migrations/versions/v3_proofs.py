"""Add each incident's proof, blocklisted addresses and boot."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    proof = sa.Column(
        "proof", sa.String(64), nullable=False, server_default=""
    )
    op.add_column("incidents", proof)
    op.add_column("incidents", sa.Column("blocklisted", sa.Text))
    op.add_column("incidents", sa.Column("boot_id", sa.String(64)))
    op.execute(
        "UPDATE incidents SET proof = CASE WHEN fence_device IS NULL AND "
        "confirmed_off_by IS NOT NULL THEN 'operator' ELSE 'power' END "
        "WHERE fenced"
    )
