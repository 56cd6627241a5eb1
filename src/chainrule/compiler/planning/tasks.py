"""The pieces of work that a step is made of. Each reads and writes flat buffers."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import TypeAlias

from ...equations import Tensor, Var
from .fusion import Kernel
from .layout import Transposition
from .lowering import Guard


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
    fetches_ahead: bool  # what a tile needs after its sums is asked for before them
    split: Var | None  # the loop that threads share; with none, one thread does it all
    cycles: float

    @property
    def multiply_adds(self) -> int:
        anchor = self.kernel.anchor
        if not self.kernel.loops or len(anchor.reads) < 2:
            return 0
        return round(anchor.points * prod(guard.inside for guard in self.guards))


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


Task: TypeAlias = Nest | Transpose | Clear | Gather | Deliver | Exchange


@dataclass
class Stage:
    """Tasks that run between two points where all threads meet."""

    tasks: list[Task] = field(default_factory=list)
    private: bool = False  # each thread runs all of the tasks on each of its chunks
    prepares: bool = False
