"""Epochs of ``sgd`` or ``adam`` in compiled code, on the batches that scikit-learn would draw."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from ..compiler import Array
from ..equations.evaluator import Floats
from ..facade import Network
from ..network.recipe import Recipe
from ..network.samples import Samples
from ..network.stepping import interrupt_held
from ..network.trainer import Trainer
from ..nn.optimizers import Optimizer
from ..nn.schedules import Schedule
from .rows import is_dense, room_for
from .sparse import GRADIENT, Batches, multiplied

ORDERED_AT_ONCE = 1 << 18  # places in the orders that are drawn ahead
SPARE_CYCLES = 3e7


class Rates(Schedule):
    """A rate for each of the coming epochs, from the epoch ``first``."""

    def __init__(self) -> None:
        self.first, self.values = 0, np.zeros(1)

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        return self.values[epoch.astype(np.intp) - self.first]


class Descent:
    """An optimizer and what it remembers. It lasts from one ``partial_fit`` to the next."""

    def __init__(self, optimizer: Optimizer, epochs: int, seed: int, threads: int | None) -> None:
        # None if the optimizer brings a schedule of its own.
        self.rate = None if isinstance(optimizer.lr, Schedule) else optimizer.lr
        self.rates = Rates()
        if self.rate is not None:
            optimizer = replace(optimizer, lr=self.rates)
        self.recipe = Recipe(optimizer, epochs, shuffle=False, threads=threads)
        self.seed, self.steps, self.epochs = seed, 0, 0
        self._memory: dict[str, Array] = {}  # the optimizer's, by name
        self._trainer: Trainer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trainer": None}

    def advance(self, trainer: Trainer, network: Network, steps: int) -> list[float]:
        """The sum of the reported loss over the samples, for each epoch that is touched."""
        assert trainer.memory
        with interrupt_held():
            if trainer is not self._trainer:  # it is new, and takes over from the last
                arrays = {name: a for name, a in trainer.memory.arrays.items() if name != GRADIENT}
                for name, values in self._memory.items():
                    arrays[name][...] = values
                self._memory, self._trainer = arrays, trainer
            began = perf_counter()
            try:
                records = trainer.advance(steps)
            finally:
                network.steps_trained += trainer.step - self.steps
                self.steps = trainer.step
            trainer.pace.took(steps, perf_counter() - began)
        return records[:, -1].tolist()  # type: ignore[no-any-return]

    def trainer_for(self, network: Network, dense: bool) -> Trainer:
        architecture = network.architecture if dense else multiplied(network.architecture)
        last = self._trainer
        if last and last.store is network.store and last.architecture is architecture:
            return last
        # A sparse step cannot be replayed, as part of it is taken outside compiled code.
        trainer = Trainer(architecture, network.store, self.recipe, self.seed, recovers=dense)
        trainer.step = self.steps
        return trainer

    def forget_trainer(self) -> None:
        """Free its workspace. The optimizer's memory is kept."""
        self._trainer = None


class Course:
    """A descent on one set of samples."""

    def __init__(self, descent: Descent, network: Network, samples: Samples, batch: int) -> None:
        self.descent, self.network = descent, network
        self.trainer, count = descent.trainer_for(network, is_dense(samples)), len(samples)
        self.batch, room = min(batch, count), min(batch, room_for(count))
        per_epoch, began, first = -(-count // self.batch), descent.steps, descent.epochs
        self._began, self._first = began, first

        def clock(steps: Floats) -> Floats:
            return first + (steps - began) / per_epoch

        self._sparse = None if is_dense(samples) else Batches(self.trainer, samples, clock, room)
        if not self._sparse:
            self.trainer.load(samples, self.batch, clock, room)

    def train(self, orders: Array, rates: Floats) -> Iterator[float]:
        """An epoch for each row of ``orders``. Yields each one's mean reported loss."""
        descent = self.descent
        descent.rates.first, descent.rates.values = descent.epochs, rates
        for total in map(self._sparse_epoch, orders) if self._sparse else self._epochs(orders):
            descent.epochs += 1
            yield total / orders.shape[1]

    def spare_epochs(self) -> int:
        """How many may be trained in vain at little cost, and undone by ``stop``."""
        if self._sparse:
            return 0
        return int(SPARE_CYCLES / self.trainer.workspace.plan.cycles / self.trainer.steps_per_epoch)

    def stop(self) -> None:
        """Undo any steps past the latest epoch that ``train`` has yielded."""
        descent, trainer = self.descent, self.trainer
        step = self._began + (descent.epochs - self._first) * trainer.steps_per_epoch
        if not self._sparse and step < trainer.step:
            with interrupt_held():
                trainer.rewind(step)
                self.network.steps_trained -= descent.steps - step
                descent.steps = step

    def _epochs(self, orders: Array) -> Iterator[float]:
        trainer = self.trainer
        trainer.reorder(orders)
        per_epoch, taken, so_far = trainer.steps_per_epoch, 0, 0.0
        while steps := min(trainer.pace.steps, per_epoch * len(orders) - taken):
            sums = self.descent.advance(trainer, self.network, steps)
            sums[0] += so_far
            ended, taken = (taken % per_epoch + steps) // per_epoch, taken + steps
            so_far = sums[ended] if ended < len(sums) else 0.0
            yield from sums[:ended]

    def _sparse_epoch(self, order: Array) -> float:
        assert self._sparse
        total = 0.0
        for start in range(0, len(order), self.batch):
            self._sparse.load(order[start : start + self.batch])
            total += self.descent.advance(self.trainer, self.network, 1)[0]
        return total


def draw_orders(rows: Array, epochs: int, random: np.random.RandomState | None) -> Array:
    """Up to ``epochs`` orders, each a shuffle of the one before. Without ``random``, no shuffle."""
    orders = np.empty((max(1, min(epochs, ORDERED_AT_ONCE // len(rows))), len(rows)), np.int64)
    for order in orders:
        order[...] = rows
        if random:
            random.shuffle(rows := order)
    return orders
