"""Prediction intervals, from the errors on held-out samples (split conformal prediction)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...data.encoding.targets import Quantities, TargetEncoding
from ...data.stored import Finite, Stored
from ...data.wording import counted, option
from ...nn.checks import number
from .scores import Evaluation

BAND, MOST_BANDS = 100, 10  # samples with like predictions, whose mean error is taken
MOST_RATIOS = 501


class Interval(NamedTuple):
    prediction: Array
    lower: Array
    upper: Array


class Margin(Stored, frozen=True):
    """How far one target's predictions miss. It holds no sample's prediction or truth.

    Dear things are missed by more than cheap ones, so errors count in units of the ``usual`` error
    of predictions near each of ``places``.
    """

    samples: int
    places: tuple[Finite, ...]
    usual: tuple[Finite, ...]
    ratios: tuple[Finite, ...]  # of error to usual error: sorted, at evenly spaced ranks

    def __post_init__(self) -> None:
        if not (len(self.places) == len(self.usual) > 0 and 0 < len(self.ratios) <= self.samples):
            raise ValueError("the margin of the intervals is malformed")

    @staticmethod
    def of(said: Array, truth: Array) -> Margin:
        errors, count = abs(said - truth), len(said)
        bands = min(max(1, count // BAND), MOST_BANDS)
        band = np.quantile(said, np.arange(1, bands) / bands).searchsorted(said)
        band = np.unique(band, return_inverse=True)[1]
        places, usual = (np.bincount(band, values) / np.bincount(band) for values in (said, errors))
        usual = np.maximum(usual, errors.mean() / 20 or 1)
        ratios = errors / np.interp(said, places, usual)
        ratios = np.quantile(ratios, np.linspace(0, 1, min(count, MOST_RATIOS)))
        rounded = tuple(float(f"{ratio:.4g}") for ratio in ratios)
        return Margin(count, tuple(places.tolist()), tuple(usual.tolist()), rounded)

    def around(self, said: Array, level: float) -> Array:
        """Half the width. A new error is as likely to take any rank among the held-out ones."""
        rank = math.ceil(round(level * (self.samples + 1), 9))
        if rank > self.samples:
            raise ValueError(
                f"an interval of {level:g} needs {math.ceil(round(level / (1 - level), 6)):,} "
                f"held-out samples, and the model had {counted(self.samples, 'sample')}; "
                f"{option('folds', 5)} holds out every sample in turn"
            )
        ratio = np.interp(rank, np.linspace(1, self.samples, len(self.ratios)), self.ratios)
        return np.asarray(ratio * np.interp(said, self.places, self.usual))


def margins_of(held_out: Evaluation) -> tuple[Margin, ...]:
    if not isinstance(held_out.target, Quantities) or not np.isfinite(held_out.answers).all():
        return ()
    return tuple(map(Margin.of, held_out.answers.T, held_out.truth.T))


def interval_of(
    answers: Array, level: float, target: TargetEncoding, margins: tuple[Margin, ...]
) -> Interval:
    """Each part has a column for each target."""
    if not 0 < number("the interval", level) < 1:
        raise ValueError(f"the interval must be between 0 and 1, such as 0.9, not {level:g}")
    if not isinstance(target, Quantities):
        raise ValueError("intervals are for numbers; for classes, take the probabilities")
    if len(margins) != target.size:
        raise ValueError(
            "the model holds no held-out errors of its present weights, so it has no intervals; "
            "train it again"
        )
    half = np.stack([m.around(said, level) for m, said in zip(margins, answers.T, strict=True)], 1)
    return Interval(answers, target.floored(answers - half), answers + half)
