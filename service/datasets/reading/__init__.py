"""Bytes as people save them, to a typed table. docs/reading.md states the rules."""

from service.datasets.reading.json_text import parse_json
from service.datasets.reading.markers import is_missing_marker
from service.datasets.reading.reader import Read, conform, read_file, read_json
from service.datasets.reading.request import Expected

__all__ = ["Expected", "Read", "conform", "is_missing_marker", "parse_json", "read_file", "read_json"]
