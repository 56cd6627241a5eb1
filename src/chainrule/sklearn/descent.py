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
from .blocks import dense_blocks, is_dense, room_for

ORDERED_AT_ONCE = 1 << 18  # places in the orders that are drawn ahead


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
        self._memory: Array | None = None
        self._trainer: Trainer | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trainer": None}

    def release(self, keep_workspace: bool) -> None:
        """Let go of the data."""
        if self._trainer and keep_workspace:
            self._trainer.release()
        else:
            self._trainer = None

    def train(
        self, network: Network, samples: Samples, orders: Array, batch_size: int, rates: Floats
    ) -> Iterator[float]:
        """An epoch for each row of ``orders``. Yields each one's mean reported loss."""
        self.rates.first, self.rates.values = self.epochs, rates
        trainer, count = self._trainer_for(network), orders.shape[1]
        batch = min(batch_size, count)
        per_epoch, began, first = -(-count // batch), self.steps, self.epochs
        loads = [orders] if is_dense(samples) else orders
        blocks = (
            block
            for rows in loads
            for block in dense_blocks(replace(samples, rows=rows), network.input_shape, batch)
        )
        so_far = 0.0
        for block in blocks:
            fresh = trainer.memory is None
            trainer.load(
                block,
                batch,
                lambda steps: first + (steps - began) / per_epoch,
                room=min(batch_size, room_for(batch)),
            )
            assert trainer.memory
            if fresh and self._memory is not None:
                trainer.memory.flat[...] = self._memory
            self._memory = trainer.memory.flat
            last = self.steps + trainer.steps_per_epoch * (len(orders) if is_dense(samples) else 1)
            while self.steps < last:
                sums = self._advance(trainer, network, min(trainer.pace.steps, last - self.steps))
                sums[0] += so_far
                ended = first + (self.steps - began) // per_epoch - self.epochs
                so_far = sums[ended] if ended < len(sums) else 0.0
                self.epochs += ended
                yield from (total / count for total in sums[:ended])

    def check_weights(self) -> None:
        if self._trainer:
            self._trainer.check_weights()

    def _advance(self, trainer: Trainer, network: Network, steps: int) -> list[float]:
        with interrupt_held():
            began = perf_counter()
            try:
                records = trainer.advance(steps)
            finally:
                network.steps_trained += trainer.step - self.steps
                self.steps = trainer.step
            trainer.pace.took(steps, perf_counter() - began)
        return records[:, -1].tolist()  # type: ignore[no-any-return]

    def _trainer_for(self, network: Network) -> Trainer:
        if not self._trainer or self._trainer.store is not network.store:
            self._trainer = Trainer(network.architecture, network.store, self.recipe, self.seed)
            self._trainer.step = self.steps
        return self._trainer


def draw_orders(rows: Array, epochs: int, random: np.random.RandomState | None) -> Array:
    """Up to ``epochs`` orders, each a shuffle of the one before. Without ``random``, no shuffle."""
    orders = np.empty((max(1, min(epochs, ORDERED_AT_ONCE // len(rows))), len(rows)), np.int64)
    orders[...] = rows
    if random:
        for number, order in enumerate(orders):
            order[...] = orders[max(0, number - 1)]
            random.shuffle(order)
    return orders
