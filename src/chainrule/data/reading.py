"""What every reader shares: its options, its error, and which entries of a folder count."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

LARGE, MOST_PACKED = 1 << 28, 100  # past LARGE bytes, a file may unpack to so many times its size


class DataError(ValueError):
    """Data that cannot be used. The message is one line, and names the file and the cause."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read data where the file itself leaves it open."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "day-first" or "month-first"
    sheet: str | None = None
    header: bool | str | None = None  # or "yes" or "no"
    skip_bad: bool = False  # pass over bad cells, rows and images even if they are many

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.dates not in (None, "day-first", "month-first"):
            raise ValueError(f'dates must be "day-first" or "month-first", not {self.dates!r}')
        if self.header not in (None, True, False, "yes", "no"):
            raise ValueError(f'header must be "yes" or "no", not {self.header!r}')

    @property
    def has_header(self) -> bool | None:
        return None if self.header is None else self.header in (True, "yes")

    def tolerates(self, bad: int, total: int) -> bool:
        """Whether to pass over ``bad`` of ``total`` cells, rows or images."""
        few = bad <= min(max(5, total / 50), total / 10)
        return few or (self.skip_bad and bad < total)


def unpacking_limit(path: Path) -> int:
    """The most bytes that a compressed file may hold."""
    return max(LARGE, MOST_PACKED * path.stat().st_size)


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without those that systems and notebooks leave behind."""
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaD"))]
    return sorted(kept, key=lambda entry: entry.name)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(wanted: str, names: Iterable[str]) -> str:
    known = {name.casefold(): name for name in names}
    near = get_close_matches(wanted.casefold(), known, 1)
    return (
        f"did you mean {known[near[0]]!r}?" if near else f"there are {listed(known.values(), 12)}"
    )
