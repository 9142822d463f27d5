"""Bytes as people save them, to a typed table. reader.py has the steps, and docs/reading.md the rules."""

from gdserve.reading.formats.json_long import parse_json
from gdserve.reading.kept import Kept
from gdserve.reading.reader import Read, read_file, read_json
from gdserve.reading.request import Expected

__all__ = ["Expected", "Kept", "Read", "parse_json", "read_file", "read_json"]
