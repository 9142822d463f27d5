"""Numbers as people write them: 1,200.50, 1.200,50, $5, (5) and 12%."""

import math
import re
import unicodedata

from gdcore.tables.text import LONGEST_NUMBER

NEITHER = (math.nan, math.nan)

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|Rs\.?|kr\.?|zł|元"
_UNIT = re.compile(rf"%|{_CURRENCY}")
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?:{_CURRENCY}) ?(?P<inner_sign>[-+]?) ?)?"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][-+]?\d{1,4}|[dD][-+]\d{1,4})?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<last_sign>-?)",
    re.ASCII,
)
# Plain, and not of the form 1.234, whose point may group thousands.
_PLAIN = re.compile(r"[-+]?(?![1-9]\d{0,2}\.\d{3}$)\d+(\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)
_INFINITY = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("−–’", "--'")


def _digits_pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+[{group}]\d{{3}}"  # also lakhs
    return re.compile(rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+")


_STYLES = (
    (_digits_pattern(".", ","), str.maketrans("", "", ",' ")),
    (_digits_pattern(",", "."), str.maketrans(",", ".", ".' ")),
)


def parse_number(text: str) -> tuple[float, float]:
    """The value with a decimal point, and with a decimal comma. NaN for a way that does not fit."""
    if plain := _PLAIN.fullmatch(text):
        value = float(text)
        return value, math.nan if plain[1] else value
    if _INFINITY.fullmatch(text):
        return math.inf, math.inf
    return _parse_dressed(text) if len(text) <= LONGEST_NUMBER else NEITHER


def _parse_dressed(text: str) -> tuple[float, float]:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = text.removeprefix("'")  # exports put it before a sign, so that no spreadsheet sees a formula
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1].strip()
    parts = _DRESSED.fullmatch(text)
    if not parts or len(sign := parts["sign"] + (parts["inner_sign"] or "") + parts["last_sign"]) > 1:
        return NEITHER
    # Moving the exponent rounds once; dividing by 100 would round twice.
    exponent = int((parts["exponent"] or "e0")[1:]) - (2 if parts["percent"] else 0)
    digits = parts["digits"]
    with_point, with_comma = (
        float(f"{sign}{digits.translate(plain)}e{exponent}") if pattern.fullmatch(digits) else math.nan
        for pattern, plain in _STYLES
    )
    return with_point, with_comma


def sign_of(text: str) -> str:
    """The percent or currency sign of a number, if it has one."""
    return unit[0] if (unit := _UNIT.search(text.replace("％", "%"))) else ""
