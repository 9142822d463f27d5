"""Tells the format of a table from its content, and hands it to that format's module."""

import re
import zipfile

from gdcore.tables.table import Table
from gdserve.errors import Invalid
from gdserve.memory import reserve
from gdserve.reading.batches import RawTable
from gdserve.reading.formats.arff import read_arff
from gdserve.reading.formats.delimited import read_delimited
from gdserve.reading.formats.json_tables import read_json_text
from gdserve.reading.formats.libsvm import is_libsvm, read_libsvm
from gdserve.reading.formats.parquet import read_parquet
from gdserve.reading.formats.statistical import read_sas, read_stata
from gdserve.reading.formats.workbook import format_of, read_workbook
from gdserve.reading.request import Request
from gdserve.reading.source import Content, as_utf8, damage_to, only_member, stream
from gdserve.reading.sparse import refuse_other_forms

_OPENING_BYTES = 2**14
_BATCHES_BYTES = 2**26  # that are on their way at once
_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
# Comments are no JSON, but its parser gives the clearer message. "[id],[name]" is the header of a CSV file.
_JSON = re.compile(_TEXT + rb"(?:(?://|/\*|#)[^\n]*\n\s*)*(?:\{|\[(?![A-Za-z_][^\]\n]*\][,;\t|\r\n]))")
_ARFF = re.compile(_TEXT + rb"(?i:(?:%[^\n]*+\n\s*+)*+@relation\s)")
_BINARY = {
    re.compile(rb"PAR1[\0-\x08\x0e-\x1f]"): read_parquet,
    re.compile(rb"\xd0\xcf\x11\xe0|PK\x03\x04"): read_workbook,
    re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0"): read_stata,
    re.compile(rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIBRARY"): read_sas,
}
_NOT_READ = {
    rb"\$FL[23]@": "an SPSS file",
    rb"ARROW1|FEA1|\xff{4}": "an Arrow or Feather file",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"SQLite format 3": "an SQLite database",
    rb"\x89HDF|MATLAB \d|CDF[\x01\x02]": "an HDF5, MATLAB or NetCDF file",
    rb"\x93NUMPY|\x80[\x02-\x05]": "a NumPy or pickle file",
    rb"ORC\n?[\0-\x08\x0e-\x1f]|Obj\x01": "an ORC or Avro file",
    rb"%PDF-|\{\\rtf": "a PDF or RTF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed by bzip2, xz, zstd, 7z or RAR, not gzip or zip",
    rb"\x1f\x8b": "packed twice",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    _TEXT + rb"(?i:<(?:!doctype|\?xml|html|table)\b)": "HTML or XML",
    _TEXT + rb"```\w*\s*[\[{]": "JSON inside a code fence",
}
_UNMARKED_UTF16 = re.compile(rb"\0?(?:[\t-~]\0){3}")
_MARKED = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")


def read_content(content: Content, request: Request) -> RawTable | Table:
    """Only a sparse table needs no typing."""
    if content[:4] == b"PK\x03\x04":
        with damage_to("zip file or workbook"):
            archive = zipfile.ZipFile(stream(content))
            content = content if format_of(archive) else only_member(archive, request)
    reserve(batches=min(4 * len(content), _BATCHES_BYTES))
    opening = content[:_OPENING_BYTES]
    if not request.options.delimiter and is_libsvm(opening, request):
        return read_libsvm(as_utf8(content, request), request)
    refuse_other_forms(request.expected)
    for signature, read in _BINARY.items():
        if signature.match(opening):
            return read(content, request)
    _refuse_other_formats(opening, request)
    text = as_utf8(content, request)
    if not request.options.delimiter and _JSON.match(text[:_OPENING_BYTES]):
        return read_json_text(text, request)
    return (read_arff if _ARFF.match(text) else read_delimited)(text, request)


def _refuse_other_formats(opening: bytes, request: Request) -> None:
    what = next((what for signature, what in _NOT_READ.items() if re.match(signature, opening)), None)
    if not (what or opening.startswith(_MARKED) or request.options.encoding):
        if _UNMARKED_UTF16.match(opening):
            raise Invalid("unknown_encoding", "The file looks like UTF-16. Set `encoding` to utf-16-le or utf-16-be.")
        if 4 * opening.count(0) + 20 * len(_CONTROLS.findall(opening)) > len(opening):
            what = "binary, in a format that is not known"
    if what:
        forms = "CSV, xlsx, xls, ods, Parquet, JSON, JSON Lines, Stata, SAS, ARFF or LIBSVM"
        raise Invalid("unsupported_format", f"The file is {what}. Save it as {forms}.")
