"""Stata's and SAS's files, through pandas."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from gdserve.reading.batches import Batch, RawTable, Wanted
from gdserve.reading.cells import Cells, from_arrow, from_python
from gdserve.reading.names import name_columns
from gdserve.reading.request import Request, no_rows
from gdserve.reading.source import Content, damage_to, stream

BATCH_ROWS = 2**14


def read_stata(content: Content, request: Request) -> RawTable:
    import pandas as pd

    def frames() -> Iterator[tuple[Any, float]]:
        """A value with a label is read as its label. pandas's own way fails where two values share one."""
        reader: Any = pd.read_stata(
            io.BufferedReader(stream(content)), chunksize=BATCH_ROWS, convert_categoricals=False
        )
        labels, rows = reader.value_labels(), 0
        for frame in reader:
            for name, key in zip(frame, reader._lbllist, strict=True):
                if (known := labels.get(key)) and (named := frame[name].map(known)).notna().any():
                    frame[name] = named.astype(object).where(named.notna(), frame[name].astype(object))
            yield frame, (rows := rows + len(frame)) / reader._nobs

    request.found["format"] = "stata"
    return _table(frames, "Stata file", request)


def read_sas(content: Content, request: Request) -> RawTable:
    import pandas as pd

    def frames() -> Iterator[tuple[Any, float]]:
        form, encoding = ("xport", "cp1252") if content[:6] == b"HEADER" else ("sas7bdat", "infer")
        settings: dict[str, Any] = {"format": form, "encoding": request.options.encoding or encoding}
        reader, rows = pd.read_sas(io.BufferedReader(stream(content)), chunksize=BATCH_ROWS, **settings), 0
        for frame in reader:
            frame = frame.replace(16.0**-65, 0.0)  # what pandas makes of a zero in a transport file
            yield frame, (rows := rows + len(frame)) / getattr(reader, "nobs" if form == "xport" else "row_count")

    request.found["format"] = "sas"
    return _table(frames, "SAS file", request)


def _table(frames: Callable[[], Iterator[tuple[Any, float]]], form: str, request: Request) -> RawTable:
    with damage_to(form):
        if not (first := next(frames(), None)):
            raise no_rows()
    naming = name_columns(list(map(str, first[0])), first[0].shape[1], request)

    def batches(wanted: Wanted) -> Iterator[Batch]:
        with damage_to(form):
            for frame, share in frames():
                request.check_cells(int(len(frame) if share == 1 else frame.index[-1] / share), frame.shape[1])
                frame.columns = naming.names
                yield Batch({name: _cells(frame[name], kind) for name, kind in list(wanted.items())}, len(frame), share)

    return RawTable(naming, batches)


def _cells(series: Any, wanted: Any) -> Cells:
    if series.dtype.kind == "O":
        return from_python(series.tolist(), wanted)
    return from_arrow(pa.array(series, from_pandas=True), wanted)
