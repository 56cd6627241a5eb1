"""Numbers with a unit, durations and times of day."""

from __future__ import annotations

import re
import unicodedata

from .spellings import as_number, readings

HOURS_FIRST, MINUTES_FIRST = CLOCKS = ("h:mm", "m:ss")  # what 3:45 means
_SECONDS = {
    name: length
    for length, names in {
        0.001: "ms", 1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86_400: "d day",
    }.items()
    for name in names.split()
}  # fmt: skip
_MULTIPLIERS = ("k", "K", "M", "B", "bn")  # beside these, a bare number is on another scale

_UNIT_LAST = re.compile(
    r"(?P<number>[^\w]*\d[\d.,'’ ]*?) ?(?P<unit>([^\W\d_]|[°/\"])\S{0,11}( \D{1,6})?)"
)
_UNIT_FIRST = re.compile(
    r"(?P<unit>USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|R\$|kr\.?) ?(?P<number>.+)"
)
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?)?(?P<minus>-)?(?P<first>\d{1,6}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?(?: ?(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+),? ?")  # one part of 1h 30min


def split_unit(text: str) -> tuple[str, str]:
    """The number's text, and its unit or ""."""
    plain = unicodedata.normalize("NFKC", text[:80])
    match = _UNIT_LAST.fullmatch(plain) or _UNIT_FIRST.fullmatch(plain)
    if not match or readings(text) or not readings(match["number"]):
        return text, ""
    unit = match["unit"].removesuffix(".")
    return match["number"], unit if len(unit) < 2 else re.sub("(?<=[a-z]{2})s$", "", unit.lower())


def as_seconds(text: str, clock: str = HOURS_FIRST) -> float | None:
    """Of ``15:18``, ``3:18 pm``, ``2 days 01:00:00``, ``1h 30min`` or ``PT1H30M``."""
    if match := _CLOCK.fullmatch(text):
        first, second = int(match["first"]), int(match["second"])
        if match["half"]:
            first = first % 12 + 12 * (match["half"] in "pP")
        seconds = 60.0 * first + second
        if match["third"] or match["half"] or clock == HOURS_FIRST:
            seconds = 60 * seconds + int(match["third"] or 0)
        seconds += float((match["fraction"] or "0").replace(",", "."))
        return 86_400 * int(match["days"] or 0) + (-seconds if match["minus"] else seconds)
    text = re.sub(r"^p(\d+d)?t", r"\1", text[:80].lower())
    parts = [
        (n, _SECONDS.get(u) or _SECONDS.get(u.removesuffix("s"))) for n, u in _SPAN.findall(text)
    ]
    if not parts or _SPAN.sub("", text) or not all(length for _, length in parts):
        return None
    return sum(float(count) * (length or 0) for count, length in parts)


def clock_of(cells: list[str]) -> str:
    """``3:45`` is in minutes beside ``45:30``, ``3:45.2`` or ``1:03:45``."""
    times = [match for match in map(_CLOCK.fullmatch, cells) if match and not match["half"]]
    pairs = [time for time in times if not time["third"]]
    longer = [len(time["first"]) for time in times if time["third"]]
    if any(int(time["first"]) > 24 or time["fraction"] for time in pairs):
        return MINUTES_FIRST
    return MINUTES_FIRST if pairs and set(longer) == {1} else HOURS_FIRST


def as_quantity(text: str, unit: str, mark: str | None, doubts_points: bool) -> float | None:
    """As ``as_number``, in a column of this unit. A bare number is taken to be in it."""
    if unit in CLOCKS and (seconds := as_seconds(text, unit)) is not None:
        return seconds
    number, found = split_unit(text) if unit else (text, "")
    fits = found == unit or not (found or unit in _MULTIPLIERS)
    if fits and (value := as_number(number, mark, doubts_points)) is not None:
        return value
    if unit in _SECONDS and unit != "m" and (seconds := as_seconds(text)) is not None:
        return seconds / _SECONDS[unit]
    return None if readings(text) else as_number(text, mark)
