"""Images and samples that cannot be read: a few are passed over, and many are an error."""

from __future__ import annotations

from collections.abc import Sequence

from .reading import DataError, Reading, counted, listed

MOST_NAMED = 100


def pass_over(name: str, noun: str, bad: Sequence[str], total: int, reading: Reading) -> str:
    """The note that names the ``bad`` ones among ``total``."""
    found = f"{counted(len(bad), noun)} that cannot be read"
    if len(bad) == total:
        raise DataError(f"{name}: no {noun} can be read: {listed(bad, 3)}")
    if not reading.tolerates(len(bad), total):
        raise DataError(
            f"{name}: it has {found}, of {total:,}: {listed(bad)}; --skip-bad passes over them"
        )
    return f"passed over {found}: {listed(bad, MOST_NAMED)}"
