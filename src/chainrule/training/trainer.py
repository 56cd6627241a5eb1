"""Takes steps of gradient descent in compiled code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import TypeAlias

import numpy as np

from ..arrays import Array
from ..compiler import Program
from ..equations.batch import COUNT
from ..equations.evaluator import Floats
from ..nn.graphs.architecture import Architecture
from ..nn.schedules import rates
from ..runtime import programs
from ..runtime.cache import compile_program
from ..runtime.inference import Inference, Totals, totals
from ..runtime.pacing import CALL_SECONDS, MAX_STEPS, Pace
from ..runtime.programs import MAX_NORM, Feed, UpdateRule
from ..runtime.samples import Samples
from ..runtime.sources import is_strided
from ..runtime.store import Store
from ..runtime.weights import Weights, run_seed
from ..runtime.workspace import RunResult, Workspace
from .config import TrainConfig, check_threads
from .state import TrainState

# Take a snapshot once this many cycles of training have passed for each value in it.
CYCLES_BETWEEN_SNAPSHOTS = 150

Clock: TypeAlias = Callable[[Floats], Floats]  # from steps to epochs, for a schedule


class Diverged(FloatingPointError):
    """The loss or the weights stopped being finite. The network keeps the last that were."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class Trainer:
    """``load`` some samples, then ``advance`` through them; ``load`` others at any time.

    Steps repeat bit for bit, so from a snapshot that it takes now and then it can go back to any
    later step, such as the last with finite weights.

    Args:
        architecture: one that stores the same tensors as that of the weights, to run in its place.
        timed: add the counters that a profile reads.
        snapshots: False where steps cannot be replayed.
        borrowed: more tensors that ``architecture`` stores, which belong to another network.
    """

    share = 0, 1  # of each batch: (this process, all processes)
    groups_batches = True  # whether batches that are read ahead may go in one call

    def __init__(
        self,
        weights: Weights,
        config: TrainConfig,
        state: TrainState | None = None,
        architecture: Architecture | None = None,
        timed: bool = False,
        snapshots: bool = True,
        borrowed: Store | None = None,
    ) -> None:
        self.weights, self.config, self.state = weights, config, state or TrainState.of(weights)
        self.architecture = architecture or weights.architecture
        self.timed, self.snapshots = timed, snapshots
        self._borrowed = [borrowed] if borrowed and borrowed.tensors else []
        self._form: object = None  # of the samples that were last loaded
        self.seed = run_seed(self.state.seed, self.state.steps_before)
        self.inference = Inference(self.architecture, weights)
        self.is_compiled = False
        self._rule = UpdateRule.of(config.optimizer, clips=config.clip_norm is not None)
        self._snapshot: list[Array] = []
        self._snapshot_step: int | None = None
        self._version: object = None  # of the weights, as the last step left them

    def load(
        self,
        samples: Samples,
        batch_size: int,
        clock: Clock | None = None,
        capacity: int = 1,
        first_step: int | None = None,
    ) -> None:
        """Go on with these samples. Unless a ``clock`` says otherwise, each pass is an epoch.

        The code is compiled for batches of at least ``capacity``, so that other sizes share it.
        ``first_step`` is that of the first pass, if it began earlier.
        """
        self._drop_snapshot()
        objective, self._arrays = samples.objective, samples.arrays()
        self._samples, self._batch = len(samples), min(int(batch_size), len(samples))
        capacity = max(capacity, -(-self._batch // self.share[1]))
        if self.is_compiled:  # code for a larger batch serves for a smaller one
            capacity = max(capacity, self.workspace.executable.batch)
        form = objective, capacity, [(array.dtype, is_strided(array)) for array in self._arrays]
        if form != self._form:  # quick to compare, which a program is not
            self._choose_program(samples, capacity)
            self._form = form
        self._settings = objective.cost.settings() if objective.cost else {}
        self._settings[MAX_NORM] = self.config.clip_norm or 0.0
        self._clock = clock
        self.reorder(samples.rows, first_step)

    def reorder(self, rows: Array | None, first_step: int | None = None) -> None:
        """Start a new pass over as many of the loaded samples as before, given as ``rows``."""
        self._drop_snapshot()
        self._first_step = self.state.step if first_step is None else first_step
        self.workspace.feed(
            self._arrays,
            self._batch,
            rows=rows,
            shuffle=self.config.shuffle and self._batch < self._samples,
            seed=(self.seed + self._first_step) % 2**63,
            part=self.share,
        )

    def steps_per_call(self, seconds: float = CALL_SECONDS) -> int:
        """As many as fit in that time, and leave Ctrl-C quick to answer."""
        return self._pace.steps(seconds)

    def advance(self, steps: int) -> Totals:
        """Take steps. The metrics have a column for each pass over the samples that is touched."""
        first, began = self.state.step, perf_counter()
        self._snapshot_if_due()
        result = self._run(steps)
        if result.diverged is not None:
            raise self._step_back(first + result.diverged, "the loss is")
        self._pace.took(steps, perf_counter() - began)
        per_pass = self.workspace.steps_per_epoch
        seen = np.full(len(result.records), self._samples)  # but for the first pass and the last:
        seen[-1] = min(self._samples, self._batch * ((self._position - 1) % per_pass + 1))
        seen[0] -= self._batch * ((self._position - steps) % per_pass)
        return totals(self.graph, result.records, seen)

    def evaluate(self, samples: Samples) -> dict[str, float]:
        return self.inference.evaluate(samples, self.config.threads)

    def rewind(self, step: int) -> None:
        """Go back to a step of the latest ``advance``."""
        assert self._snapshot_step is not None
        for values, store in zip(self._snapshot, self._stores, strict=True):
            store.edit()[...] = values
        self._count_steps(self._snapshot_step - self.state.step)
        while self.state.step < step:
            self._run(min(step - self.state.step, MAX_STEPS))

    def check_weights(self) -> None:
        """Weights can overflow a step before the loss shows it, so call this after the last."""
        if not self._was_edited() and not self._is_finite():
            raise self._step_back(self.state.step, "the weights are")

    def release(self) -> None:
        """Let go of the samples. The next call must be ``load``."""
        self._arrays, self._snapshot_step = [], None
        if self.is_compiled:
            self.workspace.release()

    def _choose_program(self, samples: Samples, capacity: int) -> None:
        config = self.config
        objective = replace(
            samples.objective,
            class_weights=config.class_weights is not None,
            label_smoothing=config.label_smoothing,
        )
        graph = self.architecture.graph(objective, True, config.frozen)
        sources = samples.sources(graph, augmented=config.augment is not None)
        feed = Feed(sources, self.architecture.dtype, capacity)
        borrowed = (store.tensors for store in self._borrowed)
        program = programs.training(graph, feed, self._rule, self.share[1] > 1, *borrowed)
        if not self.is_compiled or self.workspace.program is not program:
            self._compile(program, capacity)
        self.graph = graph

    def _compile(self, program: Program, capacity: int) -> None:
        config = self.config
        executable = compile_program(program, capacity, check_threads(config.threads), self.timed)
        memory, self.constants = (Store(tensors, program.dtype) for tensors in program.stores[1:3])
        memory.update(self.state.memory)
        if config.class_weights is not None:
            self.constants.update({self.constants.tensors[0].name: config.class_weights})
        self._stores = [self.weights, memory, self.constants]  # what a snapshot holds
        self.workspace = Workspace(executable, [*self._stores, *self._borrowed])
        if config.augment:
            self.workspace.augment(config.augment.flip, int(config.augment.shift))
        self._pace, self._step_cycles = Pace(self.workspace), executable.binary.cycles
        self.state.memory, self.is_compiled = memory.arrays, True

    def _run(self, steps: int) -> RunResult:
        config, program, first = self.config, self.workspace.program, self.state.step
        numbers = np.arange(first, first + steps, dtype=np.float64)
        per_pass = self.workspace.steps_per_epoch
        epoch = self._clock(numbers) if self._clock else numbers / per_pass
        lr = rates(config.optimizer.lr, epoch, config.epochs)
        values = config.optimizer.settings(lr, numbers + 1) | self._settings
        if COUNT in program.settings:
            starts = (numbers - self._first_step) % per_pass * self._batch
            values[COUNT.name] = np.minimum(self._batch, self._samples - starts)
        result = self._call(steps, programs.settings_table(program, values, self.seed, numbers))
        self._count_steps(steps)
        return result

    def _call(self, steps: int, settings: Array) -> RunResult:
        return self.workspace.run(self._position, steps, settings)

    @property
    def _position(self) -> int:
        """Steps since the loaded samples' first."""
        return self.state.step - self._first_step

    def _count_steps(self, steps: int) -> None:
        self.state.step += steps
        self.weights.steps_trained += steps
        self._version = self.weights.version

    def _was_edited(self) -> bool:
        """Whether the weights were set from outside, so that no snapshot leads to them."""
        return self.weights.version is not self._version

    def _snapshot_if_due(self) -> None:
        if self._snapshot_step is not None and not self._was_edited():
            cycles = (self.state.step - self._snapshot_step) * self._step_cycles
            if cycles <= CYCLES_BETWEEN_SNAPSHOTS * sum(map(len, self._snapshot)):
                return
        self._drop_snapshot()
        if self.snapshots:
            stores = self._stores
            self._snapshot = self._snapshot or [np.empty_like(store.flat) for store in stores]
            for values, store in zip(self._snapshot, stores, strict=True):
                values[...] = store.flat
            self._snapshot_step = self.state.step

    def _drop_snapshot(self) -> None:
        if self._snapshot_step is not None:
            self.check_weights()  # while there is still a way back
        self._snapshot_step = None

    def _is_finite(self) -> bool:
        flat = self.weights.flat
        return not flat.size or bool(np.isfinite(flat.min()) and np.isfinite(flat.max()))

    def _step_back(self, failed: int, what: str) -> Diverged:
        back, kept = 1, ""
        while self._snapshot_step is not None and not kept:
            self.rewind(max(self._snapshot_step, failed - back))
            if self.state.step == self._snapshot_step or self._is_finite():
                kept = f"The weights from before step {self.state.step + 1} are kept. "
            back *= 2
        return Diverged(
            f"training diverged at step {failed + 1}: {what} no longer finite. {kept}Lower the "
            "learning rate, scale the inputs and targets to about ±1, or clip the gradient.",
            failed + 1,
        )
