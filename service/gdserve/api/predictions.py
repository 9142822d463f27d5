"""Predictions as JSON or CSV. A long reply is streamed, so that it never stands in memory whole."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from gdserve.api.replies import as_text_cell, csv_bytes
from gdserve.json_output import Long, stretches
from gdserve.models.scoring import Scored
from gdserve.reading import Kept
from gdserve.reading.cells import cell_text

CSV_CELLS = 2**16
_as_json = partial(to_json, inf_nan_mode="null", bytes_mode="hex", fallback=str)


def prediction_fields(scored: Scored, kept: dict[str, Kept]) -> dict[str, Any]:
    (rows, outputs), model = scored.scores.shape, scored.scorer.model
    fields: dict[str, Any] = {
        "predictions": Long(scored.predictions, rows),
        "probabilities": Long(scored.probabilities, rows, outputs) if model.link.name == "logit" else None,
    }
    if kept:
        fields["kept"] = {name: Long(partial(_kept_json, own), rows) for name, own in kept.items()}
    if scored.error_bounds is not None:
        fields["intervals"] = Long(scored.intervals, rows)
    if scored.explanation:
        (base, parts), names = scored.explanation, model.encoder.layout.names
        base, parts, scores = (one[..., 0] if outputs == 1 else one for one in (base, parts, scored.scores))

        def contributions(some: slice) -> list[dict[str, Any]]:
            return [dict(zip(names, row, strict=True)) for row in parts[some].tolist()]

        fields |= {"scores": Long(lambda some: scores[some].tolist(), rows, outputs), "base_value": base.tolist()}
        fields["contributions"] = Long(contributions, rows, len(names) * outputs)
    return fields


def _kept_json(kept: Kept, rows: slice) -> bytes:
    return _as_json(kept[rows])


def predictions_as_csv(scored: Scored, kept: dict[str, Kept]) -> Response:
    headers = {"notices": ", ".join(dict.fromkeys(notice.code for notice in scored.notices))}
    parts = stretches(len(scored.scores), scored.scores.shape[1] + len(kept), CSV_CELLS)
    pieces = (csv_bytes(_csv_columns(scored, kept, rows), header=not rows.start) for rows in parts)
    if len(parts) > 1:
        return StreamingResponse(pieces, headers=headers, media_type="text/csv")
    return Response(next(pieces), headers=headers, media_type="text/csv")


def _kept_cell(cell: object) -> str | None:
    if isinstance(cell, bytes | list | dict):
        cell = cell.hex() if isinstance(cell, bytes) else _as_json(cell).decode()
    return (as_text_cell(cell) if isinstance(cell, str) else cell_text(cell)) or None


def _csv_columns(scored: Scored, kept: dict[str, Kept], rows: slice) -> list[tuple[str, Any]]:
    results = dict(_results(scored, rows))
    first = [
        (f"kept:{name}" if name in results else name, list(map(_kept_cell, own[rows]))) for name, own in kept.items()
    ]
    return [*first, *results.items()]


def _results(scored: Scored, rows: slice) -> Iterator[tuple[str, Any]]:
    encoding, predictions = scored.scorer.encoding, scored.predictions(rows)
    classes = encoding.classes or []
    as_cells = {label: as_text_cell(label) for label in classes if isinstance(label, str)}
    yield "prediction", list(map(as_cells.get, predictions)) if as_cells else predictions
    if scored.error_bounds is not None:
        yield from zip(("low", "high"), scored.intervals(rows).T, strict=True)
    if (probabilities := scored.probabilities(rows)) is not None:
        yield from ((f"probability:{label}", probabilities[:, k]) for k, label in enumerate(classes))
    if scored.explanation:
        base, parts = scored.explanation
        for k, suffix in enumerate([f":{label}" for label in classes] if len(base) > 1 else [""]):
            yield f"score{suffix}", scored.scores[rows, k]
            yield f"base_value{suffix}", [base[k]] * len(predictions)
            yield from (
                (f"contribution:{name}{suffix}", parts[rows, j, k])
                for j, name in enumerate(encoding.encoder.layout.names)
            )
