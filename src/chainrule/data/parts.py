"""Which part of a data set a name stands for: ``seg_train``, ``Testing Set``, ``xVal``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

_PARTS = {
    "train": "train|training|trainval",
    "test": "test|testing|tests|t10k|holdout|heldout|eval|evaluation",
    "validation": "val|valid|validate|validation|dev",
}
_JOINED = "(?:x|y|data|dataset|set|images?|imgs?|labels?)?"  # as in xtrain and testset


def words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"t10k|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def part_named(name: str) -> str | None:
    """``"train"``, ``"test"`` or ``"validation"``; None if the name has none of them, or two."""
    found = [
        part
        for part, marks in _PARTS.items()
        if any(re.fullmatch(f"{_JOINED}(?:{marks}){_JOINED}", word) for word in words(name))
    ]
    return found[0] if len(found) == 1 else None


def shared_ending(*paths: Sequence[object]) -> int:
    """How many of their last steps or words are the same in all of them."""
    ends = zip(*map(reversed, paths), strict=False)
    return len(list(takewhile(lambda steps: len(set(steps)) == 1, ends)))


def is_plain(name: str) -> bool:
    """Whether the name says its part and nothing else."""
    return bool(re.fullmatch("|".join(_PARTS.values()), name.lower()))
