"""Where a training run stands, apart from the weights and the optimizer's memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from ..compiler import Array, Store
from .graph import Scoring
from .history import History

Due: TypeAlias = Literal["validation", "callback", "training"]


@dataclass
class RunState:
    history: History = field(default_factory=lambda: History(loss=[]))
    sums: Array = field(default_factory=lambda: np.zeros(1))  # of the metrics, in this epoch so far
    best: Store | None = None  # the weights that early stopping will put back
    due: Due = "training"  # Ctrl-C can come between the end of an epoch and what follows it
    stopped: bool = False
    # Only for an iterable of batches:
    batches: int = 0  # taken in this epoch
    seen: int = 0  # the samples in them
    room: int = 1  # the batch size that is compiled for; another would round differently
    scoring: Scoring | None = None  # the first batch settles whether there is an accuracy
