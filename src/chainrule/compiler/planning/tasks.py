"""The pieces of work that a step is made of. Each reads and writes flat buffers."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TypeAlias

from ...equations import Index, Recurrence, Tensor, Var
from .fusion import Kernel
from .layout import Transposition


@dataclass(frozen=True)
class Guard:
    """The product being summed is zero unless ``0 <= index < size``, so ``loop`` can stop short."""

    loop: Var
    index: Index
    size: int
    inside: float  # the share of points in range


@dataclass(frozen=True, eq=False)
class _Task:
    label: str
    reads: tuple[Tensor, ...]
    writes: tuple[Tensor, ...]


@dataclass(frozen=True, eq=False)
class Nest(_Task):
    """A kernel with every loop decided. Its ``space`` and ``loops`` go outermost first."""

    kernel: Kernel
    lane: Var | None
    tile: dict[Var, int]
    blocks: dict[Var, int]
    guards: tuple[Guard, ...]
    prefetches: bool  # what a tile reads and writes after its sums is prefetched before them
    split: Var | None  # the loop that threads share; with none, one thread does it all
    cycles: float  # for all steps
    step: Var | None  # in a recurrence: the variable whose value it is handed

    @property
    def multiply_adds(self) -> int:
        anchor = self.kernel.anchor
        if not self.kernel.loops or len(anchor.reads) < 2:
            return 0
        return round(anchor.points * prod(guard.inside for guard in self.guards))


@dataclass(frozen=True, eq=False)
class Repeat(_Task):
    """Run the nests in turn for each step of a recurrence."""

    recurrence: Recurrence
    nests: tuple[Nest, ...]


@dataclass(frozen=True, eq=False)
class Transpose(_Task):
    shape: Transposition


@dataclass(frozen=True, eq=False)
class Clear(_Task):
    """Set a buffer to zero."""


@dataclass(frozen=True, eq=False)
class Gather(_Task):
    """Copy the batch's samples in, a row each: one buffer for each of ``Program.gathered``."""

    row_strides: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Deliver(_Task):
    """Copy each sample's row out to the caller's array for this result."""

    result: Tensor
    row_stride: int


@dataclass(frozen=True, eq=False)
class Exchange(_Task):
    """Have the caller sum these buffers over all processes."""


Task: TypeAlias = Nest | Repeat | Transpose | Clear | Gather | Deliver | Exchange


@dataclass
class Stage:
    """Tasks that run between two barriers."""

    tasks: list[Task]
    private: bool = False  # each thread runs all of the tasks on each of its chunks
    prepares: bool = False  # it runs only when the stored values have changed

    @property
    def leaves(self) -> list[Task]:
        """The tasks, with a recurrence's nests in its place."""
        parts = (task.nests if isinstance(task, Repeat) else [task] for task in self.tasks)
        return [task for part in parts for task in part]
