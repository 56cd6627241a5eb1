"""The samples that a run is watched on, and what their numbers mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..caching import cached_property

MOST_TRAINING, MOST_HELD_OUT = 500, 1000  # samples that are scored at each moment


class Sample(NamedTuple):
    """One to look at closely. One that was drawn or typed has no target."""

    title: str
    x: Array
    y: Array | None = None


@dataclass(frozen=True)
class Examples:
    """``training`` and ``held_out`` are row numbers of ``x`` and ``y``."""

    x: Array
    y: Array
    training: Array
    held_out: Array
    classes: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    characters: str = ""  # of a text, whose samples are places in this string
    in_units: Callable[[Array], Array] = np.asarray  # from rows of outputs to quantities
    is_continuous: bool = True  # not if the network takes the inputs as indices
    bounds: float | None = None  # a plane is drawn from −bounds to bounds, wherever its dots are

    @property
    def kind(self) -> Literal["text", "plane", "curve", "image", "other"]:
        shape = self.x.shape[1:]
        if self.characters:
            return "text"
        if len(shape) == 3 and shape[-1] in (1, 3):
            return "image"
        if not self.is_continuous or self.x.dtype.kind != "f" or self.y.ndim > 2:
            return "other"
        if shape == (1,) and not self.classes:
            return "curve"
        return "plane" if shape == (2,) else "other"

    @cached_property
    def scored(self) -> dict[str, Array]:
        """The rows that the curves are measured on, by the prefix of their metrics' names."""
        training = spread(self.training, MOST_TRAINING)
        held_out = spread(self.held_out, MOST_HELD_OUT)
        return {"": training, "val_": held_out} if len(held_out) else {"": training}

    @cached_property
    def shown(self) -> Array:
        return np.concatenate(list(self.scored.values()))

    @cached_property
    def extent(self) -> Array:
        """For a plane or a curve: the lowest and the highest value that is drawn, on each axis."""
        if self.bounds:
            return np.array([[-self.bounds, self.bounds]] * 2)
        return with_margin(self.x[self.shown])

    @cached_property
    def black_and_white(self) -> tuple[float, float]:
        pixels = self.x[self.shown]
        return float(pixels.min()), float(max(pixels.max(), pixels.min() + 1e-9))

    def sample(self, number: int) -> Sample:
        if not 0 <= number < len(self.x):
            raise ValueError(f"the samples are 0 to {len(self.x) - 1}, not {number}")
        part = "held out" if number in self.held_out else "trained on"
        return Sample(f"Sample {number}, {part}", self.x[number], self.y[number])

    def text(self, x: Array) -> str:
        return "".join(self.characters[place] for place in x)


def spread(rows: Array, most: int) -> Array:
    """At most so many of the rows, evenly from all parts of the data."""
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int))


def with_margin(points: Array) -> Array:
    """A row ``(low, high)`` for each column."""
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    return np.stack([low - margin, high + margin], axis=1)
