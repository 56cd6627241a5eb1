"""``sgd`` and ``adam``: the training loop, on the batches that scikit-learn would draw."""

from __future__ import annotations

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Array
from ..equations.evaluator import Floats
from ..nn.optimizers import Optimizer
from ..nn.schedules import Schedule
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from ..training.config import TrainConfig
from ..training.loaders import Loader
from ..training.loop import Loop
from ..training.state import TrainState
from ..training.trainer import Diverged, Trainer
from .convergence import Convergence, Rates
from .rows import capacity_for, is_dense
from .sparse import SparseBatches, multiplied
from .validation import Validation

USUAL_BATCH = 200
ORDERED_AT_ONCE = 1 << 18  # places in the orders that are drawn ahead
SPARE_CYCLES = 3e7  # that may be trained in vain and undone, to save returns to Python


class Descent:
    """An optimizer and its state, which last from one ``partial_fit`` to the next.

    ``model`` is the estimator: its parameters are read, and its fitted attributes are set.
    """

    def __init__(self, model: Any, optimizer: Optimizer, weights: Weights) -> None:
        scheduled = isinstance(optimizer.lr, Schedule)
        self.rates = Rates(0.0 if isinstance(optimizer.lr, Schedule) else optimizer.lr)
        optimizer = optimizer if scheduled else replace(optimizer, lr=self.rates)
        self.config = TrainConfig(optimizer, model.max_iter, shuffle=False, threads=model.threads)
        self.state, self.epochs = TrainState.of(weights), 0
        self._trainer: Trainer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trainer": None}

    def run(
        self,
        model: Any,
        weights: Weights,
        samples: Samples,
        validation: Validation | None,
        random: np.random.RandomState,
        incremental: bool,
    ) -> None:
        """One call of ``fit`` or, if ``incremental``, of ``partial_fit``."""
        trainer, state = self._trainer_for(weights, is_dense(samples)), self.state
        loader = ShuffledLoader(model, trainer, samples, random, self.rates, self.epochs)
        rule = Convergence(model, len(samples), self.rates, loader.spare_epochs, bool(validation))
        if model.early_stopping:
            first = weights.flat.copy()
        try:
            Loop(trainer, loader, 1 if incremental else model.max_iter, validation, rule).run()
            loader.give_back_unused_orders()
            if not (state.stopped or incremental):
                _warn(
                    f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached while "
                    "the model was still improving. Raise max_iter to go further."
                )
        except KeyboardInterrupt:
            state.put_back_best(weights)
            warnings.warn("Training interrupted by user.", stacklevel=4)
        except Diverged as error:
            if model.early_stopping and not state.best:
                weights.edit()[...] = first
            if not (model.early_stopping and np.isfinite(model.best_validation_score_)):
                raise
            rule.note(np.nan, np.nan, np.nan)
            _warn(f"The loss overflowed at step {error.step}, so the best epoch before it is kept.")
        finally:
            trainer.release()
            self.epochs += state.history.epochs
            self.state = TrainState(state.seed, state.steps_before, state.step, memory=state.memory)
            trainer.state, self._trainer = self.state, trainer if incremental else None

    def _trainer_for(self, weights: Weights, dense: bool) -> Trainer:
        architecture = weights.architecture if dense else multiplied(weights.architecture)
        last = self._trainer
        if last and last.weights is weights and last.architecture is architecture:
            return last
        # A sparse step cannot be replayed, as part of it is taken outside compiled code.
        return Trainer(weights, self.config, self.state, architecture, snapshots=dense)


class ShuffledLoader(Loader):
    """Each epoch's order is a shuffle of the one before, drawn from ``random``."""

    def __init__(
        self,
        model: Any,
        trainer: Trainer,
        samples: Samples,
        random: np.random.RandomState,
        rates: Rates,
        epochs_before: int,
    ) -> None:
        count, wanted = len(samples), model.batch_size
        if wanted != "auto" and wanted > count:
            warnings.warn(f"batch_size is clipped to the {count} samples", stacklevel=5)
        wanted = USUAL_BATCH if wanted == "auto" else int(wanted)
        self.model, self.trainer, self.random, self.rates = model, trainer, random, rates
        self.batch, capacity = min(wanted, count), min(wanted, capacity_for(count))
        self.steps_per_epoch, self.epochs_before = -(-count // self.batch), epochs_before
        # A generator that others draw from too must be left as scikit-learn leaves it.
        self._shared = model.shuffle and not isinstance(model.random_state, Integral)
        self._shuffles = self._shared or (model.shuffle and self.batch < count)
        self._orders: Array = np.atleast_2d(np.asarray(samples.rows))
        first_step, per_epoch = trainer.state.step, self.steps_per_epoch

        def clock(steps: Floats) -> Floats:
            return epochs_before + (steps - first_step) / per_epoch

        self._sparse, self.spare_epochs = None, 0
        if is_dense(samples):
            trainer.load(samples, self.batch, clock, capacity)
            self.spare_epochs = int(SPARE_CYCLES / trainer.workspace.binary.cycles / per_epoch)
        else:
            self._sparse = SparseBatches(trainer, samples, clock, capacity)

    def load(self, epochs: int) -> int:
        state, count = self.trainer.state, self._orders.shape[1]
        if not state.batches:
            epochs = 1 if self._sparse else max(1, min(epochs, ORDERED_AT_ONCE // count))
            self._drawn_at = state.history.epochs
            self._random_state = self.random.get_state(legacy=False) if self._shared else None
            self._draw(epochs)
            self.rates.plan(self.model, self.epochs_before + self._drawn_at, epochs, count)
        if self._sparse:
            self._sparse.load(self._orders[0, state.batches * self.batch :][: self.batch])
            return 1
        self.trainer.reorder(self._orders)
        return epochs * int(self.steps_per_epoch)

    def give_back_unused_orders(self) -> None:
        used = self.trainer.state.history.epochs - self._drawn_at
        if self._random_state and used < len(self._orders):
            self.random.set_state(self._random_state)
            self._draw(used)

    def _draw(self, epochs: int) -> None:
        rows, self._orders = self._orders[-1], np.empty((epochs, self._orders.shape[1]), np.int64)
        for order in self._orders:
            order[...] = rows
            if self._shuffles:
                self.random.shuffle(rows := order)


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
