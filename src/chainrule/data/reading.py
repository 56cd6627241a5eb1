"""What every reader shares: its options, its error, and which entries of a folder count."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .wording import counted, listed, option

MOST_NAMED = 100  # bad samples, in one note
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
    images: str | Path | None = None  # the folder of the files that a table names
    masks: str | Path | None = None  # the folder of the images' masks
    skip_bad: bool = False  # pass over bad cells, rows and images even if they are many

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.dates not in (None, "day-first", "month-first"):
            raise ValueError(f'dates must be "day-first" or "month-first", not {self.dates!r}')
        if self.header not in (None, True, False, "yes", "no"):
            raise ValueError(f'header must be "yes" or "no", not {self.header!r}')
        for folder in (self.images, self.masks):
            if folder is not None and not Path(folder).expanduser().is_dir():
                raise FileNotFoundError(f"{folder}: there is no such folder")

    @property
    def has_header(self) -> bool | None:
        return None if self.header is None else self.header in (True, "yes")

    def tolerates(self, bad: int, total: int) -> bool:
        """Whether to pass over ``bad`` of ``total`` cells, rows or images."""
        few = bad <= min(max(5, total / 50), total / 10)
        return few or (self.skip_bad and bad < total)


def pass_over(name: str, noun: str, bad: Sequence[str], total: int, reading: Reading) -> str:
    """A note that names the ``bad`` samples if they are few, and an error if they are many."""
    found = f"{counted(len(bad), noun)} that cannot be read"
    if len(bad) == total:
        raise DataError(f"{name}: no {noun} can be read: {listed(bad, 3)}")
    if not reading.tolerates(len(bad), total):
        advice = f"{option('skip_bad', True)} passes over them"
        raise DataError(f"{name}: it has {found}, of {total:,}: {listed(bad)}; {advice}")
    return f"passed over {found}: {listed(bad, MOST_NAMED)}"


def unpacking_limit(path: Path) -> int:
    """The most bytes that a compressed file may hold."""
    return max(LARGE, MOST_PACKED * path.stat().st_size)


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without those that systems and notebooks leave behind."""
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaD"))]
    return sorted(kept, key=lambda entry: entry.name)
