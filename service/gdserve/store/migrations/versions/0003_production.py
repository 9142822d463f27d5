"""Names have a history, joins name their members, and a wide model's document is brief."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_LEFT_OUT = {
    "code": "weights_left_out",
    "message": "A list leaves out the weights, columns and terms of a model of over 1,000 weights. GET it by its id.",
}


def upgrade() -> None:
    op.add_column("datasets", sa.Column("deleted", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("datasets", sa.Column("tallies", sa.LargeBinary()))
    op.create_index("ix_datasets_deleted", "datasets", ["deleted", "id"])
    op.create_table(
        "dataset_members",
        sa.Column("dataset_id", sa.Text(), sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("member_id", sa.Text(), nullable=False, index=True),
    )
    op.add_column("jobs", sa.Column("filename", sa.Text()))
    op.add_column("jobs", sa.Column("promoted", sa.Boolean()))
    op.add_column("jobs", sa.Column("comparison", sa.JSON()))
    op.create_table(
        "name_history",
        sa.Column("name", sa.Text(), sa.ForeignKey("model_names.name", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger(), primary_key=True),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("rolled_back", sa.Boolean(), nullable=False),
    )
    op.execute("INSERT INTO name_history SELECT name, 0, model_id, named_at, FALSE FROM model_names")
    op.add_column("models", sa.Column("details", sa.LargeBinary()))
    _shorten_documents()


def _shorten_documents() -> None:
    models = sa.table("models", sa.column("id"), *(sa.column(name, sa.LargeBinary) for name in ("document", "details")))
    connection = op.get_bind()
    for one in connection.scalars(sa.select(models.c.id).where(sa.func.length(models.c.document) > 4000)).all():
        model = json.loads(connection.execute(sa.select(models.c.document).where(models.c.id == one)).scalar_one())
        outputs = len(model["bias"]) if isinstance(model["bias"], list) else 1
        if outputs * (len(model["weights"]) + sum(len(own.get("pooled", ())) for own in model["columns"])) > 1000:
            brief: dict[str, object] = {"weights": {}, "columns": [], "terms": None}
            details = {name: model.get(name) for name in brief}
            model |= brief | {"notices": [*model["notices"], _LEFT_OUT]}
            new = {"document": json.dumps(model).encode(), "details": json.dumps(details).encode()}
            connection.execute(models.update().where(models.c.id == one).values(new))
