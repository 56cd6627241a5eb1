"""The loops of a nest: this thread's share, then cache blocks, then tiles."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...equations import Var
from ..planning.tasks import Nest
from .builder import Function, Int
from .carry import Carries
from .frame import Frame
from .tile import Tile

Ranges = Mapping[Var, tuple[Int, Int]]


def emit_nest(frame: Frame, nest: Nest) -> None:
    f, kernel = frame.f, nest.kernel
    ranges: dict[Var, tuple[Int, Int]] = {var: (0, var.size) for var in kernel.space + kernel.loops}
    strategy = frame.plan.strategy
    if strategy.deep and not frame.private and strategy.block(False) in ranges:
        ranges[strategy.block(False)] = 0, f.calc("mul", frame.chunk, strategy.group)
    if nest.split:
        tile = nest.tile.get(nest.split, 1)
        first, last = frame.share(-(-nest.split.size // tile))
        stop = f.calc("smin", f.calc("mul", last, tile), nest.split.size)
        ranges[nest.split] = f.calc("mul", first, tile), stop
    given = {strategy.thread: "%thread"} | ({nest.step: "%step"} if nest.step else {})
    blocked = [var for var in ranges if var in nest.blocks]
    carries = Carries(frame, nest, blocked)
    carries.emit(0, frame.chunk, "%thread", strategy.threads)

    def blocks(depth: int, ranges: Ranges) -> None:
        if depth == len(blocked):
            tiles(0, ranges, given, {})
            return
        var = blocked[depth]
        with f.loop(*ranges[var], nest.blocks[var]) as loop:
            carries.emit(1 + depth, loop.counter, ranges[var][0], nest.blocks[var])
            stop = f.calc("smin", f.calc("add", loop.counter, nest.blocks[var]), ranges[var][1])
            blocks(depth + 1, {**ranges, var: (loop.counter, stop)})

    def tiles(
        depth: int, ranges: Ranges, counters: Mapping[Var, Int], sizes: Mapping[Var, int]
    ) -> None:
        if depth == len(kernel.space):
            Tile(frame, nest, counters, sizes).emit(ranges)
            return
        var = kernel.space[depth]

        def inner(counter: Int, size: int) -> None:
            carries.emit(1 + len(blocked) + depth, counter, ranges[var][0], nest.tile.get(var, 1))
            tiles(depth + 1, ranges, {**counters, var: counter}, {**sizes, var: size})

        in_tiles(f, var.size, nest.tile.get(var, 1), *ranges[var], inner)

    blocks(0, ranges)


def in_tiles(
    f: Function, size: int, tile: int, start: Int, stop: Int, body: Callable[[Int, int], None]
) -> None:
    """``body(first, extent)`` for each tile in a range that starts on one. The last may be cut."""
    rest = size % tile
    if size > rest:
        with f.loop(start, f.calc("smin", stop, size - rest) if rest else stop, tile) as loop:
            body(loop.counter, tile)
    if rest and (start, stop) == (0, size):
        body(size - rest, rest)
    elif rest:
        reaches, begun = f.test("eq", stop, size), f.test("slt", start, size)
        with f.when(f.pure(f"and i1 {reaches}, {begun}")):
            body(size - rest, rest)
