"""Parses the pieces of a CSV file, several at a time. A flaw slows only the piece that has it."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from gdcore.tables.arrow import floats
from gdcore.tables.table import Column
from gdserve.reading.cells import from_strings
from gdserve.reading.cutting import cut
from gdserve.reading.joining import Piece
from gdserve.reading.plain import PlainValues
from gdserve.reading.repair import Repairer

_THREADS = min(pa.cpu_count(), 4)


@dataclass
class Parser:
    body: Any  # an Arrow buffer
    names: list[str]
    plain: PlainValues
    repairer: Repairer
    _keys: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        # Arrow gets positions for names, so that nothing depends on how it treats odd characters.
        self._keys = {name: str(position) for position, name in enumerate(self.names)}

    def pieces(self, as_text: Collection[str]) -> Iterator[Piece]:
        rows = 0
        spans = cut(self.body, self.repairer.shape)
        for span, columns in _ahead(lambda span: self._columns(self.body[span], as_text), spans):
            if columns is None:
                text = self.repairer.repaired(self.body[span], rows, span.start)
                columns = self._as_strings(text, as_text) if len(text) else []
            if columns and (count := len(columns[0].values)):
                rows += count
                yield columns, span.stop / len(self.body)

    def _columns(self, text: Any, as_text: Collection[str]) -> list[Column] | None:
        """The quickest way first. None where the lines need repair."""
        for way in (self._as_strings,) if as_text else (self._as_numbers, self._as_strings):
            try:
                return way(text, as_text)
            except pa.ArrowInvalid:
                continue
        return None

    def _as_numbers(self, text: Any, _: Collection[str]) -> list[Column]:
        arrays = self._parse(text, self.names, self.plain.numbers)
        columns = {name: self._column(name, array) for name, array in arrays.items()}
        if doubtful := [name for name in self.plain.numbers if self.plain.may_be_codes(columns[name])]:
            columns |= {name: self._column(name, array) for name, array in self._parse(text, doubtful).items()}
        return list(columns.values())

    def _as_strings(self, text: Any, as_text: Collection[str]) -> list[Column]:
        convert = from_strings if as_text else self._column
        return [convert(name, array) for name, array in self._parse(text, as_text or self.names).items()]

    def _column(self, name: str, array: Any) -> Column:
        if array.type == pa.float64():
            return Column(name, "number", floats(array))
        return self.plain.column(name, array) or from_strings(name, array)

    def _parse(self, text: Any, names: Collection[str], numbers: Collection[str] = ()) -> dict[str, Any]:
        shape, keys = self.repairer.shape, self._keys
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=list(keys.values()), block_size=len(text) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=shape.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=shape.width > 1,  # in a single column, a blank line is an empty cell
            ),
            arrow_csv.ConvertOptions(
                include_columns=[keys[name] for name in names],
                column_types={keys[name]: pa.float64() if name in numbers else pa.string() for name in names},
                null_values=list(self.plain.gaps),
                decimal_point=self.plain.mark,
                check_utf8=False,
            ),
        )
        arrays = (column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks) for column in table)
        return dict(zip(names, arrays, strict=True))


def _ahead(work: Callable[[slice], Any], spans: Iterator[slice]) -> Iterator[tuple[slice, Any]]:
    """Each span with its result, in order. Threads work only a few spans ahead."""
    if len(first := list(islice(spans, 2))) < 2:
        yield from zip(first, map(work, first), strict=True)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        started = ((span, pool.submit(work, span)) for span in chain(first, spans))
        waiting = deque(islice(started, _THREADS))
        while waiting:
            span, future = waiting.popleft()
            waiting.extend(islice(started, 1))
            yield span, future.result()
