"""Where the table lies in a file: its separator, and its header below any titles.

DuckDB's sniffer is not asked, since it takes a decimal comma for a separator, or a title for the
header, without a word.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from .spellings import LOOKS_LIKE_DATE, MISSING, MISSING_NUMBER, readings, tidy

HEAD_ROWS, HEAD_SIZE = 200, 200_000
SEPARATORS = ("\t", ";", "|", ",", " ")  # in a tie, the one least likely to occur inside a cell
_ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}


def head(text: Iterable[str]) -> list[str]:
    """The first lines: fewer of them if they are long."""
    lines, size = [], 0
    for line in islice(text, HEAD_ROWS):
        lines.append(line.lstrip("\ufeff"))
        if (size := size + len(line)) > HEAD_SIZE and len(lines) >= HEAD_ROWS // 10:
            break
    return lines


def is_arff(lines: Sequence[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line[:1] not in "%"), "")
    return bool(re.match(r"@relation\s", first, re.IGNORECASE))


def squeezed(line: str) -> str:
    """With one space between cells that were aligned by several."""
    return " ".join(re.findall(r'(?:"[^"]*"|\S)+', line)) + "\n"


def cut(lines: Sequence[str], separator: str) -> list[tuple[list[str], int]]:
    """Each row's cells, and the number of the line on which it ends."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        spaced = map(squeezed, lines) if separator == " " else lines
        reader = csv.reader(spaced, delimiter=separator, skipinitialspace=separator != " ")
        return [(row, reader.line_num) for row in reader]
    finally:
        csv.field_size_limit(before)


def separator(lines: Sequence[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def votes(candidate: str) -> float:
        rows = [row for row, _ in cut(lines, candidate) if row]
        if candidate == " " and not any(readings(cell) for row in rows[:9] for cell in row):
            return 0  # one column of words
        if len(rows[0] if rows else ()) == 1 and all(readings(line) for line in lines[1:]):
            return 0  # one column of numbers such as 1,6
        agreeing = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return agreeing / (4 if candidate == " " else 1)

    found = {mark: votes(mark) for mark in SEPARATORS if any(mark in line for line in lines)}
    return (
        max(found, key=found.__getitem__) if any(found.values()) else "\t" if "," in found else ","
    )


def header(rows: Sequence[Sequence[str]], given: bool | None) -> tuple[list[str], int, int]:
    """The columns' names, the number of titles above, and where among ``rows`` the data starts.

    The table starts at the first row that is nearly as full as any, which passes over titles and
    rows of group names. If that row is data itself, the names are empty.
    """
    cells = [[tidy(cell) for cell in row] for row in rows]
    fullness = [_fullness(row) for row in cells]
    usual = sorted(filter(None, fullness))[sum(map(bool, fullness)) * 3 // 4]
    first = next(place for place, full in enumerate(fullness) if full >= 0.75 * usual)
    is_data = _is_data(cells[first], cells[first + 1 :])
    if first and is_data and len(cells[first - 1]) == len(cells[first]):
        # The row above is no title: it has names that repeat, or is data with gaps.
        above = cells[first - 1]
        if all(above) or any(is_value(cell) for cell in above if cell):
            first, is_data = first - 1, _is_data(above, cells[first:])
    titles = sum(map(any, cells[:first]))
    if is_data if given is None else not given:
        return [""] * len(cells[first]), titles, first
    below = cells[first + 1 :]
    if _is_orange(below[:2]):
        return cells[first], titles, first + 3
    has_units = len(below) > 2 and _are_units(below[0], below[1:])
    return cells[first], titles + has_units, first + 1 + has_units


def _are_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """No numbers, and words above several columns of numbers; or above one, and nothing else."""
    if "".join(row) and not "".join(row).strip("-[]()"):  # no units, or a rule under the names
        return True
    words = [place for place, cell in enumerate(row) if cell.lower() not in MISSING_NUMBER]
    if not words or any(is_value(row[place]) for place in words):
        return False
    columns = ([other[place] for other in below if len(other) == len(row)] for place in words)
    numeric = sum(all(map(is_value, column)) and any(map(readings, column)) for column in columns)
    return numeric >= 2 or (numeric == len(words) and len(row) > 1)


def _is_orange(rows: Sequence[Sequence[str]]) -> bool:
    """Orange's .tab files have a row of types and a row of roles below the names."""
    if len(rows) < 2 or not _ORANGE_TYPES & set(rows[0]):
        return False
    roles = set(rows[1]) - {""}
    return roles <= {"class", "meta", "ignore", "weight", "c", "m", "i", "w"} and (
        len(roles) < len(rows[0]) and not any(is_value(cell) for cell in rows[0] if cell)
    )


def _fullness(row: Sequence[str]) -> int:
    """Repeated words count once. pandas leaves the first name empty, for its index."""
    filled = [cell for cell in row if cell]
    repeats = sum(
        count - 1 for cell, count in Counter(filled).items() if count > 1 and not is_value(cell)
    )
    return len(filled) - repeats + (len(filled) == len(row) - 1 > 0 and not row[0])


def is_value(cell: str) -> bool:
    return cell.lower() in MISSING or bool(readings(cell) or LOOKS_LIKE_DATE.match(cell))


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """It is, if it has values, and words only in columns that hold words lower down too."""
    values = [cell for cell in row if cell and is_value(cell)]
    others = [other for other in below if other != row and len(other) == len(row)]
    if not values:  # words alone are data if each occurs again in its column
        return len(row) > 1 and all(
            any(other[place] == cell for other in others) for place, cell in enumerate(row)
        )
    if len(values) > 1 and values == [str(n) for n in range(len(values))]:
        return False
    words = {place: cell for place, cell in enumerate(row) if not is_value(cell)}
    columns = [[other[place] for other in below if place < len(other)] for place in words]
    if any(word in column for word, column in zip(words.values(), columns, strict=True)):
        return True
    numbered = len(values) > 1 and all(cell.isdecimal() for cell in values)  # years, or 1, 2, 3
    if words and (numbered or len(words) > len(values)):
        return False
    return not any(all(map(is_value, column)) for column in columns)
