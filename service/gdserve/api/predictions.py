"""Predictions as JSON or CSV. A long reply is streamed, so that it never stands in memory whole."""

from collections.abc import Callable, Iterator
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse

from gdserve.api.replies import as_text_cell, csv_bytes, json_bytes, json_reply
from gdserve.models.scoring import Scored

STRETCH_CELLS = 2**16


def _stretches(scored: Scored) -> list[slice]:
    size = max(1, STRETCH_CELLS // scored.scores.shape[1])
    return [slice(start, start + size) for start in range(0, len(scored.scores), size)]


def predictions_as_json(scored: Scored, beside: dict[str, Any], **headers: str) -> Response:
    """`beside` holds the reply's other fields."""
    if scored.scores.size > STRETCH_CELLS:
        return StreamingResponse(_json_pieces(scored, beside), headers=headers, media_type="application/json")
    everything = slice(None)
    fields = {"predictions": scored.predictions(everything), "probabilities": scored.probabilities(everything)}
    fields |= {} if scored.error_bounds is None else {"intervals": scored.intervals(everything)}
    return json_reply(beside | fields, 200, **headers)


def _json_pieces(scored: Scored, beside: dict[str, Any]) -> Iterator[bytes]:
    def long_list(start: bytes, values_of: Callable[[slice], Any]) -> Iterator[bytes]:
        for rows in _stretches(scored):
            yield (b"," if rows.start else start) + json_bytes(values_of(rows))[1:-1]

    yield from long_list(json_bytes(beside)[:-1] + b',"predictions":[', scored.predictions)
    if scored.error_bounds is not None:
        yield from long_list(b'],"intervals":[', scored.intervals)
    if scored.probabilities(slice(1)) is None:
        yield b'],"probabilities":null}'
    else:
        yield from long_list(b'],"probabilities":[', scored.probabilities)
        yield b"]}"


def predictions_as_csv(scored: Scored) -> Response:
    headers = {"notices": ", ".join(dict.fromkeys(notice.code for notice in scored.notices))}
    pieces = (csv_bytes(_csv_columns(scored, rows), header=not rows.start) for rows in _stretches(scored))
    if scored.scores.size > STRETCH_CELLS:
        return StreamingResponse(pieces, headers=headers, media_type="text/csv")
    return Response(b"".join(pieces), headers=headers, media_type="text/csv")


def _csv_columns(scored: Scored, rows: slice) -> Iterator[tuple[str, Any]]:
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
