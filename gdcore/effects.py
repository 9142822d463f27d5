"""Each term of a model as a reader sees it: how much it matters, and what it adds along its variables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import as_sparse
from gdcore.model import LinearModel, by_slot
from gdcore.terms import Entries, Matrix, Term
from gdcore.terms.term import Columns

DRAWN_WEIGHTS = 30  # of a term without axes: those that matter most
DRAWN_OUTPUTS = 20
LISTED_COLUMNS = 1_000


def describe_terms(model: LinearModel, columns: Columns, rows: Block) -> list[dict[str, Any]]:
    """The most important first. `columns` and `rows` are of the same training rows."""
    encoder, groups = model.encoder, dict[str, list[tuple[Term, slice]]]()
    for term, slots in zip(encoder.terms, encoder.layout.slots, strict=True):
        groups.setdefault(term.title, []).append((term, slots))
    row_weights = rows.row_weights if len(rows.row_weights) else None
    entries = as_sparse(rows, encoder.layout.width).tocsc() if len(rows.starts) else None
    described: list[dict[str, Any]] = []
    for name, group in groups.items():
        if isinstance(matrix := group[0][0], Matrix):
            described += _by_column(model, matrix, group[0][1], entries if matrix.sparse else rows.numbers, row_weights)
            continue
        scores = sum(_contributions(model, term, slots, columns, rows, entries) for term, slots in group)
        sizes = abs(scores - np.average(scores, axis=0, weights=row_weights)).mean(axis=1)
        read = list(dict.fromkeys(one.name for term, _ in group for one in term.inputs))
        drawing = _drawing(model, group, columns) if len(model.table) <= DRAWN_OUTPUTS else {}
        described.append(
            {
                "name": name,
                "columns": read,
                "importance": float(np.average(sizes, weights=row_weights)),
                "axes": [],
                "effects": None,
            }
            | drawing
        )
    return sorted(described, key=lambda term: -term["importance"])


def _by_column(
    model: LinearModel, matrix: Matrix, slots: slice, cells: Any, row_weights: Any
) -> Iterator[dict[str, Any]]:
    """Each column of a matrix is a term to the reader. Of very many, only the most important are."""
    cells, means, weights = cells[:, slots], model.means[slots], model.table[:, slots]
    shares = np.full(cells.shape[0], 1 / cells.shape[0]) if row_weights is None else row_weights / row_weights.sum()
    if matrix.sparse:
        (excess := cells.copy()).data = abs(cells.data - (own := means.repeat(np.diff(cells.indptr)))) - abs(own)
        spreads, ends = (
            abs(means) + shares @ excess,
            np.array([cells.min(axis=0).toarray(), cells.max(axis=0).toarray()]),
        )
    else:
        spreads, ends = shares @ abs(cells - means), np.array([cells.min(axis=0), cells.max(axis=0)])
    importance = spreads * abs(weights).mean(axis=0)
    for at in np.argsort(-importance, kind="stable")[:LISTED_COLUMNS].tolist():
        name, effects = f"c{int(matrix.name[1:]) + at}", by_slot(np.outer(weights[:, at], ends[:, at] - means[at]))
        axes = [{"name": name, "type": "number", "values": ends[:, at].tolist()}]
        yield {"name": name, "columns": [name], "importance": float(importance[at]), "axes": axes, "effects": effects}


def _contributions(model: LinearModel, term: Term, slots: slice, columns: Columns, rows: Block, entries: Any) -> Any:
    if slots.start == slots.stop:
        return term.values(columns)[:, None]
    return (rows.numbers if slots.stop <= model.encoder.layout.bias else entries)[:, slots] @ model.table[:, slots].T


def _drawing(model: LinearModel, group: Sequence[tuple[Term, slice]], columns: Columns) -> dict[str, Any]:
    """On a grid over the variables of the group's last term. A curve's slope shares its variable."""
    last, slots = group[-1]
    if not last.variables and slots.start < slots.stop:
        return _largest_weights(model, last, slots)
    if not 1 <= len(last.variables) <= 2:
        return {}
    axes = [variable.axis(variable.values(columns)) for variable in last.variables]
    grid = [points.ravel() for points in np.meshgrid(*(axis.points for axis in axes), indexing="ij")]
    effects = sum(_effects(model, term, own, grid) for term, own in group)
    shape = [len(axis.points) for axis in axes] + [len(model.table)] * (len(model.table) > 1)
    shown = [{"name": axis.name, "type": axis.type, "values": axis.values} for axis in axes]
    return {"axes": shown, "effects": np.reshape(effects, shape).tolist()}


def _effects(model: LinearModel, term: Term, slots: slice, grid: list[Any]) -> Floats:
    """As `explain` gives them: from the average training row."""
    weights, encoded = model.table[:, slots].T, term.encode_values(grid)
    if isinstance(encoded, Entries):
        effects = (weights[encoded.slots] * (1 if encoded.values is None else encoded.values[:, :, None])).sum(axis=1)
    else:
        effects = encoded.reshape(len(encoded), -1) @ weights
    return np.asarray(effects - model.means[slots] @ weights)


def _largest_weights(model: LinearModel, term: Term, slots: slice) -> dict[str, Any]:
    weights, names = model.table[:, slots], term.weight_names
    sizes = abs(weights).max(axis=0) * np.sqrt(model.means[slots])
    chosen = np.argsort(-sizes, kind="stable")[:DRAWN_WEIGHTS]
    labels = [str(names[slot]).removeprefix(f"{term.title}=") for slot in chosen.tolist()]
    return {"axes": [{"name": term.name, "type": "category", "values": labels}], "effects": by_slot(weights[:, chosen])}
