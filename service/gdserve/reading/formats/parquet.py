"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gdcore.tables.arrow import to_strings
from gdserve.reading.batches import Batch, RawTable, Wanted
from gdserve.reading.cells import cell_text, from_arrow
from gdserve.reading.header import HEAD_ROWS
from gdserve.reading.names import name_columns
from gdserve.reading.plain import Plain
from gdserve.reading.request import Request, check_rows
from gdserve.reading.source import Content, damage_to, stream

BATCH_CELLS = 2**20


def read_parquet(content: Content, request: Request) -> RawTable:
    import pyarrow.parquet as pq

    request.found["format"] = "parquet"
    with damage_to("Parquet file"):
        metadata = pq.read_metadata(stream(content))
        groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        rows, leaves = max(metadata.num_rows, sum(group.num_rows for group in groups)), range(metadata.num_columns)
        request.check_size(sum(group.total_byte_size for group in groups))
        request.check_size(rows * sum(max(8, metadata.schema.column(leaf).length) for leaf in leaves))
        check_rows(rows)
        stored = metadata.schema.to_arrow_schema().names
    naming = name_columns(["" if key.startswith("__index_level_") else key for key in stored], len(stored), request)

    def arrow_batches(size: int, selection: list[str] | None) -> Iterator[Any]:
        """As dictionaries, long texts that repeat take no more room than in the file. Arrow makes none from deltas."""
        done = 0
        for coded in (leaves, None):
            file = pq.ParquetFile(
                stream(content), metadata=metadata, read_dictionary=coded, coerce_int96_timestamp_unit="us"
            )
            try:
                seen = 0
                for batch in file.iter_batches(size, columns=selection):
                    if (seen := seen + batch.num_rows) > done:
                        yield batch.slice(max(0, batch.num_rows - seen + done))
                        done = seen
                return
            except OSError, pa.ArrowException:
                if coded is None:
                    raise

    def batches(wanted: Wanted) -> Iterator[Batch]:
        keys = dict.fromkeys(key for name, key in zip(naming.names, stored, strict=True) if name in wanted)
        names = [name for name, key in zip(naming.names, stored, strict=True) if key in keys]  # a key may be repeated
        selection, done, size = None if len(names) == len(stored) else list(keys), 0, 0
        plain = None
        with damage_to("Parquet file"):
            for batch in arrow_batches(max(BATCH_CELLS // len(names), BATCH_CELLS // 1024, 1), selection):
                arrays, done = dict(zip(names, batch.columns, strict=True)), done + batch.num_rows
                request.check_size(size := size + sum(own.nbytes for own in batch.columns if own.type == pa.string()))
                plain = plain or Plain({name: _head(arrays[name]) for name in wanted}, wanted, request)
                columns = {
                    name: plain.cells(name, arrays[name].cast(pa.large_string()).fill_null(to_strings([""])[0]))
                    if plain.parses(name)
                    else from_arrow(arrays[name], kind)
                    for name, kind in wanted.items()
                }
                yield Batch(columns, batch.num_rows, min(1, done / rows))

    return RawTable(naming, batches)


def _head(array: Any) -> list[str]:
    """Of text, which may hold numbers or dates."""
    is_text = getattr(array.type, "value_type", array.type) == pa.string() and not pa.types.is_nested(array.type)
    return list(map(cell_text, array[:HEAD_ROWS].to_pylist())) if is_text else []
