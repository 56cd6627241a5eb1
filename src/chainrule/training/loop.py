"""The training loop. ``fit``, the scikit-learn estimators and ``train`` all run this one.

A loader decides the order of the samples, a trainer takes the steps in compiled code, and a rule
decides when to stop. Steps go many to a call, and a call may run through many epochs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from ..runtime.inference import means
from ..runtime.pacing import interrupt_held
from .checkpoint import Checkpointer
from .history import History
from .loaders import Loader
from .progress import Progress
from .state import TrainState
from .stopping import StoppingRule
from .trainer import Diverged, Trainer

# Called with the epoch, from 1, and its metrics. Returning True stops the training.
Callback: TypeAlias = Callable[[int, dict[str, float]], object]


class Observer(Protocol):
    def look(self, state: TrainState, steps_per_epoch: float, last: bool) -> float:
        """Called between steps, and ``last`` however the run ends. Returns the steps until next."""


@dataclass
class Loop:
    trainer: Trainer
    loader: Loader
    epochs: int
    validate: Callable[[], dict[str, float]] | None = None
    rule: StoppingRule | None = None
    callback: Callback | None = None
    checkpointer: Checkpointer | None = None
    progress: bool | None = False
    observers: Sequence[Observer] = ()

    def __post_init__(self) -> None:
        self.state, self.weights = self.trainer.state, self.trainer.weights
        self._consistent = True  # the weights and the state agree, so they may be saved

    def run(self) -> History:
        """Train to the end, put back the best weights if a rule kept any, and save."""
        state = self.state
        try:
            try:
                self._train()
            finally:
                self._observe(last=True)
            self.trainer.check_weights()
            with self._atomic():
                state.put_back_best(self.weights)
                self._save()
        except Diverged as error:
            if not state.best:
                raise
            state.put_back_best(self.weights)
            best = state.history.best_epoch
            message = f"{error} Early stopping has then put back the weights of epoch {best}."
            raise Diverged(message, error.step) from None
        except BaseException as error:
            if self._consistent or isinstance(error, KeyboardInterrupt):
                with interrupt_held():
                    self._save()
            raise
        return state.history

    def _train(self) -> None:
        state, trainer, loader = self.state, self.trainer, self.loader
        all_steps, loaded = loader.expected_steps() * self.epochs, 0
        with closing(Progress(self.progress, self.epochs, all_steps, state.step)) as bar:
            self._after_epoch()  # a resumed run may have been stopped before that
            while state.history.epochs < self.epochs and not state.stopped:
                loaded = loaded or loader.load(self._epochs_ahead())
                steps = int(min(loaded, trainer.steps_per_call(), self._observe())) if loaded else 0
                with self._atomic():
                    if steps:
                        state.record(trainer.advance(steps), steps, loader.steps_per_epoch)
                    else:  # an iterable of batches has run out
                        state.end_epochs(1)
                loaded -= steps
                self._after_epoch()
                if self.checkpointer:
                    self.checkpointer.save_if_due(self.weights, state)
                if bar.shown:
                    epoch = state.history.epochs + bool(state.batches)
                    bar.update(state.step, epoch, state.history.latest() | means(state.totals))

    def _observe(self, last: bool = False) -> float:
        steps = self.loader.expected_steps()
        return min((o.look(self.state, steps, last) for o in self.observers), default=np.inf)

    def _epochs_ahead(self) -> int:
        """How many epochs may pass before there is something to do between two."""
        if self.validate or self.callback:
            return 1
        left = self.epochs - self.state.history.epochs
        return int(min(left, self.rule.epochs_ahead())) if self.rule else left

    def _after_epoch(self) -> None:
        state, history = self.state, self.state.history
        if state.due == "validation":
            scores = {}
            if self.validate:
                self.trainer.check_weights()
                scores = self.validate()
            with self._atomic():
                history.add({f"val_{name}": value for name, value in scores.items()})
                if self.rule:
                    self._judge(self.rule)
                state.due = "callback"
        if state.due == "callback":
            state.due = "training"
            state.stopped |= asks_to_stop(self.callback, history.epochs, history.latest())

    def _judge(self, rule: StoppingRule) -> None:
        state, history = self.state, self.state.history
        last = rule.last_epoch(history)
        if history.best_epoch == history.epochs:
            self.trainer.check_weights()
            state.keep_as_best(self.weights)
        if last is None:
            return
        if last < history.epochs or state.batches:
            too_many = (history.epochs - last) * self.loader.steps_per_epoch + state.batches
            self.trainer.rewind(state.step - int(too_many))
        for values in history.values():
            del values[last:]
        state.totals, state.batches, state.stopped = {}, 0, True

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        """Ctrl-C waits for the end of the block. After another exception in it, nothing saves."""
        with interrupt_held():
            self._consistent = False
            yield
            self._consistent = True

    def _save(self) -> None:
        if self.checkpointer:
            self.checkpointer.save(self.weights, self.state)


def asks_to_stop(callback: Callback | None, epoch: int, metrics: dict[str, float]) -> bool:
    """Only True does, since a lambda such as ``file.write(…)`` returns something by the way."""
    answer = callback(epoch, metrics) if callback else None
    return isinstance(answer, bool | np.bool_) and bool(answer)
