"""Training in a loop of one's own, a batch at a time."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..nn.graphs.architecture import Architecture
from ..runtime.pacing import interrupt_held
from ..runtime.samples import Data, as_samples
from ..runtime.store import Alias
from ..runtime.weights import Weights
from .config import TrainConfig
from .trainer import Trainer


class Stepper:
    """What ``Network.trainer`` returns. It keeps the optimizer's state from step to step.

    ``architecture`` holds the layers of ``weights``, and then those of any network that they are
    trained ``through``. That one's weights are read where they lie, and are not learned.
    """

    def __init__(
        self,
        weights: Weights,
        config: TrainConfig,
        architecture: Architecture,
        through: Weights | None,
        lock: AbstractContextManager[object],
    ) -> None:
        stored, own = architecture.forward.stored, set(weights.tensors)
        others = [tensor for tensor in stored if tensor not in own]
        shapes = [tensor.shape for tensor in through.tensors] if through else []
        if own.difference(stored) or [tensor.shape for tensor in others] != shapes:
            raise ValueError(
                "a loss that is replaced or added here cannot have parameters, and the two "
                "networks cannot have a Shared layer in common"
            )
        config = replace(config, frozen=config.frozen | {tensor.name for tensor in others})
        borrowed = Alias(through, others) if through else None
        self._trainer = Trainer(weights, config, architecture=architecture, borrowed=borrowed)
        self._clock = partial(np.minimum, config.epochs)  # to a schedule, a step is an epoch
        self._lock = lock
        self.metrics: dict[str, float] = {}  # of the latest batch: its loss, and any accuracy

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return self._trainer.state.step

    def step(self, x: Data, y: Data = None, sample_weight: ArrayLike | None = None) -> float:
        """One step of the optimizer on this batch. Returns its loss, as it was before the step."""
        trainer = self._trainer
        samples = as_samples(trainer.architecture, x, y, sample_weight)
        with self._lock, interrupt_held():
            try:
                trainer.load(samples, len(samples), self._clock)
                totals = trainer.advance(1)
                trainer.check_weights()
            finally:
                trainer.release()
        self.metrics = {name: sums.item(0) / sums.item(1) for name, sums in totals.items()}
        return self.metrics["loss"]
