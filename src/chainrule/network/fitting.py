"""A run of epochs around the trainer: history, validation, early stopping and checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..compiler import Array
from ..nn.schedules import Schedule
from .batches import Batches, checked, in_groups
from .checkpoint import Keeper
from .graph import Objective
from .history import History
from .inference import Inference, metrics
from .options import check_monitor
from .progress import Progress
from .recipe import EarlyStopping
from .run_state import RunState
from .samples import Samples
from .stepping import interrupt_held
from .trainer import Diverged, Trainer

# Called with the epoch, from 1, and its metrics. Returning True stops the training.
Callback: TypeAlias = Callable[[int, dict[str, float]], object]


class Run:
    """The state changes only in ``_changing`` blocks, so it can be saved anywhere between them."""

    def __init__(
        self,
        trainer: Trainer,
        inference: Inference,
        validation: Samples | None,
        early_stopping: EarlyStopping | None,
        callback: Callback | None,
        progress: bool | None,
        keeper: Keeper | None = None,
    ) -> None:
        self.trainer, self.inference, self.keeper = trainer, inference, keeper
        self.recipe, self.ranks = trainer.recipe, trainer.ranks
        self.validation, self.early_stopping, self.callback = validation, early_stopping, callback
        self.show_progress = progress if self.ranks.rank == 0 else False
        self.state, self._whole = RunState(), True

    def train(self, data: Samples | Batches) -> History:
        judging = {"validation": _arrays(self.validation), "early_stopping": self.early_stopping}
        self.ranks.same(**judging)
        if self.keeper:
            rows = {"rows": data.rows if isinstance(data, Samples) else None}
            self.state = self.keeper.begin(self.recipe, self._identity(data) | judging | rows)
        try:
            self._on_samples(data) if isinstance(data, Samples) else self._on_batches(data)
            self.trainer.check_weights()
            with self._changing():
                self.state.put_back_best(self.trainer.store)
                self._save()
        except Diverged as error:
            if not self.state.best:
                raise
            self.state.put_back_best(self.trainer.store)
            best = self.state.history.best_epoch
            message = f"{error} Early stopping has then put back the weights of epoch {best}."
            raise Diverged(message, error.step) from None
        except BaseException as error:
            if self._whole or isinstance(error, KeyboardInterrupt):
                with interrupt_held():
                    self._save()
            raise
        return self.state.history

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Ctrl-C waits for the end of the block. After any other exception in it, none saves."""
        with interrupt_held():
            self._whole = False
            yield
            self._whole = True

    def _identity(self, data: Samples | Batches) -> dict[str, object]:
        """Batches that are made on demand are known only by their number."""
        if isinstance(data, Samples):
            return {"x": data.x, "y": data.y, "sample_weight": data.weights}
        if isinstance(data, list | tuple):
            architecture = self.trainer.architecture
            return {"x": [_arrays(checked(architecture, *pair)) for pair in enumerate(data)]}
        return {"x": f"{len(data)} batches" if isinstance(data, Sized) else "batches"}

    def _on_samples(self, samples: Samples) -> None:
        trainer, state, batch = self.trainer, self.state, self.recipe.batch_size
        self._load(samples, batch)
        state.scoring = samples.objective.scoring
        per_epoch = trainer.steps_per_epoch
        last = self.recipe.epochs * per_epoch
        # With nothing to do between epochs, one native call may run through many of them.
        pauses = self.ranks.agree(bool(self.validation or self.early_stopping or self.callback))
        with closing(Progress(self.show_progress, self.recipe.epochs, last, trainer.step)) as bar:
            self._end_epoch()
            while trainer.step < last and not state.stopped:
                stop = (state.history.epochs + 1) * per_epoch if pauses else last
                steps = min(self.ranks.agree(trainer.pace.steps), stop - trainer.step)
                with self._changing():
                    began = perf_counter()
                    records = trainer.advance(steps)
                    records[0] += state.sums
                    ended = trainer.step // per_epoch - state.history.epochs
                    state.sums = records[ended] if ended < len(records) else np.zeros(1)
                    trainer.pace.took(steps, perf_counter() - began)
                    if ended:
                        self._note(records[:ended], len(samples))
                self._end_epoch()
                self._report(bar, trainer.step % per_epoch * batch)

    def _on_batches(self, batches: Batches) -> None:
        trainer, state, epochs = self.trainer, self.state, self.recipe.epochs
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
        if self.keeper:
            with self._changing():
                self.keeper.restore(trainer)
        steps = per_epoch and per_epoch * epochs
        with closing(Progress(self.show_progress, epochs, steps, trainer.step)) as bar:
            self._end_epoch()
            while state.history.epochs < epochs and not state.stopped:
                for group in in_groups(trainer.architecture, batches, state.batches, self._most):
                    self._take(*group, per_epoch or 1)
                    self._report(bar, state.seen)
                if not state.seen:
                    raise ValueError(f"there were no batches in epoch {state.history.epochs + 1}")
                with self._changing():
                    self._note(state.sums[None], state.seen)
                    state.sums, state.batches, state.seen = np.zeros(1), 0, 0
                self._end_epoch()
                self._report(bar, 0)

    def _most(self) -> int:
        """Batches for one call. The clock decides, so it is 1 wherever the grouping would show."""
        shows = self.recipe.augment or self.ranks.size > 1
        return 1 if shows or self.trainer.memory is None else self.trainer.pace.steps

    def _take(self, samples: Samples, steps: int, per_epoch: int) -> None:
        trainer, state = self.trainer, self.state
        if not trainer.step:
            state.scoring = samples.objective.scoring
        samples = replace(samples, objective=replace(samples.objective, scoring=state.scoring))
        self._load(samples, len(samples) // steps, lambda step: step / per_epoch, state.room)
        with self._changing():
            state.sums = state.sums + trainer.advance(steps)[0]
            state.batches, state.seen = state.batches + steps, state.seen + len(samples)
            state.room = trainer.workspace.executable.batch
            trainer.check_weights()

    def _load(self, samples: Samples, *arguments: Any) -> None:
        first = self.trainer.memory is None
        self.trainer.load(samples, *arguments)
        if first and self.early_stopping:
            check_monitor(self.early_stopping, samples, self.validation)
        if first and self.keeper:
            with self._changing():
                self.keeper.restore(self.trainer)

    def _note(self, records: Array, samples: int) -> None:
        for name, values in self._means(records, samples).items():
            self.state.history.setdefault(name, []).extend(values)
        self.state.due = "validation"

    def _means(self, records: Array, samples: int) -> dict[str, list[float]]:
        graph = self.trainer.architecture.graph(Objective(scoring=self.state.scoring), False)
        return metrics(graph, records, samples)

    def _end_epoch(self) -> None:
        state, history, store = self.state, self.state.history, self.trainer.store
        if state.due == "validation":
            scores = self._validate(self.validation) if self.validation else {}
            with self._changing():
                history.add({f"val_{name}": value for name, value in scores.items()})
                if self.early_stopping:
                    self.trainer.check_weights()
                    state.judge(self.early_stopping, store)
                state.due = "callback"
        if state.due == "callback":
            weights, latest = store.version, history.latest()
            state.due = "training"
            wish = self.callback(history.epochs, latest) if self.callback else None
            state.stopped |= isinstance(wish, bool | np.bool_) and bool(wish)
            if store.version is not weights:
                self.trainer.forget_copy()
            state.stopped = self.ranks.agree(state.stopped)

    def _validate(self, samples: Samples) -> dict[str, float]:
        self.trainer.check_weights()
        threads = self.recipe.threads
        return self.ranks.average(lambda part: self.inference.evaluate(part, threads), samples)

    def _report(self, bar: Progress, seen: int) -> None:
        state = self.state
        if self.keeper:
            self.keeper.save_if_due(self.trainer, state)
        if bar.shown:
            running = self._means(state.sums[None], seen) if seen else {}
            values = state.history.latest() | {name: mean for name, (mean,) in running.items()}
            bar.update(self.trainer.step, state.history.epochs + bool(seen), values)

    def _save(self) -> None:
        if self.keeper:
            self.keeper.save(self.trainer, self.state)


def _arrays(samples: Samples | None) -> Sequence[Array | None] | None:
    return (samples.x, samples.y, samples.weights, samples.rows) if samples else None
