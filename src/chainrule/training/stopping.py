"""Rules for ending a run before its last epoch."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from ..nn.checks import number, whole
from .history import History


class StoppingRule(Protocol):
    def epochs_ahead(self) -> float:
        """How many epochs may be trained before the rule is asked again."""

    def last_epoch(self, history: History) -> int | None:
        """The epoch that ends the run, if it has come. Any later ones are undone.

        If the rule makes the latest epoch ``history.best_epoch``, its weights are kept.
        """


@dataclass(frozen=True)
class EarlyStopping:
    """Stop after ``patience`` epochs that better ``monitor`` by no more than ``min_delta``.

    When ``fit`` returns, the weights of the best epoch are put back.
    """

    patience: int = 5
    monitor: str = "val_loss"
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        whole("patience", self.patience)
        if not isinstance(self.monitor, str):
            raise TypeError(f"monitor must be a name such as 'val_loss', not {self.monitor!r}")
        number("min_delta", self.min_delta, 0)

    def check_monitor(self, metrics: Collection[str]) -> None:
        if self.monitor not in metrics:
            raise ValueError(f"cannot stop on {self.monitor!r}; there is {', '.join(metrics)}")

    def epochs_ahead(self) -> float:
        return 1

    def last_epoch(self, history: History) -> int | None:
        self.check_monitor(history)
        sign, best = -1 if "accuracy" in self.monitor else 1, history.best_epoch

        def error(epoch: int) -> float:
            value = history[self.monitor][epoch - 1]
            return math.inf if math.isnan(value) else sign * value

        if best is None or error(history.epochs) < error(best) - self.min_delta:
            best = history.best_epoch = history.epochs
        return history.epochs if history.epochs - best >= self.patience else None
