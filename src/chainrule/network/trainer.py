"""Takes steps of gradient descent in compiled code, and keeps the optimizer's memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..compiler import Array, Outcome, Store, Workspace, compile_program
from ..compiler.planning.tasks import Exchange
from ..equations.batch import COUNT
from ..equations.evaluator import Floats
from ..nn.schedules import rates
from . import programs
from .architecture import Architecture
from .programs import MAX_NORM, Feed, Rule
from .ranks import Ranks
from .recipe import Recipe, check_threads
from .samples import Samples
from .stepping import MAX_STEPS, Pace, batch_settings

# Copy the weights aside once this many cycles of training have passed for each of them.
CYCLES_BETWEEN_COPIES = 150

Clock: TypeAlias = Callable[[Floats], Floats]  # from steps to epochs, for a schedule


class Diverged(FloatingPointError):
    """The loss or the weights stopped being finite. The network keeps the last that were."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class Trainer:
    """``load`` some samples, then ``advance`` through them; ``load`` others at any time.

    If it ``recovers``, it keeps a copy from which to find the last finite weights.
    """

    def __init__(
        self,
        architecture: Architecture,
        store: Store,
        recipe: Recipe,
        seed: int,
        ranks: Ranks | None = None,
        timed: bool = False,
        recovers: bool = True,
    ) -> None:
        self.architecture, self.store, self.recipe = architecture, store, recipe
        self.ranks, self.timed, self.recovers = ranks or Ranks(), timed, recovers
        self.step = 0  # how many have been taken
        self.memory: Store | None = None  # the optimizer's; made by the first load
        self._rule = Rule.of(recipe.optimizer, clips=recipe.clip_norm is not None)
        self._workspace: Workspace | None = None
        self._copies: list[Array] = []
        self._copied_at: int | None = None
        self._version: object = None  # of the store, as the last step left it
        self.ranks.same(
            layers=architecture.layers,
            input_shape=architecture.input_shape,
            loss=architecture.loss,
            dtype=architecture.dtype,
            **{name: value for name, value in vars(recipe).items() if name != "threads"},
        )
        self.seed = self.ranks.agree(seed)

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            raise RuntimeError("load samples first")
        return self._workspace

    def load(
        self, samples: Samples, batch_size: int, clock: Clock | None = None, room: int = 1
    ) -> None:
        """Go on with these samples. Unless a ``clock`` says otherwise, each pass is an epoch.

        The code is compiled for batches of at least ``room``, so that other sizes can share it.
        """
        recipe, ranks = self.recipe, self.ranks
        ranks.same(x=samples.x, y=samples.y, sample_weight=samples.weights, rows=samples.rows)
        objective = replace(
            samples.objective,
            class_weights=recipe.class_weights is not None,
            label_smoothing=recipe.label_smoothing,
        )
        self.graph = self.architecture.graph(objective, True, recipe.frozen)
        sources, self._arrays = samples.sources(self.graph, augmented=recipe.augment is not None)
        self._samples, self._batch = len(samples), min(int(batch_size), len(samples))
        capacity = max(room, -(-self._batch // ranks.size))
        if self._workspace:  # code for a larger batch serves for a smaller one
            capacity = max(capacity, self._workspace.executable.batch)
        feed = Feed(sources, self.architecture.dtype, capacity)
        program = programs.training(self.graph, feed, self._rule, ranks.size > 1)
        if self.memory is None:
            self.memory = Store(program.stores[1], program.dtype)
            if recipe.class_weights is not None:
                self.memory[self.graph.constants[0].name][...] = recipe.class_weights
        if not self._workspace or self._workspace.program is not program:
            executable = compile_program(
                program, capacity, check_threads(recipe.threads), self.timed
            )
            self._workspace = Workspace(executable, [self.store, self.memory])
            self._workspace.exchange_by(ranks.add_up)
            if recipe.augment:
                self._workspace.augment(recipe.augment.flip, int(recipe.augment.shift))
            self.pace = Pace(self._workspace)
            self._step_cycles = ranks.agree(executable.plan.cycles)
            if ranks.size > 1:
                ranks.same(threads_and_kind_of_processor=_exchanges(self._workspace))
        self._cost_settings = objective.cost.settings() if objective.cost else {}
        self._clock = clock
        self.reorder(samples.rows)

    def reorder(self, rows: Array | None) -> None:
        """Start a new pass over as many of the loaded samples as before, given as ``rows``."""
        self.workspace.feed(
            self._arrays,
            self._batch,
            rows=rows,
            shuffle=self.recipe.shuffle and self._batch < self._samples,
            seed=(self.seed + self.step) % 2**63,
            part=(self.ranks.rank, self.ranks.size),
        )
        self.steps_per_epoch = self.workspace.steps_per_epoch
        self._loaded_at, self._copied_at = self.step, None

    def advance(self, steps: int) -> Array:
        """Returns the sums of the graph's metrics over the samples, a row for each pass touched."""
        edited = self.store.version is not self._version
        if self.ranks.begin_steps(
            range(self.step, self.step + steps), self.workspace.stores, edited
        ):
            self.forget_copy()
        cycles = (self.step - (self._copied_at or 0)) * self._step_cycles
        due = self._copied_at is None or cycles > CYCLES_BETWEEN_COPIES * self._size
        if due and self.recovers:
            self.check_weights()
            stores = self.workspace.stores
            self._copies = self._copies or [np.empty_like(store.flat) for store in stores]
            for copy, store in zip(self._copies, stores, strict=True):
                copy[...] = store.flat
            self._copied_at = self.step
        first = self.step
        outcome = self._run(steps)
        if outcome.diverged is not None:
            raise self._step_back(first + outcome.diverged, "the loss is")
        return outcome.records

    def rewind(self, step: int) -> None:
        """Go back into the latest ``advance``. Steps repeat bit for bit, so they are replayed."""
        assert self._copied_at is not None
        for copy, store in zip(self._copies, self.workspace.stores, strict=True):
            store.flat[...] = copy
            store.changed()
        self.step = self._copied_at
        while self.step < step:
            self._run(min(step - self.step, MAX_STEPS))

    def check_weights(self) -> None:
        """Weights can overflow a step before the loss shows it, so call this after the last."""
        if (self._copied_at is not None or not self.recovers) and not self._is_finite():
            raise self._step_back(self.step, "the weights are")

    def release(self) -> None:
        """Let go of the samples. The next call must be ``load``."""
        self.forget_copy()
        self._arrays = []
        if self._workspace:
            self._workspace.release()

    def forget_copy(self) -> None:
        """Call this if the weights were set from outside: the steps so far cannot be replayed."""
        self._copied_at = None

    @cached_property
    def _size(self) -> int:
        return sum(store.flat.size for store in self.workspace.stores)

    def _is_finite(self) -> bool:
        flat = self.store.flat
        return not flat.size or bool(np.isfinite(flat.min()) and np.isfinite(flat.max()))

    def _run(self, steps: int) -> Outcome:
        recipe, program, position = self.recipe, self.workspace.program, self.step - self._loaded_at
        numbers = np.arange(self.step, self.step + steps, dtype=np.float64)
        counts: Floats | float = self._batch
        if COUNT in program.settings:
            starts = (numbers - self._loaded_at) % self.steps_per_epoch * self._batch
            counts = np.minimum(self._batch, self._samples - starts)
        epoch = self._clock(numbers) if self._clock else numbers / self.steps_per_epoch
        lr = rates(recipe.optimizer.lr, epoch, recipe.epochs)
        values = recipe.optimizer.settings(lr, numbers + 1) | {MAX_NORM: recipe.clip_norm or 0.0}
        values |= batch_settings(program, self.seed, numbers, counts) | self._cost_settings
        table = programs.settings_table(program, values, steps)
        try:
            outcome = self.workspace.run(position, steps, table)
        except BaseException as error:
            self.ranks.abandon_steps(error)
            raise
        self.step, self._version = self.step + steps, self.store.version
        return outcome

    def _step_back(self, failed: int, what: str) -> Diverged:
        back, kept = 1, ""
        while self._copied_at is not None and not kept:
            self.rewind(max(self._copied_at, failed - back))
            if self.step == self._copied_at or self._is_finite():
                kept = f"The weights from before step {self.step + 1} are kept. "
            back *= 2
        return Diverged(
            f"training diverged at step {failed + 1}: {what} no longer finite. {kept}Lower the "
            "learning rate, scale the inputs and targets to about ±1, or clip the gradient.",
            failed + 1,
        )


def _exchanges(workspace: Workspace) -> list[list[tuple[str, int]]]:
    """The buffers of each sum over the ranks. Another processor might lay them out otherwise."""
    tasks = (task for task in workspace.plan.tasks if isinstance(task, Exchange))
    return [[(buffer.name, buffer.size) for buffer in task.writes] for task in tasks]
