"""Cells as text."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

LARGEST_EXACT = 2**53  # beyond it, float64 skips whole numbers
LONGEST_NUMBER = 400  # characters
EPOCH = datetime(1970, 1, 1)

_INVISIBLE = " \0\ufeff\u200b\u200e\u200f"


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip(_INVISIBLE)


def all_trimmed(texts: list[str]) -> list[str]:
    is_plain = all(map(str.isascii, texts)) and "\0" not in "".join(texts)
    return [text.strip() for text in texts] if is_plain else list(map(trimmed, texts))  # far quicker for ids


def level_text(number: float) -> str:
    """A number as the level of a category: 2 and 2.0 are both "2", and 0.2 is "0.2" as a float32 too."""
    if isinstance(number, int) or _is_exactly_whole(number):
        return str(int(number))
    short = float(f"{number:.6g}")
    return repr(short if abs(short) < 1e38 and float(np.float32(short)) == number else float(number))


def _is_exactly_whole(number: float) -> bool:
    return number.is_integer() and abs(number) <= LARGEST_EXACT


def date_text(days: float, separator: str = " ", precision: float = 0.001) -> str:
    """ISO 8601, to `precision` seconds, and without the time at midnight."""
    try:
        moment = EPOCH + timedelta(seconds=precision) * round(days * (86_400 / precision))
    except OverflowError:
        return repr(float(days))
    return moment.isoformat(separator).removesuffix(f"{separator}00:00:00")


def are_codes(texts: Sequence[str]) -> bool:
    """Whether these would lose something as numbers: the zero of a postcode, the end of a long id."""
    if not texts or not all(text.removeprefix("-").isdecimal() and len(text) <= LONGEST_NUMBER for text in texts):
        return False
    if min(map(len, texts)) >= 3 and any(text[0] == "0" for text in texts):
        return True
    long = {number for text in texts if len(text) >= 16 and abs(number := int(text)) >= LARGEST_EXACT}
    rounded = {float(str(number)) for number in long}
    return len(rounded) < len(long) or (len(long) == len(texts) and rounded != long)
