"""Learning rates that change during training."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..equations.evaluator import Floats
from .checks import number, positive, settle, whole


class Schedule(ABC):
    @abstractmethod
    def rate(self, epoch: Floats, epochs: int) -> Floats:
        """The rate at each time in ``epoch``: 2.5 is halfway through the third of ``epochs``."""


def rates(lr: float | Schedule, epoch: Floats, epochs: int) -> Floats | float:
    if not isinstance(lr, Schedule):
        return lr
    values = lr.rate(epoch, epochs)
    if not np.all(np.greater_equal(values, 0)):
        raise ValueError(f"{type(lr).__name__} gave the learning rate {np.min(values)}")
    return values


def check_rate(lr: object) -> None:
    if callable(lr) and not isinstance(lr, Schedule):
        raise TypeError("a learning rate that changes is a Schedule, such as Cosine(1e-3)")
    if not isinstance(lr, Schedule):
        number("the learning rate", lr, 0)


def _ease(start: float, end: float, progress: Floats) -> Floats:
    """Half a cosine wave from ``start`` to ``end`` as ``progress`` goes from 0 to 1."""
    wave: Floats = np.cos(np.pi * np.clip(progress, 0, 1))
    return end + (start - end) * (1 + wave) / 2


@dataclass(frozen=True)
class Cosine(Schedule):
    """From ``lr`` down to ``final`` over the whole run."""

    lr: float
    final: float = 0.0

    def __post_init__(self) -> None:
        settle(self)
        number("the learning rate", self.lr, 0)
        number("the final rate", self.final, 0)

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        return _ease(self.lr, self.final, epoch / epochs)


@dataclass(frozen=True)
class OneCycle(Schedule):
    """Up from ``lr / 25`` to ``lr`` in the first share ``rise`` of the run, then down to near 0."""

    lr: float
    rise: float = 0.3

    def __post_init__(self) -> None:
        settle(self)
        number("the learning rate", self.lr, 0)
        number("rise", positive("rise", self.rise), 0, 1)

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        progress, start = epoch / epochs, self.lr / 25
        falling = _ease(self.lr, start / 1e4, (progress - self.rise) / (1 - self.rise))
        return np.where(progress < self.rise, _ease(start, self.lr, progress / self.rise), falling)


@dataclass(frozen=True)
class StepDecay(Schedule):
    """``lr``, multiplied by ``factor`` after each ``every`` epochs."""

    lr: float
    every: int
    factor: float = 0.1

    def __post_init__(self) -> None:
        settle(self)
        number("the learning rate", self.lr, 0)
        whole("every", self.every)
        number("factor", self.factor, 0)

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        return self.lr * self.factor ** np.floor(epoch / self.every)


@dataclass(frozen=True)
class WarmUp(Schedule):
    """A rate or another schedule, faded in from 0 over the first ``epochs``."""

    lr: float | Schedule
    epochs: float = 1.0

    def __post_init__(self) -> None:
        settle(self)
        check_rate(self.lr)
        positive("the warm-up's epochs", self.epochs)

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        return np.minimum(epoch / self.epochs, 1) * rates(self.lr, epoch, epochs)
