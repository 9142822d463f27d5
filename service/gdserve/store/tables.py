"""The records. A change here needs a migration. Times are seconds since 1970."""

import sqlalchemy as sa

from gdserve.store.compression import Compressed

metadata = sa.MetaData()
Json = sa.JSON(none_as_null=True)


def _owner(name: str, table: str, *, key: bool = True) -> sa.Column[str]:
    """A record that goes when its owner does."""
    owner = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, sa.Text, owner, primary_key=key, nullable=not key, index=not key)


datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("document", sa.LargeBinary, nullable=False),  # the API's JSON
    sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()),  # but a join or a summary needs it
    sa.Column("tallies", Compressed),  # of a join's columns
    sa.Index("ix_datasets_deleted", "deleted", "id"),
)

# A dataset is the rows of its blobs in order, or those of its members.
dataset_parts = sa.Table(
    "dataset_parts",
    metadata,
    _owner("dataset_id", "datasets"),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("blob", sa.Text, nullable=False, index=True),
)

dataset_members = sa.Table(
    "dataset_members",
    metadata,
    _owner("dataset_id", "datasets"),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("member_id", sa.Text, nullable=False, index=True),
)

# Blobs to delete when due, unless a dataset holds them by then. One is listed here before it is written.
loose_blobs = sa.Table(
    "loose_blobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("blob", sa.Text, nullable=False, index=True),
    sa.Column("due", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("dataset_id", sa.Text, nullable=False),
    sa.Column("validation_dataset_id", sa.Text),
    sa.Column("model_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("small", sa.Boolean, nullable=False),  # it goes ahead of long jobs
    sa.Column("memory", sa.BigInteger, nullable=False),  # estimated bytes
    sa.Column("run_number", sa.Integer, nullable=False),  # how often it has been queued before
    sa.Column("fence", sa.Integer, nullable=False),  # only the run that raised it last may write
    sa.Column("fruitless_runs", sa.Integer, nullable=False),  # since the last checkpoint
    sa.Column("first_epoch", sa.BigInteger, nullable=False),
    sa.Column("stop_reason", sa.Text),
    sa.Column("request", Json, nullable=False),
    sa.Column("hyperparameters", Json, nullable=False),
    sa.Column("progress", Json, nullable=False),
    sa.Column("notices", Json, nullable=False),
    sa.Column("error", Json),
    sa.Column("trials", Json),
    sa.Column("filename", sa.Text),
    sa.Column("promoted", sa.Boolean),
    sa.Column("comparison", Json),
    sa.Index("ix_jobs_status", "status", "id"),
)

# The large values of a job, apart from the record that changes many times a second.
runs = sa.Table(
    "runs",
    metadata,
    _owner("job_id", "jobs"),
    sa.Column("encoding", Compressed),
    sa.Column("parent", Compressed),  # the state that a warm start goes on from
    sa.Column("checkpoint", Compressed),
)

epochs = sa.Table(
    "epochs",
    metadata,
    _owner("job_id", "jobs"),
    sa.Column("last", sa.BigInteger, primary_key=True),
    sa.Column("metrics", sa.LargeBinary, nullable=False),  # JSON: a list for each metric, up to epoch `last`
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    _owner("job_id", "jobs"),
    sa.Column("epoch", sa.BigInteger, primary_key=True),
    sa.Column("weights", sa.LargeBinary, nullable=False),  # a model's table, as little-endian float64
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("dataset_id", sa.Text, nullable=False, index=True),
    sa.Column("document", sa.LargeBinary, nullable=False),  # the API's JSON, as a list has it
    sa.Column("details", Compressed),  # what a list leaves out, unless it follows from the next two
    sa.Column("encoding", Compressed, nullable=False),
    sa.Column("state", Compressed, nullable=False),
    sa.Column("summary", Compressed),  # made on first request, or before the dataset goes; empty if that failed
)

model_names = sa.Table(
    "model_names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("model_id", sa.Text, sa.ForeignKey("models.id"), nullable=False, index=True),
    sa.Column("named_at", sa.Double, nullable=False),
)

name_history = sa.Table(
    "name_history",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("model_names.name", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("model_id", sa.Text, nullable=False),
    sa.Column("since", sa.Double, nullable=False),
    sa.Column("rolled_back", sa.Boolean, nullable=False),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    _owner("dataset_id", "datasets", key=False),
    _owner("job_id", "jobs", key=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False),  # by the database's clock
)
