"""How one column of a table becomes inputs of the network.

Each kind reads its column once, learns its scaling from the training rows alone, and then writes
``width`` inputs for any rows. All are centred, so zeros stand for an average row.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from ...arrays import Array
from ..stored import Finite, Stored
from ..tables import (
    Levels,
    Spelling,
    Table,
    level_key,
    match_levels,
    missing_beside,
    spelling_groups,
)
from ..tables.spellings import PLAIN
from ..tables.units import HOURS_FIRST
from ..wording import counted, listed

FURTHEST = 1e6  # standard deviations; float32 sums stay finite
LONG_TAIL = 3.0  # skewness
MAX_CATEGORIES = 1000
CATEGORY_CELLS = 1 << 25  # a column's share of memory; only long tables feel it
RARE = 5  # a level that fewer rows have may point to one person, so it is not stored
CONTACT = re.compile(
    r"[\w.+-]@[\w-]+\.\w"  # e-mail
    r"|(?<![\w.])(\+\d[\d ()./-]{7,}|\(\d{2,5}\)[\d .-]{6,}"  # telephone
    r"|\d{3}[ .-]\d{3}[ .-]\d{3}|0\d{2,4}[ /-]\d[\d -]{5,})\d"
    r"|^(\d{1,3}\.){3}\d{1,3}$"  # IP address
    r"|^\d+\w? [A-Z].* (St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd)\b"  # street
)
DAY = 86_400
CYCLES = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}


def centre_and_scale(values: Array) -> tuple[float, float]:
    centre, scale = float(values.mean(dtype=float)), float(values.std(dtype=float))
    return centre, scale if scale > 1e-14 * abs(centre) else 1.0


def standardised(values: Array, centre: Array | float, scale: Array | float) -> Array:
    return np.asarray(np.nan_to_num(np.clip((values - centre) / scale, -FURTHEST, FURTHEST)))


def _write_cycle(seconds: Array, length: float, out: Array) -> None:
    angle = 2 * np.pi * (seconds / length % 1)
    out[:, 0], out[:, 1] = np.nan_to_num(np.sin(angle)), np.nan_to_num(np.cos(angle))


class Number(Stored, frozen=True):
    """Standardised. A missing cell gets the mean, and a flag if training had such cells.

    A long tail squeezes most values together, so it adds a second input on a log-like scale.
    A time of day adds its place in the day's cycle.
    """

    name: str
    centre: Finite
    scale: Finite
    flagged: bool
    tail: tuple[Finite, ...] = ()  # median and spread, then the centre and scale of the asinh
    spelling: Spelling = PLAIN
    reach: tuple[Finite, ...] = ()  # of the training rows, in whole standard deviations
    daily: bool = False

    def __post_init__(self) -> None:
        if len(self.tail) not in (0, 4) or len(self.reach) not in (0, 2):
            raise ValueError(f"the column {self.name!r} has an incomplete scale")

    @staticmethod
    def learn(name: str, values: Array, spelling: Spelling) -> Number:
        known = values[~np.isnan(values)]
        centre, scale = centre_and_scale(known)
        z, tail = (known - centre) / scale, tuple[float, ...]()
        if abs((z * z * z).mean()) > LONG_TAIL:
            low, median, high = np.percentile(known, [25, 50, 75]).tolist()
            if high > low:
                squeezed = np.arcsinh((known - median) / (high - low))
                tail = median, high - low, *centre_and_scale(squeezed)
        reach = math.floor(z.min()), math.ceil(z.max())
        daily = spelling.unit == HOURS_FIRST and bool(DAY / 4 < np.ptp(known) <= known.max() <= DAY)
        return Number(name, centre, scale, len(known) < len(values), tail, spelling, reach, daily)

    def features(self) -> list[str]:
        extra = ["log scale"] * bool(self.tail) + ["sin of day", "cos of day"] * self.daily
        extra += ["missing"] * self.flagged
        return [self.name, *(f"{self.name} ({word})" for word in extra)]

    def read(self, table: Table, name: str) -> Array:
        return table.numbers(name, self.spelling)

    def is_far(self, values: Array) -> Array:
        """Further outside the training rows' range than that range is wide."""
        low, high = self.reach or (-math.inf, math.inf)
        z = (values - self.centre) / self.scale
        return np.asarray((z < 2 * low - high) | (z > 2 * high - low))

    def write(self, values: Array, out: Array) -> None:
        out[:, 0] = standardised(values, self.centre, self.scale)
        if self.tail:
            median, spread, centre, scale = self.tail
            out[:, 1] = standardised(np.arcsinh((values - median) / spread), centre, scale)
        if self.daily:
            _write_cycle(values, DAY, out[:, 1 + bool(self.tail) :])
        if self.flagged:
            out[:, -1] = np.isnan(values)


class Date(Stored, frozen=True):
    """The time as a number, and its place in each cycle that the training rows span twice."""

    name: str
    time: Number
    cycles: tuple[str, ...]
    order: str | None  # of day and month, where the training file showed it

    def __post_init__(self) -> None:
        if not set(self.cycles) <= set(CYCLES):
            raise ValueError(f"the column {self.name!r} has an unknown cycle")

    @staticmethod
    def learn(name: str, seconds: Array, order: str | None, spelling: Spelling) -> Date:
        known = seconds[~np.isnan(seconds)]
        cycles = tuple(
            cycle
            for cycle, length in CYCLES.items()
            if np.ptp(known) >= 1.5 * length and np.ptp(known % length) > length / 4
        )
        time = replace(Number.learn(name, seconds, spelling), tail=())
        return Date(name, time, cycles, order)

    def features(self) -> list[str]:
        waves = (f"{self.name} ({wave} of {c})" for c in self.cycles for wave in ("sin", "cos"))
        return [*waves, *self.time.features()]

    def read(self, table: Table, name: str) -> Array:
        return table.dates(name, self.order, self.time.spelling)[0]

    def write(self, seconds: Array, out: Array) -> None:
        for place, cycle in enumerate(self.cycles):
            _write_cycle(seconds, CYCLES[cycle], out[:, 2 * place :])
        self.time.write(seconds, out[:, 2 * len(self.cycles) :])


class Category(Stored, frozen=True):
    """An input for each level, "" being a missing cell. Any other value gets the average.

    With "" as its only level, it tells just whether the cell is missing.
    """

    name: str
    levels: tuple[str, ...]
    shares: tuple[Finite, ...]

    def __post_init__(self) -> None:
        if len(self.levels) != len(self.shares):
            raise ValueError(f"the column {self.name!r} needs a share for each level")

    @staticmethod
    def learn(name: str, levels: Levels) -> Category:
        rows = len(levels.codes)
        least = np.clip(rows // 10, 2, RARE)  # in a tiny table every level is rare
        groups = spelling_groups(levels).items()
        counts = Counter(
            {text: n for text, n in groups if n >= least and not CONTACT.search(text[:200])}
        )
        if missing := np.count_nonzero(levels.codes < 0):
            counts[""] = int(missing)
        most = min(MAX_CATEGORIES, max(32, CATEGORY_CELLS // rows))
        commonest = sorted(counts, key=lambda text: (-counts[text], level_key(text)))[:most]
        kept = sorted(commonest, key=level_key)
        return Category(name, tuple(kept), tuple(counts[text] / rows for text in kept))

    def features(self) -> list[str]:
        return [f"{self.name} = {level or 'missing'}" for level in self.levels]

    def read(self, table: Table, name: str) -> Array:
        levels = table.levels(name, missing_beside(self.levels))
        if self.levels == ("",):
            return np.where(levels.codes < 0, 0, -1)
        places = self.places(levels)
        if new := [
            repr(levels.texts[at][:30]) for at in np.unique(levels.codes[places < 0]) if at >= 0
        ]:
            table.notes.append(
                f"{name}: {counted(len(new), 'new or rare value')} taken as average "
                f"({listed(new, 3)})"
            )
        return places

    def places(self, levels: Levels) -> Array:
        """Each cell's place among this column's levels, or -1."""
        return np.asarray(np.array(match_levels([*levels.texts, ""], self.levels))[levels.codes])

    def write(self, places: Array, out: Array) -> None:
        known = np.flatnonzero(places >= 0)
        np.multiply(places[:, None] >= 0, np.negative(self.shares, dtype=out.dtype), out=out)
        out[known, places[known]] += 1


Column: TypeAlias = Number | Date | Category
