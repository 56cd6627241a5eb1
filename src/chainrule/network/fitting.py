"""A run of epochs around the trainer: history, validation, early stopping and callbacks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..compiler import Array
from ..nn.schedules import Schedule
from .history import History
from .inference import Inference, metrics
from .progress import Progress
from .recipe import EarlyStopping
from .samples import Samples, as_samples
from .stepping import interrupt_held
from .trainer import Trainer

# Called with the epoch, from 1, and its metrics. Returning True stops the training.
Callback: TypeAlias = Callable[[int, dict[str, float]], object]
Batches: TypeAlias = Iterable[tuple[Any, ...]]


class Run:
    def __init__(
        self,
        trainer: Trainer,
        inference: Inference,
        validation: Samples | None,
        early_stopping: EarlyStopping | None,
        callback: Callback | None,
        progress: bool | None,
    ) -> None:
        self.trainer, self.inference, self.recipe = trainer, inference, trainer.recipe
        self.validation, self.early_stopping, self.callback = validation, early_stopping, callback
        self.show_progress = progress if trainer.ranks.rank == 0 else False
        self.history = History(loss=[])
        self.sums: Array | float = 0.0  # of the metrics, over this epoch's samples so far
        self.best_score = math.inf
        self.best_weights: Array | None = None
        self.stopped = False

    def on_samples(self, samples: Samples) -> History:
        trainer, batch = self.trainer, self.recipe.batch_size
        trainer.load(samples, batch)
        per_epoch = trainer.steps_per_epoch
        last = self.recipe.epochs * per_epoch
        # With nothing to do between epochs, one native call may run through many of them.
        pauses = bool(self.validation or self.early_stopping or self.callback)
        progress = Progress(self.show_progress, self.recipe.epochs, last, trainer.step)
        try:
            while trainer.step < last and not self.stopped:
                stop = (self.history.epochs + 1) * per_epoch if pauses else last
                steps = min(trainer.ranks.agree(trainer.pace.steps), stop - trainer.step)
                with interrupt_held():
                    began = perf_counter()
                    records = trainer.advance(steps)
                    records[0] += self.sums
                    ended = trainer.step // per_epoch - self.history.epochs
                    self.sums = records[ended] if ended < len(records) else 0.0
                    trainer.pace.took(steps, perf_counter() - began)
                    self._note(records[:ended], len(samples))
                if ended and pauses:
                    self._end_epoch()
                self._show(progress, trainer.step % per_epoch * batch)
            return self._finish()
        finally:
            progress.close()

    def on_batches(self, batches: Batches) -> History:
        trainer, epochs = self.trainer, self.recipe.epochs
        if epochs > 1 and isinstance(batches, Iterator):
            raise ValueError(
                "a generator of batches runs out after one epoch; pass a list, or an object whose "
                "__iter__ starts again"
            )
        per_epoch = len(batches) if isinstance(batches, Sized) else None
        if per_epoch is None and isinstance(self.recipe.optimizer.lr, Schedule):
            raise ValueError(
                "a schedule must know the length of an epoch: give the batches a __len__"
            )
        progress = Progress(self.show_progress, epochs, per_epoch and per_epoch * epochs, 0)
        try:
            while self.history.epochs < epochs and not self.stopped:
                seen, self.sums = 0, 0.0
                for number, batch in enumerate(batches):
                    samples = self._checked(number, batch)
                    with interrupt_held():
                        trainer.load(samples, len(samples), lambda steps: steps / (per_epoch or 1))
                        self.sums += trainer.advance(1)[0]
                        trainer.check_weights()
                    seen += len(samples)
                    self._show(progress, seen)
                if not seen:
                    raise ValueError(f"there were no batches in epoch {self.history.epochs + 1}")
                self._note(np.atleast_2d(self.sums), seen)
                self._end_epoch()
                self._show(progress, 0)
            return self._finish()
        finally:
            progress.close()

    def _checked(self, number: int, batch: tuple[Any, ...]) -> Samples:
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise ValueError(
                "y is missing; without it, x must yield (x, y) or (x, y, weights) batches"
            )
        try:
            samples = as_samples(self.trainer.architecture, *batch)
        except ValueError as error:
            raise ValueError(f"batch {number}: {error}") from None
        if not self.trainer.step:  # the first batch settles whether there is an accuracy
            self._scoring = samples.objective.scoring
        return replace(samples, objective=replace(samples.objective, scoring=self._scoring))

    def _note(self, records: Array, samples: int) -> None:
        for name, values in metrics(self.trainer.graph, records, samples).items():
            self.history.setdefault(name, []).extend(values)

    def _end_epoch(self) -> None:
        history = self.history
        if self.validation:
            self.trainer.check_weights()
            scores = self.inference.evaluate(self.validation, self.recipe.threads)
            history.add({f"val_{name}": value for name, value in scores.items()})
        latest = {name: values[-1] for name, values in history.items()}
        if stopping := self.early_stopping:
            if stopping.monitor not in latest:
                raise ValueError(
                    f"cannot stop on {stopping.monitor!r}; there is {', '.join(latest)}"
                )
            score = latest[stopping.monitor] * (-1 if "accuracy" in stopping.monitor else 1)
            if score < self.best_score - stopping.min_delta or history.best_epoch is None:
                self.best_score, history.best_epoch = score, history.epochs
                self.best_weights = self.trainer.store.flat.copy()
            self.stopped = history.epochs - history.best_epoch >= stopping.patience
        if self.callback:
            weights = self.trainer.store.version
            wish = self.callback(history.epochs, latest)
            self.stopped |= isinstance(wish, bool | np.bool_) and bool(wish)
            if self.trainer.store.version is not weights:
                self.trainer.forget_copy()
        self.stopped = self.trainer.ranks.agree(self.stopped)

    def _show(self, progress: Progress, seen: int) -> None:
        if not progress.shown:
            return
        values = {name: series[-1] for name, series in self.history.items() if series}
        if seen:
            running = metrics(self.trainer.graph, np.atleast_2d(self.sums), seen)
            values |= {name: series[0] for name, series in running.items()}
        progress.update(self.trainer.step, self.history.epochs + bool(seen), values)

    def _finish(self) -> History:
        self.trainer.check_weights()
        if self.best_weights is not None:
            self.trainer.store.flat[...] = self.best_weights
            self.trainer.store.changed()
        return self.history
