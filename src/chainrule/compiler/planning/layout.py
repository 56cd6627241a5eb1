"""Where each element of a tensor lies in its buffer.

A batched tensor is ``[block, *shape, lane]``, so an equation on one sample is, unchanged, vector
code for a block of them. A tensor that is read out of range has a margin of zeros around it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import prod

from ...equations import Expr, Index, Lookup, Read, Tensor, Var
from ...equations.expressions import rewrite
from ..abi import ALIGNMENT, offsets, round_up
from .recurrences import needed_for_one_step
from .statements import Statement, copy
from .strategy import Strategy

Margins = tuple[tuple[int, int], ...]

ROWS = -1  # as a ``last_axis``: the copy that gives each sample a row, [block, lane, *shape]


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


def copy_for_margins(
    statements: Sequence[Statement], external: Collection[Tensor]
) -> Iterator[Statement]:
    """Copy a tensor that needs a margin of zeros but is external, or is written out of range."""
    spilled: set[Tensor] = set()
    copies: dict[Tensor, Tensor] = {}

    def redirect(node: Expr) -> Expr | None:
        if isinstance(node, Read) and node.tensor in copies and not node.in_range:
            return Read(copies[node.tensor], node.at)
        return None

    for statement in statements:
        outside = [read.tensor for read in statement.reads if not read.in_range]
        for tensor in outside:
            if (tensor in external or tensor in spilled) and tensor not in copies:
                copies[tensor] = replace(tensor, name=f"{tensor.name} (padded)")
                yield copy(copies[tensor], tensor)
        if outside:
            statement = replace(statement, body=rewrite(statement.body, redirect))
        target = statement.target
        if Read(target, statement.at).in_range:
            yield statement
        elif target in external:
            widened = replace(target, name=f"{target.name} (with spill)")
            yield from (replace(statement, target=widened), copy(target, widened))
        else:
            spilled.add(target)
            yield statement


class Layout:
    """Gives a flat buffer for each tensor, and for each transposed copy of it.

    A copy is named by ``last_axis``, the axis that it moves to the end, and None is the original.
    The size of a batched buffer is that of one block.
    """

    def __init__(
        self,
        statements: Sequence[Statement],
        strategy: Strategy,
        partials: Sequence[Tensor],
        external: Collection[Tensor],
        kept_clear: Collection[Tensor],
    ) -> None:
        self.strategy, self.external = strategy, external
        self.kept_clear = kept_clear  # each step leaves these all zero for the next
        self.one_step = needed_for_one_step(statements)  # all steps of these share one place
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
        if leading and read.tensor not in self.external:
            self.planes[read.tensor] = max(leading - 1, self.planes.get(read.tensor, 0))

    def _extent(self, tensor: Tensor) -> tuple[int, ...]:
        margins = self.margins.get(tensor, ((0, 0),) * len(tensor.shape))
        shape = (1, *tensor.shape[1:]) if tensor in self.one_step else tensor.shape
        return tuple(size + sum(pair) for size, pair in zip(shape, margins, strict=True))

    def _strides(self, tensor: Tensor, last_axis: int | None = None) -> tuple[list[int], int]:
        """The stride of each axis, and the size of a block or row or of one thread's part."""
        extent = self._extent(tensor)
        order = list(range(tensor in self.partials, len(extent)))
        if last_axis is not None and last_axis != ROWS:
            order.append(order.pop(order.index(last_axis)))
        size = unit = self.strategy.lanes if tensor.batched and last_axis is None else 1
        gap = self.strategy.lanes if tensor.batched and self.strategy.lanes > 1 else ALIGNMENT
        strides = [0] * len(extent)
        for axis in reversed(order):
            if axis == self.planes.get(tensor) and size // unit % 32 == 0:
                size += unit * gap
            strides[axis], size = size, size * extent[axis]
        return strides, size

    def row_stride(self, tensor: Tensor) -> int:
        return _spaced(self._strides(tensor, ROWS)[1])

    def buffer(self, tensor: Tensor, last_axis: int | None = None) -> Tensor:
        if last_axis == ROWS and not self.transposed_copies(tensor):
            last_axis = None  # the two orders are the same
        size = self._strides(tensor, last_axis)[1]
        if tensor.batched:
            size = _spaced(size) * (self.strategy.lanes if last_axis == ROWS else 1)
        elif tensor in self.partials:
            size += (self.strategy.threads - 1) * self.thread_stride
        suffix = {None: "", ROWS: " (rows)"}.get(last_axis, f" (axis {last_axis} last)")
        return Tensor(tensor.name + suffix, (size,), tensor.batched)

    def transposed_copies(self, tensor: Tensor) -> list[int]:
        """The ``last_axis`` of each copy whose order would differ from the original's."""
        extent = self._extent(tensor)
        if tensor.batched:
            return [ROWS] if self.strategy.lanes > 1 and prod(extent) > 1 else []
        if tensor in self.partials:
            return []
        axes = [self.planes[tensor] + 1] if tensor in self.planes else range(len(extent))
        return [a for a in axes if prod(extent[a : a + 1]) > 1 and prod(extent[a + 1 :]) > 1]

    def locate(self, read: Read, block: Var, last_axis: int | None = None) -> Read:
        """The same element, as a read of a buffer at one index."""
        tensor, buffer = read.tensor, self.buffer(read.tensor, last_axis)
        strides = self._strides(tensor, last_axis)[0]
        if tensor in self.partials:
            strides[0] = self.thread_stride
        elif tensor in self.one_step:
            strides[0] = 0
        parts = [(self._located(i, block), n) for i, n in zip(read.at, strides, strict=True)]
        if tensor.batched:
            lane_stride = self.row_stride(tensor) if last_axis == ROWS else 1
            samples = (block, buffer.size), (self.strategy.lane, lane_stride)
            parts += [(Index.of(var), stride) for var, stride in samples if var.size > 1]
        margins = zip(self.margins.get(tensor, ()), strides, strict=False)
        return Read(buffer, (Index.combine(parts, sum(m[0] * stride for m, stride in margins)),))

    def _located(self, index: Index, block: Var) -> Index:
        for lookup, step in index.lookups:
            source = self.locate(Read(lookup.tensor, lookup.at), block)
            return Index(lookups=((Lookup(source.tensor, source.at, lookup.size), step),))
        return index

    def transposition(self, tensor: Tensor, last_axis: int, block: Var) -> Transposition:
        """How a transposed copy is made from the original."""
        extent, lanes = self._extent(tensor), self.strategy.lanes
        if last_axis == ROWS:
            plain = self.buffer(tensor).size, lanes
            transposed = self.buffer(tensor, ROWS).size, self.row_stride(tensor)
            size = self._strides(tensor, ROWS)[1]
            return Transposition(block.size, size, lanes, plain, transposed)
        rows, columns = extent[last_axis], prod(extent[last_axis + 1 :])
        area = self._strides(tensor)[0][last_axis - 1] if last_axis else 0
        return Transposition(prod(extent[:last_axis]), rows, columns, (area, columns), (area, rows))


def _spaced(size: int) -> int:
    """A stride for rows of this size: whole cache lines, and not so round that rows collide."""
    if size <= ALIGNMENT:
        return size
    size = round_up(size)
    return size + ALIGNMENT if size % 128 == 0 else size
