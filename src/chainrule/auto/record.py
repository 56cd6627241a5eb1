"""What a model remembers of its training."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..data.stored import Finite, Stored
from ..training.history import History
from .metrics.intervals import Margin
from .splits.seen import Seen


class Curve(Stored, frozen=True):
    name: str
    values: tuple[int | Finite, ...]

    @staticmethod
    def all_of(named: Mapping[str, float | Sequence[float]]) -> tuple[Curve, ...]:
        """A curve for each name, without those that hold a NaN or an infinity, as JSON cannot."""
        curves = (
            Curve(name, tuple(value) if isinstance(value, Sequence) else (value,))
            for name, value in named.items()
        )
        return tuple(curve for curve in curves if all(map(math.isfinite, curve.values)))


class Record(Stored, frozen=True):
    data: str = ""  # its name
    seen: str = ""  # a checksum of its samples
    run: str = ""  # a fingerprint of all that the weights depend on
    layers: str = ""
    flags: str = ""
    samples: int = 0
    curves: tuple[Curve, ...] = ()
    rehearsed: bool = False  # the curves are of a cross-validation fold, not of the final run
    best_epoch: int | None = None
    scores: tuple[Curve, ...] = ()  # one value each, on the test part
    trained: Seen | None = None  # which samples were trained on
    leaks: tuple[str, ...] = ()  # columns that restate the target
    margins: tuple[Margin, ...] = ()  # for each quantity, from the samples of the scores

    def __post_init__(self) -> None:
        if any(len(score.values) != 1 for score in self.scores):
            raise ValueError("a score must be one number")

    def history(self) -> History:
        history = History({curve.name: list(curve.values) for curve in self.curves})
        history.best_epoch = self.best_epoch
        return history
