"""Tells the form of a table from its content, and hands it to that form's reader."""

import re

from gdcore.tables.table import Table
from gdserve.errors import Invalid
from gdserve.reading.delimited import read_delimited
from gdserve.reading.json_tables import read_json_value
from gdserve.reading.json_text import check_json_size, is_json_lines, parse_json, parse_json_lines
from gdserve.reading.libsvm import is_libsvm, read_libsvm
from gdserve.reading.parquet import read_parquet
from gdserve.reading.request import RawTable, Request
from gdserve.reading.source import Content, as_utf8
from gdserve.reading.sparse import refuse_other_forms
from gdserve.reading.workbook import read_workbook

_OPENING_BYTES = 4096
_BEFORE_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_COMMENTS = rb"(?:(?://|/\*|#)[^\n]*\n\s*)*"  # not JSON, but its parser gives the clearer message
# "[id],[name]" is the header of a CSV file.
_JSON = re.compile(_BEFORE_TEXT + _COMMENTS + rb"(?:\{|\[(?![A-Za-z_][^\]\n]*\][,;\t|\r\n]))")
_OTHER_FORMATS = {
    re.compile(rb"\xd0\xcf\x11\xe0"): "an old or password-protected Excel workbook",
    re.compile(rb"%PDF-"): "a PDF document",
    re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"): "an image",
    re.compile(
        rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b"
    ): "packed by other means than one gzip",
    re.compile(rb"(?s).{257}ustar[\0 ]"): "a tar archive",
    re.compile(_BEFORE_TEXT + rb"(?i:<(?:!doctype|\?xml|html|table)\b)"): "HTML or XML",
    re.compile(_BEFORE_TEXT + rb"```\w*\s*[\[{]"): "JSON inside a code fence",
}


def read_content(content: Content, request: Request) -> RawTable | Table:
    """Only a sparse table needs no typing."""
    opening = content[:_OPENING_BYTES]
    if not request.options.delimiter and is_libsvm(opening, request):
        return read_libsvm(as_utf8(content, request), request)
    refuse_other_forms(request.expected)
    if opening.startswith(b"PAR1") and (content[-4:] == b"PAR1" or b"\0" in opening):
        return read_parquet(content, request)
    if opening.startswith(b"PK\x03\x04"):
        return read_workbook(content, request)
    for pattern, what in _OTHER_FORMATS.items():
        if pattern.match(opening):
            raise _unsupported(what)
    return _read_text(as_utf8(content, request), request)


def _read_text(text: Content, request: Request) -> RawTable:
    opening = text[:_OPENING_BYTES]
    if opening.count(0) * 4 > len(opening):
        raise _unsupported("binary, or UTF-16 without its mark (then set `encoding` to utf-16-le)")
    if request.options.delimiter or not _JSON.match(opening):
        return read_delimited(text, request)
    check_json_size(len(text))
    body = text[:]
    in_lines = is_json_lines(body)
    request.found["format"] = "jsonl" if in_lines else "json"
    return read_json_value(parse_json_lines(body) if in_lines else parse_json(body), request)


def _unsupported(what: str) -> Invalid:
    return Invalid("unsupported_format", f"The file is {what}. Send CSV, xlsx, Parquet, JSON, JSON Lines or LIBSVM.")
