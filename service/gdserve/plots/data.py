"""What a plot of the fit shows: a sample of the job's rows, and its weights at some epochs."""

from dataclasses import dataclass

import numpy as np

from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import with_targets
from gdcore.matrix.layout import Indices
from gdcore.model import LinearModel
from gdcore.tables.levels import from_texts
from gdcore.tables.table import Column, Table, find_name
from gdserve.datasets.catalog import Datasets, Loaded
from gdserve.datasets.encoding import Encoding
from gdserve.datasets.source import known_source
from gdserve.errors import NotFound
from gdserve.jobs.history import History
from gdserve.models.registry import Models
from gdserve.schemas.jobs import Job

MOST_ROWS = 20_000
MOST_CELLS = 2_000_000
EARLIER_EPOCHS = 10


@dataclass(frozen=True)
class PlotData:
    encoding: Encoding
    rows: Block  # in random order, so that any first part is a fair sample
    columns: list[Column]  # the cells of those rows
    dataset_rows: int
    earlier: list[LinearModel]
    latest: LinearModel | None
    caption: str


def of(job: Job, history: History, datasets: Datasets, models: Models, epoch: int | None) -> PlotData:
    path = history.path(job.id) if epoch is None else history.path(job.id, stop=epoch + 1)
    data, encoding = _dataset(job, datasets), path.encoding
    tables = {number: table for number, table in path.tables.items() if np.isfinite(table).all()}
    earlier = [_weights(job, encoding, table) for table in _spread(list(tables.values()))]
    latest = earlier.pop() if earlier else None
    caption = f"After epoch {max(tables):,}" if tables else f"No epoch to show. Status: {job.status}"
    if job.model and epoch is None:  # early stopping keeps other weights than the last
        latest, caption = models.scorer(job.model.id).model, "The final model"
    return PlotData(encoding, *_sample(job, data.table, encoding), data.table.rows, earlier, latest, caption)


def _dataset(job: Job, datasets: Datasets) -> Loaded:
    try:
        return datasets.load(job.dataset_id)
    except NotFound:
        detail = f"This plot shows the rows of {job.dataset_id}, which has been deleted. The loss plot needs no rows."
        raise NotFound("dataset_deleted", detail, job_id=job.id) from None


def _spread(tables: list[Floats]) -> list[Floats]:
    """More of the first epochs than of the later ones, where little moves. The last is among them."""
    if len(tables) <= EARLIER_EPOCHS:
        return tables
    return [tables[place - 1] for place in np.unique(np.geomspace(1, len(tables), EARLIER_EPOCHS).round().astype(int))]


def _weights(job: Job, encoding: Encoding, table: Floats) -> LinearModel:
    return LinearModel(encoding.encoder, job.hyperparameters.loss, table.copy(), np.zeros(table.shape[1]))


def _sample(job: Job, table: Table, encoding: Encoding) -> tuple[Block, list[Column]]:
    random = np.random.default_rng(0)
    most = min(MOST_ROWS, max(500, MOST_CELLS // (len(table.columns) + len(encoding.classes or ()))))
    if table.rows > most:
        usable = np.flatnonzero(~table.columns[find_name(encoding.target, table.names)].missing)
        table = _only(table, np.sort(random.choice(usable, min(most, len(usable)), replace=False)))
    source = known_source(table, job.hyperparameters, encoding)
    order = random.permutation(len(source.target.numbers))
    rows = source.encode(encoding.encoder, order).whole
    return with_targets(rows, job.hyperparameters.loss.in_own_units(rows.targets)), source.columns(
        encoding.encoder, order
    )


def _only(table: Table, rows: Indices) -> Table:
    columns = (column.take(rows) for column in table.columns)
    return Table(tuple(_without_unused_levels(c) if c.type == "category" else c for c in columns), len(rows))


def _without_unused_levels(column: Column) -> Column:
    codes, places = np.unique(column.values, return_inverse=True)
    return from_texts(column.name, [column.levels[code] if code >= 0 else "" for code in codes], places)
