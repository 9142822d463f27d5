"""A word on a frame's text that stays a category, although it looks like numbers or dates."""

import re

import numpy as np

from gdcore.errors import Notice, quoted
from gdcore.tables.markers import is_gap
from gdcore.tables.table import Column
from gdcore.tables.text import are_codes

_NUMBER = r"\(?[-+]?[$£€¥]? ?(\d+([.,' ]\d{3})*([.,]\d+)?|\.\d+)(e[-+]?\d+)? ?[%$£€¥]?\)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"\d{{1,4}}[-/. ](0?[1-9]|[1-3]\d|{_MONTH})[-/. ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d{{4}}-(0[1-9]|1[0-2])"
_VALUE = re.compile(rf"{_NUMBER}|({_DAY})([T ]\d.*)?", re.IGNORECASE)


def doubt_about(column: Column) -> Notice | None:
    values = [level for level in column.levels if _VALUE.fullmatch(level)]
    if not values:
        return None
    if are_codes(values):
        return _notice(column, "codes_kept", "has leading zeros or more digits than a number keeps")
    rows = dict(zip(column.levels, np.bincount(column.values + 1)[1:].tolist(), strict=True))
    of_values = sum(map(rows.pop, values))
    if not (words := [level for level in rows if not is_gap(level)]):
        example = max(values, key=len)
        return _notice(column, "unparsed_text", f"holds {quoted(example)}, which is no plain number or ISO date")
    if of_values >= sum(rows[word] for word in words):
        return _notice(column, "mixed_column", f"mixes numbers or dates with text such as {quoted(words[0])}")
    return None


def _notice(column: Column, code: str, why: str) -> Notice:
    advice = "If that is meant, name it in categorical; otherwise convert it."
    return Notice(code=code, message=f"{quoted(column.name)} {why}, so it is a category. {advice}", column=column.name)
