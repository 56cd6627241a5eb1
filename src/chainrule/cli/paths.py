"""Choosing where to write, so that nothing the user did not name is overwritten."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

from ..io import check_writable
from .printing import show


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Refuse an output that cannot be written, or that the command also uses otherwise."""
    taken = [path for path in inputs if path]
    for path in (path for path in outputs if path is not None):
        if any(_same(path, other) for other in taken):
            raise ValueError(f"{path}: the command already uses this file; write to another")
        check_writable(path)
        taken.append(path)


def _same(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)


def stem_of(data: str) -> str:
    name = Path(os.path.abspath(data)).name
    return re.sub(r"(\.[A-Za-z0-9]{1,7})?(\.gz)?$", "", name).lstrip(".-") or "model"


@contextmanager
def new_name(stem: str, suffix: str) -> Iterator[str]:
    """``stem``, ``stem-2`` and so on: the first that is free.

    A hidden file claims it meanwhile, since another run in this folder may not have saved yet.
    """
    for number in count(1):
        name = f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"
        claim = _claim(name)
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise OSError(error.errno, error.strerror, name) from None
        try:
            if not os.path.lexists(name):
                yield name
                return
        finally:
            claim.unlink(missing_ok=True)


@contextmanager
def page_path(out: str | None, stem: str, inputs: list[str | None]) -> Iterator[str]:
    """Where to write a page: ``out``, or else a new file named after ``stem``."""
    with new_name(stem, ".html") if out is None else nullcontext(out) as path:
        check_outputs([path], inputs)
        yield path
    show(f"Wrote {path}")


def earlier_names(stem: str, suffix: str) -> list[str]:
    """The files that ``new_name`` may have given, newest first."""
    pattern = re.compile(rf"{re.escape(stem)}(-\d+)?{re.escape(suffix)}")
    names = sorted(filter(pattern.fullmatch, os.listdir()), key=os.path.getmtime, reverse=True)
    for name in names:  # a run that was killed leaves its claim; the file now holds the name
        _claim(name).unlink(missing_ok=True)
    return names


def _claim(name: str) -> Path:
    return Path(f".{name}.claim")
