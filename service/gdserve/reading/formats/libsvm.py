"""LIBSVM's sparse text: on each line a label, and then `index:value` for the cells that are not 0."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdcore import limits
from gdcore.errors import quoted
from gdcore.tables.arrow import as_one_string, floats, to_mask, to_numpy
from gdcore.tables.table import Column, Table
from gdserve.errors import Invalid, TooLarge
from gdserve.memory import BYTES_A_ROW, reserve
from gdserve.reading.request import Request, check_rows, no_rows
from gdserve.reading.source import Content, stretches
from gdserve.reading.sparse import FEATURES, LABEL

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = rf"\d+:{_NUMBER}"
_REMARKS = r"#.*|\bqid:\d+|\x{feff}"
_FIRST_PAIRS = re.compile(
    rf"(?:\s*(?:#.*|{_NUMBER})[ \t]*\r?\n)*\s*({_NUMBER}[ \t]+)?(?:qid:\d+[ \t]+)?{_PAIR}(?:\s|$)".encode()
)
_CLOCK = re.compile(rb"\s(0\d:|\d+:0\d)")


def is_libsvm(opening: bytes, request: Request) -> bool:
    """Only a model that was trained on this form takes lines without a label, which look like times of day."""
    found = _FIRST_PAIRS.match(opening.removeprefix(b"\xef\xbb\xbf"))
    return bool(found and (request.trained("format") == "libsvm" or (found[1] and not _CLOCK.search(opening))))


def read_libsvm(text: Content, request: Request) -> Table:
    from scipy import sparse

    request.found |= {"format": "libsvm", "header": False} | ({} if request.expected else {"default_target": LABEL})
    parts, rows, pairs = [], 0, 0
    for lines in filter(len, (_lines(text[part]) for part in stretches(text, 0, len(text)))):
        parts.append(_parsed(lines, rows))
        check_rows(rows := rows + len(lines))
        reserve(rows=2 * BYTES_A_ROW * rows, pairs=32 * (pairs := pairs + len(parts[-1][-1])))
    if not parts:
        raise no_rows()
    labels, counts, indices, values = map(np.concatenate, zip(*parts, strict=True))
    parts, starts = [], np.append(0, counts.cumsum()).astype(np.int32)  # or SciPy would copy the indices to match
    matrix = sparse.csr_array((values, indices, starts), (rows, int(indices.max(initial=1)) + 1))
    matrix.sum_duplicates()
    if (is_repeated := np.diff(matrix.indptr) < counts).any():
        raise _fault(int(is_repeated.argmax()), "has an index twice.")
    return Table((Column(LABEL, "number", labels), Column(FEATURES, "number", matrix)), rows)


def _lines(stretch: bytes) -> Any:
    lines = pc.split_pattern(as_one_string(stretch), "\n").flatten()
    if b"#" in stretch or b"qid" in stretch or not stretch.isascii():
        lines = pc.replace_substring_regex(lines, _REMARKS, "")
    lines = pc.ascii_trim_whitespace(lines)
    return lines.filter(pc.binary_length(lines).cast(pa.bool_()))


def _parsed(lines: Any, rows_before: int) -> tuple[Any, ...]:
    """Each line's label and its count of pairs, and the index and value of all pairs."""
    is_valid = to_mask(pc.match_substring_regex(lines, rf"^(?:{_NUMBER}|{_PAIR})(?:[ \t]+{_PAIR})*$"))
    if not is_valid.all():
        first, *rest = lines[row := int(is_valid.argmin())].as_py().split()
        faulty = next((word for word in rest if not re.fullmatch(_PAIR, word)), first)
        raise _fault(rows_before + row, f"holds {quoted(faulty)}. A line is one number, and then pairs such as 3:0.5.")
    words = pc.ascii_split_whitespace(pc.replace_substring(lines, ":", " "))
    numbers, starts = floats(words.flatten()), to_numpy(words.offsets.cast(pa.int64()), np.int64, 0)
    counts, has_label = np.divmod(np.diff(starts), 2)
    indices, values = np.delete(numbers, starts[:-1][has_label > 0]).reshape(-1, 2).T
    if (is_infinite := np.isinf(numbers)).any():
        raise _fault(
            rows_before + int(starts.searchsorted(is_infinite.argmax(), "right")) - 1,
            "holds a number that is too large.",
        )
    if indices.max(initial=0) >= limits.WEIGHTS:
        detail = f"The file has the index {indices.max():,.0f}, and the limit is {limits.WEIGHTS - 1:,}."
        raise TooLarge("too_many_columns", detail, limit=limits.WEIGHTS - 1)
    return np.where(has_label, numbers[starts[:-1]], np.nan), counts, indices.astype(np.int32), values.copy()


def _fault(place: int, cause: str) -> Invalid:
    return Invalid("invalid_libsvm", f"Row {place + 1} of the LIBSVM file {cause}", row=place + 1)
