"""An iterable of batches, checked, and gathered so that one native call takes many steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from ..compiler import Array
from .architecture import Architecture
from .samples import Samples, as_numbers, as_samples

Batches: TypeAlias = Iterable[tuple[Any, ...]]

# How far to read ahead, at most.
AHEAD_BYTES = 4 << 20
AHEAD_SECONDS = 0.02


def checked(architecture: Architecture, number: int, batch: Any) -> Samples:
    parts = _parts(number, batch)
    try:
        return as_samples(architecture, *parts)
    except ValueError as error:
        raise ValueError(f"batch {number}: {error}") from None


def in_groups(
    architecture: Architecture, batches: Batches, first: int, most: Callable[[], int]
) -> Iterator[tuple[Samples, int]]:
    """From batch ``first`` on: up to ``most()`` batches of one form, joined, and their number."""
    group: _Group | None = None
    for number, batch in islice(enumerate(batches), first, None):
        parts = _parts(number, batch)
        form = [(part.shape, part.dtype) for part in parts]
        if group and group.form != form:
            yield group.joined(architecture)
            group = None
        if not group:
            room = min(most(), AHEAD_BYTES // max(1, sum(part.nbytes for part in parts)))
            if room < 2 or not all(part.ndim and part.size for part in parts):
                yield checked(architecture, number, parts), 1
                continue
            group = _Group(number, form, room)
        if not group.add(parts):
            yield group.joined(architecture)
            group = None
    if group:
        yield group.joined(architecture)


class _Group:
    """It copies each batch, since a reader may fill the same buffer again."""

    def __init__(self, first: int, form: list[tuple[Any, Any]], room: int) -> None:
        self.first, self.form, self.room, self.count = first, form, room, 0
        self.stacks = [np.empty((room, *shape), dtype) for shape, dtype in form]
        self.deadline = perf_counter() + AHEAD_SECONDS

    def add(self, parts: list[Array]) -> bool:
        """Whether it would take another."""
        for stack, part in zip(self.stacks, parts, strict=True):
            stack[self.count] = part
        self.count += 1
        return self.count < self.room and perf_counter() < self.deadline

    def joined(self, architecture: Architecture) -> tuple[Samples, int]:
        parts = [stack[: self.count].reshape(-1, *stack.shape[2:]) for stack in self.stacks]
        try:
            return as_samples(architecture, *parts), self.count
        except ValueError:
            for place in range(self.count):  # to name the batch at fault
                checked(architecture, self.first + place, [stack[place] for stack in self.stacks])
            raise


def _parts(number: int, batch: Any) -> list[Array]:
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3) or np.isscalar(batch[0]):
        raise ValueError("y is missing; without it, x must yield (x, y) or (x, y, weights) batches")
    try:
        parts = [as_numbers("x", batch[0]), as_numbers("y", batch[1])]
        if len(batch) == 3 and batch[2] is not None:
            parts.append(as_numbers("sample_weight", batch[2]))
    except ValueError as error:
        raise ValueError(f"batch {number}: {error}") from None
    return parts
