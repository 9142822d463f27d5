"""The metrics and weights of a job's epochs: written in batches, read in pages."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from gdcore.kernels.types import Floats
from gdcore.model import LinearModel
from gdcore.objective.metrics import Metrics
from gdcore.selection.selection import ModelSelection
from gdcore.solvers.snapshots import Snapshots
from gdcore.solvers.state import EpochResult
from gdcore.terms.encoder import Encoder
from gdserve import telemetry
from gdserve.datasets.encoding import Encoding
from gdserve.models.documents import bias_of, long_weights
from gdserve.store import records
from gdserve.store.database import Database
from gdserve.store.tables import epochs, jobs, runs, snapshots

BATCH_EPOCHS = 1000
CURVE_BATCHES = 200


class Recorder:
    """A resumed job runs some epochs again, to the same bits. Those that are stored already are passed over."""

    def __init__(self, job_id: str, selection: ModelSelection, epochs_stored: int) -> None:
        self._job_id, self._selection = job_id, selection
        self._stored_until = selection.first_epoch + epochs_stored
        self._snapshots = Snapshots(selection.first_epoch)
        self.pending: list[tuple[int, Metrics]] = []

    def add(self, epoch: EpochResult) -> None:
        if epoch.epoch >= self._stored_until:
            self.pending.append((epoch.epoch, epoch.metrics))
            self._snapshots.add(epoch.epoch, epoch.weights)

    def write(self, connection: sa.Connection) -> None:
        if not self.pending:
            return
        batches = (self.pending[start : start + BATCH_EPOCHS] for start in range(0, len(self.pending), BATCH_EPOCHS))
        rows = [{"job_id": self._job_id, "last": batch[-1][0], "metrics": _by_metric(batch)} for batch in batches]
        connection.execute(epochs.insert(), rows)
        self._write_snapshots(connection)
        telemetry.EPOCHS.inc(len(self.pending))
        self.pending = []

    def _write_snapshots(self, connection: sa.Connection) -> None:
        selection, own = self._selection, snapshots.c.job_id == self._job_id
        if self.pending[0][0] > selection.first_epoch:
            off_stride = (snapshots.c.epoch - selection.first_epoch) % self._snapshots.stride != 0
            connection.execute(snapshots.delete().where(own, off_stride))
        tables = {
            epoch: LinearModel.of(selection.encoder, selection.training.state, weights).table
            for epoch, weights in self._snapshots.take().items()
        }
        rows = [
            {"job_id": self._job_id, "epoch": epoch, "weights": table.astype("<f8").tobytes()}
            for epoch, table in tables.items()
        ]
        connection.execute(snapshots.insert(), rows)


def _by_metric(batch: list[tuple[int, Metrics]]) -> bytes:
    return orjson.dumps({name: [metrics[name] for _, metrics in batch] for name in batch[0][1]})


@dataclass(frozen=True)
class WeightsByEpoch:
    """The weights of some epochs, as the tables of models."""

    encoding: Encoding
    tables: dict[int, Floats]


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, job_id: str, after: int, limit: int, with_weights: bool = False
    ) -> tuple[list[dict[str, Any]], bool]:
        """The items after epoch `after`, oldest first, and whether there are more."""
        with self._database.read() as connection:
            first, end = _span(connection, job_id)
            start = max(first, after + 1)
            stop = min(end, start + limit)
            wanted = epochs.c.job_id == job_id, epochs.c.last >= start, epochs.c.last < stop + BATCH_EPOCHS
            rows = (
                connection.execute(epochs.select().where(*wanted).order_by(epochs.c.last)).all() if start < stop else []
            )
        items = [item for row in rows for item in _items(row.last, orjson.loads(row.metrics), start, stop)]
        if with_weights and items:
            path = self.path(job_id, start, stop)
            for epoch, table in path.tables.items():
                encoder = _naming(path.encoding.encoder, table)
                items[epoch - start] |= {"weights": long_weights(encoder, table), "bias": bias_of(encoder, table)}
        return items, stop < end

    def sample(
        self, job_id: str, after: int, limit: int, with_weights: bool = False
    ) -> tuple[list[dict[str, Any]], bool]:
        """The same for the epochs that kept their weights."""
        kept = sa.select(snapshots.c.epoch).where(snapshots.c.job_id == job_id).order_by(snapshots.c.epoch)
        with self._database.read() as connection:
            end = _span(connection, job_id)[1]
            chosen = [epoch for epoch in connection.scalars(kept) if after < epoch < end]
        items = [item for epoch in chosen[:limit] for item in self.page(job_id, epoch - 1, 1, with_weights)[0]]
        return items, len(chosen) > limit

    def curves(self, job_id: str, most: int) -> dict[str, Floats]:
        """`epoch` and each metric, over the whole run, thinned to about `most` points."""
        own, parts = epochs.c.job_id == job_id, []
        with self._database.read() as connection:
            first, end = _span(connection, job_id)
            lasts = connection.scalars(sa.select(epochs.c.last).where(own).order_by(epochs.c.last)).all()
            chosen = [*lasts[:: len(lasts) // CURVE_BATCHES + 1], *lasts[-1:]]  # a very long run is not read whole
            rows = connection.execute(
                epochs.select().where(own, epochs.c.last.in_(chosen)).order_by(epochs.c.last)
            ).all()
        step = max(1, (end - first) * len(rows) // (most * max(1, len(lasts))))
        for row in rows:
            part = {name: np.array(values, float) for name, values in orjson.loads(row.metrics).items()}
            numbers = row.last - np.arange(len(part["loss"]))[::-1]
            kept = ((numbers - first) % step == 0) & (numbers < end) | (numbers == end - 1)
            parts.append({name: values[kept] for name, values in (part | {"epoch": numbers}).items()})
        return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}

    def path(self, job_id: str, start: int = 0, stop: int = 2**62) -> WeightsByEpoch:
        wanted = snapshots.c.job_id == job_id, snapshots.c.epoch >= start, snapshots.c.epoch < stop
        with self._database.read() as connection:
            stored = connection.scalar(sa.select(runs.c.encoding).where(runs.c.job_id == job_id))
            rows = connection.execute(snapshots.select().where(*wanted).order_by(snapshots.c.epoch)).all()
        if stored is None:
            raise records.not_found("job", job_id)
        encoding = Encoding.model_validate_json(stored)
        width = encoding.encoder.layout.width
        return WeightsByEpoch(
            encoding, {row.epoch: np.frombuffer(row.weights, "<f8").reshape(-1, width) for row in rows}
        )


def _naming(encoder: Encoder, table: Floats) -> Encoder:
    """A penalty gives first levels a weight, and an automatic one can begin in the middle of a job."""
    firsts = [slots.start for slots in encoder.layout.levels.values()]
    return encoder.without_baselines if table[:, firsts].any() else encoder


def _span(connection: sa.Connection, job_id: str) -> tuple[int, int]:
    job = records.find(connection, sa.select(jobs.c.first_epoch, jobs.c.progress), jobs, job_id)
    return job.first_epoch, job.first_epoch + job.progress["epochs_run"]


def _items(last: int, by_metric: dict[str, list[Any]], start: int, stop: int) -> list[dict[str, Any]]:
    first = last + 1 - len(by_metric["loss"])
    names, taken = ["epoch", *by_metric], slice(max(0, start - first), max(0, stop - first))
    columns = [values[taken] for values in (range(first, last + 1), *by_metric.values())]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
