"""Bytes as people save them, to a typed table. docs/reading.md states the rules."""

from gdserve.reading.json_text import parse_json
from gdserve.reading.markers import is_missing_marker
from gdserve.reading.reader import Read, conform, read_file, read_json
from gdserve.reading.request import Expected

__all__ = ["Expected", "Read", "conform", "is_missing_marker", "parse_json", "read_file", "read_json"]
