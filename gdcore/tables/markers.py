"""The ways in which people and programs write that a value is missing."""

_SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!"}
_MARKERS = {
    "NA",
    "N/A",
    "N.A.",
    "#NA",
    "<NA>",
    "NaN",
    "-NaN",
    "NaT",
    "NULL",
    "0000-00-00",
    "0000-00-00 00:00:00",
    "\\N",
    "?",
    *_SPREADSHEET_ERRORS,
}
# Never a number or a date, but fair names for a class: "+" and "-", or "None", "Mild" and "Severe".
_FILLERS = {"", "None", "nil", "missing", "-", "--", "---", "–", "—", ".", ".."}

_FOLDED_MARKERS = frozenset(marker.casefold() for marker in _MARKERS)
_FOLDED_GAPS = _FOLDED_MARKERS | {filler.casefold() for filler in _FILLERS}


def is_missing_marker(text: str) -> bool:
    return text.strip().casefold() in _FOLDED_MARKERS


def is_gap(text: str) -> bool:
    """Whether a trimmed cell of a number or date column is missing."""
    return text.casefold() in _FOLDED_GAPS
