"""Saving a run as it goes, and taking it up again at the same step."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from ..arrays import Array
from ..io import ModelFile, check_writable, model_file
from ..io.description import same_equations
from ..io.disk import FilePath
from ..io.plain import JSON, to_text
from ..nn.checks import number
from ..runtime.weights import Weights
from .fingerprint import fingerprint
from .history import History
from .state import TrainState

USUAL_SECONDS = 2.0
USUAL_SHARE = 0.02  # of the time, at most, that is spent on saving

# The fields of a TrainState that hold arrays by name. They are stored as tensors, the rest as JSON.
_ARRAYS = ("totals", "history", "memory", "best", "latest")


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


class Checkpointer:
    """Reads and writes one run's checkpoint. Making one checks that it can be written."""

    def __init__(self, checkpoint: Checkpoint, weights: Weights) -> None:
        self.path, self.extra, self.every = checkpoint.path, checkpoint.extra, checkpoint.every
        check_writable(self.path)
        model_file.description(weights.architecture)  # so that it cannot fail after the training
        self._next = perf_counter() + self._wait(0.0)

    def read(self, weights: Weights, any_seed: bool) -> TrainState | None:
        """The state of the saved run, if there is one. It must have been one of this network."""
        if not os.path.exists(self.path):
            return None
        saved, name = model_file.load(self.path, with_run=True), os.fspath(self.path)
        if not saved.run:
            raise ValueError(f"cannot resume from {name}: it is a model, with no run to go on with")
        if not same_equations(saved.weights.architecture, weights.architecture):
            raise self._refusal("other layers, or another input shape, loss or dtype")
        with model_file.blamed_on(self.path):
            state = _state_from(dict(saved.run), saved.run_arrays)
            if not 0 <= state.step <= min(saved.weights.steps_trained, 2**53):
                raise ValueError(f"its run cannot have taken {state.step} steps")
        if not any_seed and state.seed != weights.seed:
            raise self._refusal(f"seed {state.seed}, not {weights.seed}")
        self.extra = saved.extra if self.extra is None else self.extra
        state.latest = state.latest or saved.weights.arrays
        return state

    def check_options(self, state: TrainState, options: Mapping[str, object], epochs: int) -> None:
        """Note what the run depends on. If it is resumed, that must be as it was."""
        now = {name: fingerprint(value) for name, value in options.items()}
        for name, text in now.items():
            if state.options and (then := state.options.get(name)) != text:
                raise self._refusal(f"{name} {str(then)[:200]}, not {text[:200]}")
        if state.history.epochs + bool(state.batches) > epochs:
            raise self._refusal(f"gone past epoch {epochs}")
        state.options = now

    def save_if_due(self, weights: Weights, state: TrainState) -> None:
        if (began := perf_counter()) >= self._next:
            self.save(weights, state, insist=False)  # another save will follow
            self._next = perf_counter() + self._wait(perf_counter() - began)

    def save(self, weights: Weights, state: TrainState, insist: bool = True) -> None:
        # Before the first step, and once the weights have diverged, the old file is the better one.
        if state.step and np.isfinite(weights.flat).all():
            model_file.save(
                ModelFile(weights, self.extra or {}, *_stored(state)), self.path, insist
            )

    def _wait(self, cost: float) -> float:
        return max(USUAL_SECONDS, cost / USUAL_SHARE) if self.every is None else self.every

    def _refusal(self, difference: str) -> ValueError:
        return ValueError(
            f"cannot resume from {os.fspath(self.path)}: its run had {difference}. "
            "Give the same data and options, or start afresh without resuming"
        )


def _stored(state: TrainState) -> tuple[dict[str, JSON], dict[str, Array]]:
    """The state as JSON and tensors. In the JSON, a field of arrays lists their names."""
    fields = vars(state)
    run = fields | {field: list(fields[field]) for field in _ARRAYS}
    run["best_epoch"] = state.history.best_epoch
    arrays = {f"{f}/{name}": np.asarray(a) for f in _ARRAYS for name, a in fields[f].items()}
    return run | {"checksum": _checksum(run, arrays)}, arrays


def _state_from(run: dict[str, JSON], arrays: Mapping[str, Array]) -> TrainState:
    if run.pop("checksum", None) != _checksum(run, arrays):
        raise ValueError("the state of its run does not match its checksum")
    if not run.keys() >= set(_ARRAYS):
        raise ValueError("another release wrote its run, so only its model can be loaded")
    run |= {field: {name: arrays[f"{field}/{name}"] for name in run[field]} for field in _ARRAYS}
    run["history"] = History({name: values.tolist() for name, values in run["history"].items()})
    run["history"].best_epoch = run.pop("best_epoch")
    return TrainState(**run)


def _checksum(run: Mapping[str, JSON], arrays: Mapping[str, Array]) -> int:
    """A run's parts must agree with each other in many ways. This stands for all of them."""
    return zlib.crc32(to_text([run, fingerprint(sorted(arrays.items()))]).encode())
