"""Text that names one of a few things, however it is spelt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...arrays import Array
from .spellings import MISSING, folded, tidy


@dataclass(frozen=True)
class Levels:
    """The distinct texts of a column, sorted, and which of them each row has (-1 if missing)."""

    texts: list[str]
    codes: Array

    @staticmethod
    def of(texts: Sequence[str], codes: Array, missing: frozenset[str] = MISSING) -> Levels:
        tidied = [tidy(text) for text in texts]
        kept = sorted(text for text in set(tidied) if text.lower() not in missing)
        places = {text: place for place, text in enumerate(kept)}
        return Levels(kept, np.array([places.get(text, -1) for text in tidied] + [-1])[codes])

    def without(self, missing: frozenset[str]) -> Levels:
        kept = np.array([text.lower() not in missing for text in self.texts] + [False])
        places = np.where(kept, np.cumsum(kept) - 1, -1)
        return Levels(list(compress(self.texts, kept)), places[self.codes])

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def spread(self, values: Sequence[object] | Array, missing: object) -> Array:
        """A value for each row, from one for each text."""
        return np.asarray(np.array([*values, missing])[self.codes])

    def first_row(self, level: int) -> int:
        return int(np.argmax(self.codes == level))


def missing_beside(known: Sequence[str]) -> frozenset[str]:
    """The marks for a missing cell, but for those that training took as levels."""
    return MISSING - {text.lower() for text in known if text}


def level_key(text: str) -> str:
    """``Male`` is ``male`` and ``1.0`` is ``1``, but the genotype ``Aa`` is not ``AA``."""
    if whole := re.fullmatch(r"(-?\d+)[.,]0{1,2}", text):
        return whole[1]
    return text if len(text) <= 2 and text.lower() not in ("no", "ok") else folded(text)


def spelling_groups(levels: Levels) -> dict[str, int]:
    """The commonest spelling of each thing that occurs, and how often it does in any spelling."""
    groups: dict[str, list[tuple[int, str]]] = {}
    for text, count in zip(levels.texts, levels.counts().tolist(), strict=True):
        if count:
            groups.setdefault(level_key(text), []).append((count, text))
    return {max(group)[1]: sum(count for count, _ in group) for group in groups.values()}


def match_levels(texts: Sequence[str], known: Sequence[str]) -> list[int]:
    """Each text's place among ``known``, by the closest kind of match there is, or -1."""
    tests = (tidy, level_key, folded)
    places = [{test(text): place for place, text in enumerate(known)} for test in tests]

    def place_of(text: str) -> int:
        found = (among.get(test(text)) for test, among in zip(tests, places, strict=True))
        return next((place for place in found if place is not None), -1)

    return list(map(place_of, texts))
