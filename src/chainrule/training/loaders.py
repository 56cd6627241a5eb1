"""Loaders: each decides which samples the trainer gets next."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from itertools import islice
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array
from ..nn.graphs.architecture import Architecture
from ..nn.schedules import Schedule
from ..runtime.samples import Samples, as_numbers, as_samples, named, needs_targets
from .trainer import Trainer

Batches: TypeAlias = Iterable[tuple[Any, ...]]

# How far to read ahead, at most.
AHEAD_BYTES = 4 << 20
AHEAD_SECONDS = 0.02


class Loader(ABC):
    steps_per_epoch: float  # infinite if an epoch ends only when the batches run out

    @abstractmethod
    def load(self, epochs: int) -> int:
        """Load the trainer for up to so many epochs. Returns the steps; 0 ends the epoch."""

    def expected_steps(self) -> float:
        """In an epoch, for the progress bar."""
        return self.steps_per_epoch


class ArrayLoader(Loader):
    """Arrays are loaded once. Compiled code shuffles them, and gathers each batch."""

    def __init__(self, trainer: Trainer, samples: Samples) -> None:
        self.state = trainer.state
        trainer.load(samples, trainer.config.batch_size, first_step=0)
        self.steps_per_epoch = trainer.workspace.steps_per_epoch

    def load(self, epochs: int) -> int:
        return int(epochs * self.steps_per_epoch) - self.state.batches


class BatchLoader(Loader):
    """An iterable of batches. Those of one shape are joined, so that a call takes many steps."""

    steps_per_epoch = math.inf

    def __init__(self, trainer: Trainer, batches: Batches) -> None:
        if trainer.config.epochs > 1 and isinstance(batches, Iterator):
            raise ValueError(
                "a generator of batches runs out after one epoch; pass a list, or an object whose "
                "__iter__ starts again"
            )
        if not isinstance(batches, Sized) and isinstance(trainer.config.optimizer.lr, Schedule):
            raise ValueError(
                "a schedule must know the length of an epoch: give the batches a __len__"
            )
        self.trainer, self.batches = trainer, batches
        self._groups: Iterator[tuple[Samples, int]] | None = None

    def load(self, epochs: int) -> int:
        trainer, state = self.trainer, self.trainer.state
        if self._groups is None:
            self._groups = _in_groups(trainer.architecture, self.batches, state.batches, self._most)
        samples, steps = next(self._groups, (None, 0))
        if samples is None:
            if not state.batches:
                raise ValueError(f"there were no batches in epoch {state.history.epochs + 1}")
            self._groups = None
            return 0
        forms = samples.objective.forms
        state.scoring = state.scoring or [form.scoring for form in forms]
        forms = tuple(f._replace(scoring=s) for f, s in zip(forms, state.scoring, strict=True))
        samples = replace(samples, objective=replace(samples.objective, forms=forms))
        length = self.expected_steps()
        trainer.load(samples, len(samples) // steps, lambda step: step / length, state.capacity)
        state.capacity = trainer.workspace.executable.batch
        return steps

    def expected_steps(self) -> float:
        return len(self.batches) if isinstance(self.batches, Sized) else math.inf

    def _most(self) -> int:
        """Batches to join. That depends on the clock, so it is 1 if it could change the result."""
        trainer = self.trainer
        joins = trainer.is_compiled and trainer.groups_batches and not trainer.config.augment
        return trainer.steps_per_call() if joins else 1


def identity(architecture: Architecture, data: Samples | Batches) -> dict[str, object]:
    """What a checkpoint knows data by. Batches that are made on demand have only their number."""
    if isinstance(data, Samples):
        return {**data.by_name()}
    if isinstance(data, list | tuple):
        return {
            "x": [_checked(architecture, n, _parts(architecture, n, b)) for n, b in enumerate(data)]
        }
    return {"x": f"{len(data)} batches" if isinstance(data, Sized) else "batches"}


def _as_samples(architecture: Architecture, parts: list[Array]) -> Samples:
    """From the arrays that ``_parts`` gives."""
    arrays = iter(parts)
    x = [next(arrays) for _ in architecture.input_shapes]
    y = [
        next(arrays) if needs_targets(architecture, n) else None
        for n in range(len(architecture.losses))
    ]
    return as_samples(architecture, x if len(x) > 1 else x[0], y if len(y) > 1 else y[0], *arrays)


def _checked(architecture: Architecture, number: int, parts: list[Array]) -> Samples:
    try:
        return _as_samples(architecture, parts)
    except ValueError as error:
        raise ValueError(f"batch {number}: {error}") from None


def _in_groups(
    architecture: Architecture, batches: Batches, first: int, most: Callable[[], int]
) -> Iterator[tuple[Samples, int]]:
    """From batch ``first`` on: up to ``most()`` batches of one form, joined, and their number."""
    group: _Group | None = None
    for number, batch in islice(enumerate(batches), first, None):
        parts = _parts(architecture, number, batch)
        form = [(part.shape, part.dtype) for part in parts]
        if group and group.form != form:
            yield group.joined(architecture)
            group = None
        if not group:
            capacity = min(most(), AHEAD_BYTES // max(1, sum(part.nbytes for part in parts)))
            if capacity < 2 or not all(part.ndim and part.size for part in parts):
                yield _checked(architecture, number, parts), 1
                continue
            group = _Group(number, form, capacity)
        if not group.add(parts):
            yield group.joined(architecture)
            group = None
    if group:
        yield group.joined(architecture)


class _Group:
    """It copies each batch, since a reader may fill the same buffer again."""

    def __init__(self, first: int, form: list[tuple[Any, Any]], capacity: int) -> None:
        self.first, self.form, self.capacity, self.count = first, form, capacity, 0
        self.stacks = [np.empty((capacity, *shape), dtype) for shape, dtype in form]
        self.deadline = perf_counter() + AHEAD_SECONDS

    def add(self, parts: list[Array]) -> bool:
        """Whether it would take another."""
        for stack, part in zip(self.stacks, parts, strict=True):
            stack[self.count] = part
        self.count += 1
        return self.count < self.capacity and perf_counter() < self.deadline

    def joined(self, architecture: Architecture) -> tuple[Samples, int]:
        parts = [stack[: self.count].reshape(-1, *stack.shape[2:]) for stack in self.stacks]
        try:
            return _as_samples(architecture, parts), self.count
        except ValueError:
            for place in range(self.count):  # to name the batch at fault
                _checked(architecture, self.first + place, [stack[place] for stack in self.stacks])
            raise


def _parts(architecture: Architecture, number: int, batch: Any) -> list[Array]:
    """A batch's inputs, the targets that are needed, and any weights."""
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3) or np.isscalar(batch[0]):
        raise ValueError("y is missing; without it, x must yield (x, y) or (x, y, weights) batches")
    try:
        x = named("x", batch[0], len(architecture.input_shapes)).items()
        y = named("y", batch[1], len(architecture.losses)).items()
        parts = [as_numbers(*pair) for pair in x]
        parts += (as_numbers(*pair) for n, pair in enumerate(y) if needs_targets(architecture, n))
        if len(batch) == 3 and batch[2] is not None:
            parts.append(as_numbers("sample_weight", batch[2]))
    except ValueError as error:
        raise ValueError(f"batch {number}: {error}") from None
    return parts
