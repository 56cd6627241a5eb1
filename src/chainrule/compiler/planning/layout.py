"""Where each element of a tensor lies in its buffer.

A batched tensor is ``[block, *shape, lane]``, so an equation on one sample is, unchanged, vector
code for a block of them. A tensor that is read out of range has a margin of zeros around it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import prod

from ...equations import Expr, Index, Read, Tensor, Var
from ...equations.expressions import rewrite
from ..abi import ALIGNMENT, offsets, round_up
from .statements import Statement, copy
from .strategy import Strategy

Margins = tuple[tuple[int, int], ...]

ROWS = -1  # the turn of a batched tensor that gives each sample a row: [block, lane, *shape]


@dataclass(frozen=True)
class Transposition:
    """``target[o, c, r] = source[o, r, c]``. Strides are for ``o``, then for the middle axis."""

    outer: int
    rows: int
    columns: int
    source_strides: tuple[int, int]
    target_strides: tuple[int, int]

    def inverse(self) -> Transposition:
        strides = self.target_strides, self.source_strides
        return Transposition(self.outer, self.columns, self.rows, *strides)


def with_room_for_margins(
    statements: Sequence[Statement], foreign: Collection[Tensor]
) -> Iterator[Statement]:
    """Copy a tensor if it needs a margin but is laid out by others, or spills into its own."""
    spilled: set[Tensor] = set()
    copies: dict[Tensor, Tensor] = {}

    def redirect(node: Expr) -> Expr | None:
        if isinstance(node, Read) and node.tensor in copies and not node.in_range:
            return Read(copies[node.tensor], node.at)
        return None

    for statement in statements:
        outside = [read.tensor for read in statement.reads if not read.in_range]
        for tensor in outside:
            if (tensor in foreign or tensor in spilled) and tensor not in copies:
                copies[tensor] = replace(tensor, name=f"{tensor.name} (padded)")
                yield copy(copies[tensor], tensor)
        if outside:
            statement = replace(statement, body=rewrite(statement.body, redirect))
        target = statement.target
        if Read(target, statement.at).in_range:
            yield statement
        elif target in foreign:
            roomy = replace(target, name=f"{target.name} (with spill)")
            yield from (replace(statement, target=roomy), copy(target, roomy))
        else:
            spilled.add(target)
            yield statement


class Layout:
    """Gives a flat buffer for each tensor, and for each *turn* of it: a copy with one axis last.

    The size of a batched buffer is that of one block.
    """

    def __init__(
        self,
        statements: Sequence[Statement],
        strategy: Strategy,
        partials: Sequence[Tensor],
        foreign: Collection[Tensor],
    ) -> None:
        self.strategy, self.foreign = strategy, foreign
        self.margins: dict[Tensor, Margins] = {}
        self.zeroed: set[Tensor] = set()  # their margins are read, and so must stay zero
        self.planes: dict[Tensor, int] = {}  # the axis whose stride has a gap added
        for statement in statements:
            for read in statement.reads:
                if self._widen(read):
                    self.zeroed.add(read.tensor)
            self._widen(Read(statement.target, statement.at))
            for read in (*statement.reads, Read(statement.target, statement.at)):
                self._separate_planes(read, statement.table_vars)
        # A thread's parts of all sums lie together, to be cleared at once, far from other threads'.
        self.partials = set(partials)
        starts, end = offsets([Tensor(p.name, (self._strides(p)[1],)) for p in partials])
        self.partial_starts = {part.name: start for part, start in starts.items()}
        self.partial_size, self.thread_stride = end, end + 2 * ALIGNMENT

    def _widen(self, read: Read) -> bool:
        if read.in_range:
            return False
        known = self.margins.get(read.tensor, ((0, 0),) * len(read.at))
        self.margins[read.tensor] = tuple(
            (max(before, -index.lowest), max(after, index.highest + 1 - size))
            for (before, after), index, size in zip(known, read.at, read.tensor.shape, strict=True)
        )
        return True

    def _separate_planes(self, read: Read, unrolled: Collection[Var]) -> None:
        """Dozens of planes that are walked side by side must not fall on the same cache sets."""
        leading = len(list(takewhile(lambda index: index.plain in unrolled, read.at)))
        if leading and read.tensor not in self.foreign:
            self.planes[read.tensor] = max(leading - 1, self.planes.get(read.tensor, 0))

    def _extent(self, tensor: Tensor) -> tuple[int, ...]:
        margins = self.margins.get(tensor, ((0, 0),) * len(tensor.shape))
        return tuple(size + sum(pair) for size, pair in zip(tensor.shape, margins, strict=True))

    def _strides(self, tensor: Tensor, turn: int | None = None) -> tuple[list[int], int]:
        """The stride of each axis, and the size of a block or row or of one thread's part."""
        extent = self._extent(tensor)
        order = list(range(tensor in self.partials, len(extent)))
        if turn is not None and turn != ROWS:
            order.append(order.pop(order.index(turn)))
        size = unit = self.strategy.lanes if tensor.batched and turn is None else 1
        gap = self.strategy.lanes if tensor.batched and self.strategy.lanes > 1 else ALIGNMENT
        strides = [0] * len(extent)
        for axis in reversed(order):
            if axis == self.planes.get(tensor) and size // unit % 32 == 0:
                size += unit * gap
            strides[axis], size = size, size * extent[axis]
        return strides, size

    def row_stride(self, tensor: Tensor) -> int:
        return _spaced(self._strides(tensor, ROWS)[1])

    def buffer(self, tensor: Tensor, turn: int | None = None) -> Tensor:
        if turn == ROWS and not self.turns(tensor):
            turn = None  # the two orders are the same
        size = self._strides(tensor, turn)[1]
        if tensor.batched:
            size = _spaced(size) * (self.strategy.lanes if turn == ROWS else 1)
        elif tensor in self.partials:
            size += (self.strategy.threads - 1) * self.thread_stride
        suffix = "" if turn is None else " (rows)" if turn == ROWS else f" (axis {turn} last)"
        return Tensor(tensor.name + suffix, (size,), tensor.batched)

    def turns(self, tensor: Tensor) -> list[int]:
        """The turns that would give another order."""
        extent = self._extent(tensor)
        if tensor.batched:
            return [ROWS] if self.strategy.lanes > 1 and prod(extent) > 1 else []
        if tensor in self.partials:
            return []
        axes = [self.planes[tensor] + 1] if tensor in self.planes else range(len(extent))
        return [a for a in axes if prod(extent[a : a + 1]) > 1 and prod(extent[a + 1 :]) > 1]

    def locate(self, read: Read, block: Var, turn: int | None = None) -> Read:
        """The same element, as a read of a buffer at one index."""
        tensor, buffer = read.tensor, self.buffer(read.tensor, turn)
        strides = self._strides(tensor, turn)[0]
        if tensor in self.partials:
            strides[0] = self.thread_stride
        parts = list(zip(read.at, strides, strict=True))
        if tensor.batched:
            lane_stride = self.row_stride(tensor) if turn == ROWS else 1
            samples = (block, buffer.size), (self.strategy.lane, lane_stride)
            parts += [(Index.of(var), stride) for var, stride in samples if var.size > 1]
        margins = zip(self.margins.get(tensor, ()), strides, strict=False)
        return Read(buffer, (Index.combine(parts, sum(m[0] * stride for m, stride in margins)),))

    def transposition(self, tensor: Tensor, turn: int, block: Var) -> Transposition:
        """How the turned buffer is made from the plain one."""
        extent, lanes = self._extent(tensor), self.strategy.lanes
        if turn == ROWS:
            plain = self.buffer(tensor).size, lanes
            turned = self.buffer(tensor, ROWS).size, self.row_stride(tensor)
            return Transposition(block.size, self._strides(tensor, ROWS)[1], lanes, plain, turned)
        rows, columns = extent[turn], prod(extent[turn + 1 :])
        area = self._strides(tensor)[0][turn - 1] if turn else 0
        return Transposition(prod(extent[:turn]), rows, columns, (area, columns), (area, rows))


def _spaced(size: int) -> int:
    """A stride for rows of this size: whole cache lines, and not so round that rows collide."""
    if size <= ALIGNMENT:
        return size
    size = round_up(size)
    return size + ALIGNMENT if size % 128 == 0 else size
