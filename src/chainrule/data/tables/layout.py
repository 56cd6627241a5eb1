"""Where the table lies in a file: its separator, and its header below any titles.

DuckDB's sniffer is not asked, since it takes a decimal comma for a separator, or a title for the
header, without a word.
"""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from .spellings import LOOKS_LIKE_DATE, MISSING, readings, tidy

HEAD_ROWS, HEAD_SIZE = 200, 200_000
SEPARATORS = ("\t", ";", "|", ",", " ")  # in a tie, the one least likely to occur inside a cell


def head(text: Iterable[str]) -> list[str]:
    """The first lines: fewer of them if they are long."""
    lines, size = [], 0
    for line in islice(text, HEAD_ROWS):
        lines.append(line.lstrip("\ufeff"))
        if (size := size + len(line)) > HEAD_SIZE and len(lines) >= HEAD_ROWS // 10:
            break
    return lines


def cut(lines: Sequence[str], separator: str) -> list[tuple[list[str], int]]:
    """Each row's cells, and the number of the line on which it ends."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        return [(row, reader.line_num) for row in reader]
    finally:
        csv.field_size_limit(before)


def separator(lines: Sequence[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def votes(candidate: str) -> float:
        rows = [row for row, _ in cut(lines, candidate) if row]
        if candidate == " " and not any(readings(cell) for row in rows[:9] for cell in row):
            return 0  # one column of words
        agreeing = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return agreeing / (4 if candidate == " " else 1)

    found = {mark: votes(mark) for mark in SEPARATORS if any(mark in line for line in lines)}
    return max(found, key=found.__getitem__) if any(found.values()) else ","


def header(rows: Sequence[Sequence[str]]) -> tuple[list[str], int]:
    """The names of the columns, and the place among ``rows`` where the data starts.

    The table starts at the first row that is nearly as full as any, which passes over titles and
    rows of group names. If that row is data itself, the names are empty.
    """
    cells = [[tidy(cell) for cell in row] for row in rows]
    fullness = [_fullness(row) for row in cells]
    usual = sorted(filter(None, fullness))[sum(map(bool, fullness)) * 3 // 4]
    first = next(place for place, full in enumerate(fullness) if full >= 0.75 * usual)
    if _is_data(cells[first], cells[first + 1 :]):
        return [""] * len(cells[first]), first
    return cells[first], first + 1


def _fullness(row: Sequence[str]) -> int:
    """Repeated words count once. pandas leaves the first name empty, for its index."""
    filled = [cell for cell in row if cell]
    repeats = sum(
        count - 1 for cell, count in Counter(filled).items() if count > 1 and not _is_value(cell)
    )
    return len(filled) - repeats + (len(filled) == len(row) - 1 > 0 and not row[0])


def _is_value(cell: str) -> bool:
    return cell.lower() in MISSING or bool(readings(cell) or LOOKS_LIKE_DATE.match(cell))


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """It is, if it has values, and words only in columns that hold words lower down too."""
    values = [cell for cell in row if cell and _is_value(cell)]
    if not values or (len(values) > 1 and values == [str(n) for n in range(len(values))]):
        return False
    words = {place: cell for place, cell in enumerate(row) if not _is_value(cell)}
    columns = [[other[place] for other in below if place < len(other)] for place in words]
    if any(word in column for word, column in zip(words.values(), columns, strict=True)):
        return True
    numbered = len(values) > 1 and all(cell.isdecimal() for cell in values)  # years, or 1, 2, 3
    if words and (numbered or len(words) > len(values)):
        return False
    return not any(all(map(_is_value, column)) for column in columns)
