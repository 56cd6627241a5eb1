"""The loops around a tile: their order, their cache blocks, and which one threads share."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from math import gcd, prod

from ....equations import Index, Tensor, Var
from ...abi import round_up
from ...target import LINE_BYTES
from ..fusion import Kernel
from .tiling import Tiling

RUN_BYTES = 256  # what starting a new run of memory costs, as a length of run
L2_BYTES_PER_CYCLE, L3_BYTES_PER_CYCLE, MISS_CYCLES = 32, 8, 20


class Footprints:
    """How much memory a kernel touches while its variables cover given extents."""

    def __init__(self, kernel: Kernel, stored: Collection[Tensor], itemsize: int) -> None:
        self.kernel, self.itemsize = kernel, itemsize
        reads = kernel.anchor.reads if kernel.loops else kernel.inputs()
        self.inputs = [read.at[0] for read in reads]
        self.outputs = [s.at[0] for s in kernel.statements if s.target in stored]
        self.whole = {var: var.size for var in kernel.space + kernel.loops + kernel.unrolled}

    def of(self, index: Index, extents: Mapping[Var, int], per_run: int = 0) -> int:
        runs = [(1, 1)]  # (stride, count) for each level of a nest of evenly spaced runs
        for var, step in sorted(index.terms, key=lambda term: abs(term[1])):
            (stride, count), more = runs[-1], extents.get(var, 1) - 1
            close = abs(step) <= stride * count or abs(step) * self.itemsize <= LINE_BYTES
            if close and step % stride == 0:  # it overlaps or continues the last run
                runs[-1] = stride, count + abs(step) // stride * more
            elif more:
                runs.append((abs(step), more + 1))
        return (max(LINE_BYTES, self.itemsize * runs[0][1]) + per_run) * prod(
            n for _, n in runs[1:]
        )

    def total(self, extents: Mapping[Var, int]) -> int:
        return sum(self.of(index, extents) for index in self.inputs + self.outputs)

    def after_sums(self) -> int:
        """Bytes of the results, and of what is read to finish them."""
        later = set(self.kernel.inputs()) - set(self.kernel.anchor.reads)
        return sum(self.of(i, self.whole) for i in (*self.outputs, *(r.at[0] for r in later)))

    def fetched(self, extents: Mapping[Var, int]) -> float:
        """Bytes fetched in all, if each part of this size starts afresh. Writing fetches too."""
        weights = [(index, 1) for index in self.inputs] + [(index, 2) for index in self.outputs]
        each = sum(weight * self.of(index, extents, RUN_BYTES) for index, weight in weights)
        return each * prod(size / extents[var] for var, size in self.whole.items())

    def traffic(
        self, order: Sequence[Var], tile: Mapping[Var, int], block: Mapping[Var, int], cache: int
    ) -> float:
        """Bytes brought into a cache: the first loop that overflows it starts afresh each time."""
        extents = {**block, **{var: tile.get(var, 1) for var in order}}
        for var in reversed(order):
            if self.total(extents) > cache:
                break
            extents[var] = block[var]
        return self.fetched(extents)

    def scatter(self, order: Sequence[Var], tile: Mapping[Var, int]) -> int:
        """How many runs the innermost loop writes. The prefetcher follows only long ones."""
        extents = {var: tile.get(var, 1) for var in order} | {
            v: v.size for v in self.kernel.unrolled
        }
        moving = [var for var in order if var.size > extents[var]]
        extents |= {var: var.size for var in moving[-1:]}
        runs = sum(self.of(index, extents, 1) - self.of(index, extents) for index in self.outputs)
        return runs * prod(-(-var.size // extents[var]) for var in order)


def arrange_loops(
    footprints: Footprints, tiling: Tiling, l1_bytes: int, l2_bytes: int
) -> tuple[tuple[Var, ...], tuple[Var, ...], dict[Var, int]]:
    """The order of the space loops and of the sum's loops, outermost first, and block sizes."""
    kernel, tile, whole = footprints.kernel, tiling.tile, footprints.whole
    places = footprints.inputs + footprints.outputs

    def nearest_step(var: Var) -> tuple[bool, int]:
        steps = [abs(index.coefficient(var)) for index in footprints.inputs]
        return var != tiling.lane, min(filter(None, steps), default=0)

    def farthest_step(var: Var) -> int:
        return sum(abs(index.coefficient(var)) for index in places)

    loops = tuple(sorted(kernel.loops, key=nearest_step, reverse=True))
    if kernel.anchor.kind == "argmax":
        loops = tuple(sorted(loops, key=kernel.anchor.rank.coefficient, reverse=True))
    space = tuple(sorted(kernel.space, key=farthest_step, reverse=True))
    if not kernel.loops or len(footprints.inputs) < 2:
        return space, loops, {}

    # One operand stays in L1 while the variables that it lacks run innermost.
    orders = dict.fromkeys(
        tuple(sorted(space, key=lambda v: (not stays.coefficient(v), not _in_all(v, footprints))))
        for stays in footprints.inputs
    )
    uncached = footprints.total(whole) > l2_bytes

    def cycles(choice: tuple[tuple[Var, ...], dict[Var, int]]) -> float:
        order, block = choice
        near = footprints.traffic(order, tile, block, l1_bytes * 3 // 4) / L2_BYTES_PER_CYCLE
        far = footprints.traffic(order, tile, block, l2_bytes // 2) / L3_BYTES_PER_CYCLE
        return near + uncached * (far + MISS_CYCLES * footprints.scatter(order, tile))

    blockings = [whole, _blocks(footprints, tiling, l2_bytes // 2)]
    order, block = min(((order, block) for block in blockings for order in orders), key=cycles)
    return order, loops, {var: size for var, size in block.items() if size < var.size}


def _in_all(var: Var, footprints: Footprints) -> bool:
    return all(index.coefficient(var) for index in footprints.inputs)


def _blocks(footprints: Footprints, tiling: Tiling, cache: int) -> dict[Var, int]:
    """Halve whichever extent adds the least traffic, until a block fits the cache."""
    kernel, block = footprints.kernel, dict(footprints.whole)
    divisible = kernel.anchor.adds and len(kernel.statements) == 1
    variables = kernel.space + tuple(v for v in kernel.loops if divisible and v != tiling.lane)

    while footprints.total(block) > cache:
        halves = {var: round_up(-(-block[var] // 2), tiling.tile.get(var, 1)) for var in variables}
        options = [{**block, var: half} for var, half in halves.items() if half < block[var]]
        options = [
            option for option in options if footprints.total(option) < footprints.total(block)
        ]
        if not options:
            return dict(footprints.whole)  # no blocking fits: leave the prefetcher long runs
        block = min(options, key=footprints.fetched)
    return block


def split_among_threads(
    footprints: Footprints, order: Sequence[Var], tile: Mapping[Var, int], thread: Var
) -> Var | None:
    """The loop to share out: evenly, with little read twice, and no element written by two."""

    def cost(var: Var) -> float:
        tiles = -(-var.size // tile.get(var, 1))
        share = min(var.size, -(-tiles // thread.size) * tile.get(var, 1))
        memory = footprints.total({**footprints.whole, var: share}) / footprints.total(
            footprints.whole
        )
        return share / var.size + 0.3 * memory + 0.01 * order.index(var)

    shared_outputs = [index for index in footprints.outputs if not index.coefficient(thread)]
    safe = [var for var in order if all(_separates(var, index) for index in shared_outputs)]
    return min(safe, key=cost, default=None)


def _separates(var: Var, index: Index) -> bool:
    """Whether two different values of ``var`` can never give the same index."""
    step = abs(index.coefficient(var))
    others = [(abs(s), abs(s) * (v.size - 1)) for v, s in index.terms + index.lookups if v != var]
    reach = sum(span for stride, span in others if stride < step)
    if reach >= step:
        return False
    reach += step * (var.size - 1)
    above = sorted(pair for pair in others if pair[0] >= step)
    while above and gcd(*(stride for stride, _ in above)) <= reach:
        stride, span = above.pop(0)
        if stride <= reach:
            return False
        reach += span
    return True
