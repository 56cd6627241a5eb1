"""The ways in which people write a missing value, a number, a date or a name."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable

from ..stored import Finite, Stored

MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "nat", "\\n"})
# These can be real categories, so they are missing only among numbers and dates.
MISSING_NUMBER = MISSING | {
    "none", "nil", "missing", "unknown", "n.a.", "-", "--", "–", "—", ".",
    "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "0000-00-00", "0000-00-00 00:00:00",
}  # fmt: skip
TOTALS = frozenset({"total", "totals", "grand total", "sum"})

_NUMBER = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{other} '’]\d{{2,3}})*[{other} '’]\d{{3}}|\d+)([{mark}]\d*)?"
        rf"|[{mark}]\d+)([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_CURRENCY = re.compile(r"\s*[$€£¥₹₩]\s*")

LOOKS_LIKE_DATE = re.compile(
    r"(\d{4}([-/.])\d{1,2}\2\d{1,2}|\d{1,2}([-/.])\d{1,2}\3(\d\d){1,2}|\d{4}-\d\d$"
    r"|\d{1,2}[-/ .]+[a-z]{3,9}[-/ .,]+\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})($|[ T,]+\d{1,2}:)",
    re.IGNORECASE,
)


class Spelling(Stored, frozen=True):
    """How a column was written in training, which settles what a later file leaves open."""

    mark: str | None = None  # for decimals
    separator: str | None = None  # ``mark`` holds only in files that have it, or in all if None
    unit: str = ""  # as in "56.2 m2", or "h:mm" or "m:ss" for times, which become seconds
    stand_ins: tuple[Finite, ...] = ()  # for a missing value, such as -999
    last_year: int = 2068  # that a year of two digits can mean
    zoned: bool | None = None  # whether times had a zone; None drops it instead of giving UTC


PLAIN = Spelling()


class AmbiguousNumber(ValueError):
    """``1,234`` is one number with a decimal comma and another with a decimal point."""


def tidy(text: str) -> str:
    """Without the spaces around it, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text).strip().strip("\0\ufeff\u200b")


def folded(text: str) -> str:
    """What stays the same across letter case, spacing, character width and a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_key(name: str) -> str:
    """``Body Mass (g)`` and ``body_mass_g`` name the same column."""
    return re.sub(r"[\s_\-.()\[\]]+", "", folded(name))


def readings(text: str) -> dict[str, float]:
    """The number that the text is under each decimal mark that fits it."""
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text).replace("−", "-")).strip()
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(".,", float(text))
    scale = 1
    if text.startswith("(") and text.endswith(")"):  # accountants' minus
        text, scale = text[1:-1], -1
    elif text.endswith("-") and text[:1].isdigit():  # and that of their software
        text, scale = text[:-1], -1
    if text.endswith("%"):
        text, scale = text[:-1].rstrip(), scale * 100
    if len(text) > 400:
        return {}
    return {
        mark: float(re.sub(f"[{other} '’]", "", text).replace(",", ".")) / scale
        for mark, other in (".,", ",.")
        if _NUMBER[mark].fullmatch(text)
    }


def as_number(text: str, mark: str | None, doubts_points: bool = False) -> float | None:
    """NaN if it is missing, and None if it is no number. ``mark`` is the table's decimal mark."""
    if text.lower() in MISSING_NUMBER:
        return math.nan
    found = readings(text)
    if len(set(found.values())) < 2:
        return next(iter(found.values()), None)
    if mark is None and ("," in text or doubts_points):
        raise AmbiguousNumber
    return found[mark or "."]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells use, if those that can be read only one way agree."""
    marked = {cell for cell in cells if "," in cell or "." in cell}
    marks = {mark for found in map(readings, marked) if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None
