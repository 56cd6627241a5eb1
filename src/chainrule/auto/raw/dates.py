"""Dates are given as text, since float32 would round a time to two minutes."""

from __future__ import annotations

from ...data.encoding.columns import DAY, Date
from .graph import DOUBLE, WHOLE, Wire

OPSET = 20  # which has the operators on strings
_MARKS = "--//T::Z+"
_MONTH, _DAY = "(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_TIME = r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?(\+00:00)?)?Z?)?"
_YEAR_FIRST = rf"\d{{4}}[-/]{_MONTH}[-/]{_DAY}{_TIME}"
_YEAR_LAST = {  # the pattern, and the places of the year, month and day
    "day-first": (rf"{_DAY}[-/]{_MONTH}[-/]\d{{4}}{_TIME}", [2, 1, 0]),
    "month-first": (rf"{_MONTH}[-/]{_DAY}[-/]\d{{4}}{_TIME}", [2, 0, 1]),
}


def seconds(text: Wire, missing: Wire, column: Date) -> Wire:
    """Since 1970, and NaN where ``missing``. A date in another form makes the run fail."""
    op = text.nodes
    text = missing.where("1970-01-01", text)
    readable = year_first = op("RegexFullMatch", text, pattern=_YEAR_FIRST)
    pattern, places = _YEAR_LAST.get(column.order or "", (None, [0, 1, 2]))
    if pattern:
        readable = op("Or", readable, op("RegexFullMatch", text, pattern=pattern))
    # ONNX cannot raise an error. But an index out of range is one, and shows this node's name.
    rule = f"{column.name} must be written like 2024-01-31 or 2024-01-31 13:45:00"
    zero = op("Gather", [0.0], op("Not", readable).to(WHOLE), name=rule)

    fields = _fields(readable.where(text, "1970-01-01"))
    date = year_first.where(fields[[0, 1, 2]], fields[places])
    year, month, day = (date[[place]] for place in range(3))
    early = op("Less", month, 3.0).to(DOUBLE)  # a year that starts in March ends on its leap day
    year, month = year - early, month + early * 12.0 - 3.0
    days = year * 365.0 + year // 4.0 - year // 100.0 + year // 400.0
    days = days + (month * 153.0 + 2.0) // 5.0 + day - 719_469.0
    time = op("MatMul", fields[[3, 4, 5]], [[3600.0], [60.0], [1.0]])
    return missing.where(float("nan"), days * float(DAY) + time + zero)


def _fields(text: Wire) -> Wire:
    """The first six numbers in each text."""
    op, text = text.nodes, text[0]
    text = op("StringConcat", text, f" 0 0 0 {_MARKS} ")  # so that every mark is found
    for mark in _MARKS:  # each turn makes the first of them a space
        halves = op("StringSplit", text, delimiter=mark, maxsplit=1)
        text = op("StringConcat", op("StringConcat", halves[0], " "), halves[1])
    return op("StringSplit", text)[list(range(6))].to(DOUBLE)
