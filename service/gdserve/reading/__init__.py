"""Bytes as people save them, to a typed table. docs/reading.md states the rules."""

from gdserve.reading.json_text import check_json_size, parse_json
from gdserve.reading.reader import Read, conform, read_file, read_json
from gdserve.reading.request import Expected

__all__ = ["Expected", "Read", "check_json_size", "conform", "parse_json", "read_file", "read_json"]
