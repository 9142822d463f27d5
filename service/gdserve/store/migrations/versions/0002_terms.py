"""Models are made of terms."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("ALTER TABLE jobs RENAME COLUMN turn TO run_number")
