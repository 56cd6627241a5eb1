"""Saving a run as it goes, and taking it up again at the same step."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np
from msgspec import convert

from ..compiler import Array, Store
from ..nn.checks import number
from ..nn.schedules import Schedule
from .architecture import Architecture
from .files import check_writable, model_file
from .files.description import same_equations
from .files.disk import FilePath
from .files.plain import JSON, to_text
from .fingerprint import fingerprint
from .history import History
from .ranks import Ranks
from .recipe import Recipe
from .run_state import RunState
from .trainer import Trainer

USUAL_SECONDS = 2.0
USUAL_SHARE = 0.02  # of the time, at most, that is spent on saving

_PLAIN = ("due", "stopped", "batches", "seen", "room", "scoring")  # of a RunState, kept as JSON


@dataclass(frozen=True)
class Checkpoint:
    """Where ``fit`` saves as it goes. The file is also a model that ``chainrule.load`` opens.

    ``every`` is the seconds between saves: by default 2, or more if saving would otherwise take
    over 2% of the time. ``extra`` is any JSON that is to be kept in the file.
    """

    path: FilePath
    extra: Mapping[str, JSON] | None = None
    every: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path or a Checkpoint, not {self.path!r}")
        if self.every is not None:
            number("every", self.every, 0)
        to_text(dict(self.extra or {}))


@dataclass(frozen=True)
class _Found:
    """What rank 0 read, in a form that can be sent to the others."""

    seed: int
    steps_before: int
    step: int
    run: Mapping[str, JSON]
    arrays: Mapping[str, Array]


class Keeper:
    """Looks after one run's checkpoint. Only rank 0 touches the file."""

    def __init__(
        self, checkpoint: Checkpoint, architecture: Architecture, ranks: Ranks, resume: bool
    ) -> None:
        self.checkpoint, self.architecture, self.writes = checkpoint, architecture, not ranks.rank
        found = None
        if self.writes:
            check_writable(checkpoint.path)
            model_file.description(architecture)  # so that it cannot fail after the training
            found = self._read() if resume and os.path.exists(checkpoint.path) else None
        self._found = ranks.agree(found)
        self._next = perf_counter() + self._wait(0.0)

    def origin(self, seed: int, steps_trained: int, any_seed: bool) -> tuple[int, int]:
        """The network's seed and steps when the run began."""
        self._origin = seed, steps_trained
        if self._found:
            if not any_seed and seed != self._found.seed:
                raise self._refusal(f"seed {self._found.seed}, not {seed}")
            self._origin = self._found.seed, self._found.steps_before
        return self._origin

    def begin(self, recipe: Recipe, given: Mapping[str, object]) -> RunState:
        """Note what the run depends on. If it is resumed, check that, and say where it stood."""
        # At a constant rate no step depends on the number of epochs, so a run may be made longer.
        free = {"threads"} if isinstance(recipe.optimizer.lr, Schedule) else {"threads", "epochs"}
        options = {**given, **{k: v for k, v in vars(recipe).items() if k not in free}}
        self._options = {name: fingerprint(value) for name, value in options.items()}
        if not (found := self._found):
            return RunState()
        for name, now in self._options.items():
            if (then := found.run["options"].get(name)) != now:
                raise self._refusal(f"{name} {str(then)[:200]}, not {now[:200]}")
        state = self._state(found)
        if state.history.epochs + bool(state.batches or state.sums.any()) > recipe.epochs:
            raise self._refusal(f"gone past epoch {recipe.epochs}")
        return state

    def restore(self, trainer: Trainer) -> None:
        """Put back the step, the weights and, once samples are loaded, the optimizer's memory."""
        if not (found := self._found):
            return
        if trainer.memory is not None:
            _fill(trainer.memory, found.arrays, "optimizer/")
        if not trainer.step:
            _fill(trainer.store, found.arrays, "weights/")
        trainer.step = found.step
        self._found = None if trainer.memory else found

    def save_if_due(self, trainer: Trainer, state: RunState) -> None:
        if (began := perf_counter()) >= self._next:
            self.save(trainer, state, insist=False)  # another save will follow
            self._next = perf_counter() + self._wait(perf_counter() - began)

    def save(self, trainer: Trainer, state: RunState, insist: bool = True) -> None:
        # Before the first step, and once the weights have diverged, the old file is the better one.
        if not (self.writes and trainer.step and np.isfinite(trainer.store.flat).all()):
            return
        # With batches, a resumed run may end before it has loaded any.
        memory = trainer.memory.arrays if trainer.memory else {}
        memory = _group(self._found.arrays, "optimizer/") if self._found else memory
        history, (seed, steps_before) = state.history, self._origin
        run = {name: getattr(state, name) for name in _PLAIN} | {"options": self._options}
        run |= {"step": trainer.step, "metrics": list(history), "best_epoch": history.best_epoch}
        groups = {
            "optimizer": memory,
            "best": state.best.arrays if state.best else {},
            "latest": state.latest.arrays if state.latest else {},
            "history": {name: np.array(values, float) for name, values in history.items()},
            "epoch": {"sums": state.sums},
        }
        arrays = {f"{group}/{name}": a for group in groups for name, a in groups[group].items()}
        run["checksum"] = _checksum(run, arrays)
        steps, extra = steps_before + trainer.step, self.checkpoint.extra or {}
        model_file.save(
            model_file.Contents(self.architecture, trainer.store, seed, steps, extra, run, arrays),
            self.checkpoint.path,
            insist,
        )

    def _wait(self, cost: float) -> float:
        every = self.checkpoint.every
        return max(USUAL_SECONDS, cost / USUAL_SHARE) if every is None else every

    def _refusal(self, difference: str) -> ValueError:
        return ValueError(
            f"cannot resume from {os.fspath(self.checkpoint.path)}: its run had {difference}. "
            "Give the same data and options, or start afresh without resuming"
        )

    def _read(self) -> _Found:
        path = self.checkpoint.path
        contents = model_file.load(path, with_run=True)
        if not contents.run:
            raise ValueError(
                f"cannot resume from {os.fspath(path)}: it is a model, with no run to go on with"
            )
        if not same_equations(contents.architecture, self.architecture):
            raise self._refusal("other layers, or another input shape, loss or dtype")
        if self.checkpoint.extra is None:
            self.checkpoint = replace(self.checkpoint, extra=contents.extra)
        with model_file.blamed_on(path):
            run = dict(contents.run)
            if run.pop("checksum", None) != _checksum(run, contents.run_arrays):
                raise ValueError("the state of its run does not match its checksum")
            step = convert(run.get("step"), int)
            if not 0 <= step <= min(contents.steps_trained, 2**53):
                raise ValueError(f"its run cannot have taken {step} steps")
        latest = _group(contents.run_arrays, "latest/") or contents.store.arrays
        weights = {f"weights/{name}": array for name, array in latest.items()}
        arrays = {**contents.run_arrays, **weights}
        return _Found(contents.seed, contents.steps_trained - step, step, contents.run, arrays)

    def _state(self, found: _Found) -> RunState:
        run, arrays = found.run, found.arrays
        history = History({name: arrays[f"history/{name}"].tolist() for name in run["metrics"]})
        state = RunState(history, arrays["epoch/sums"], **{name: run[name] for name in _PLAIN})
        history.best_epoch = run["best_epoch"]
        if history.best_epoch:
            state.best = self.architecture.empty_store()
            _fill(state.best, arrays, "best/")
        return state


def _checksum(run: Mapping[str, JSON], arrays: Mapping[str, Array]) -> int:
    """A run's parts must agree with each other in many ways. This stands for all of them."""
    return zlib.crc32(to_text([run, fingerprint(sorted(arrays.items()))]).encode())


def _group(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _fill(store: Store, arrays: Mapping[str, Array], prefix: str) -> None:
    for name, array in store.arrays.items():
        array[...] = arrays[prefix + name]
    store.changed()
