"""One register tile: the sums of the first statement, then the other statements on the results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import inf, prod

from ...equations import Index, Read, Tensor, Var
from ..planning.statements import SUM_BLOCK, Statement
from ..planning.tasks import Nest
from ..target import LINE_BYTES
from .arithmetic import beats
from .builder import Function, Int
from .frame import Frame
from .point import Address, Formulas, Point
from .vectors import Vectors

UNBLOCKED_PRODUCTS = 1024  # a matrix product sums this many terms before it needs blocks


class Tile:
    """``counters`` give its first element, and ``sizes`` its extent along each tiled variable."""

    def __init__(
        self, frame: Frame, nest: Nest, counters: Mapping[Var, Int], sizes: Mapping[Var, int]
    ) -> None:
        self.frame, self.nest, self.counters, self.sizes = frame, nest, counters, sizes
        self.kernel, self.anchor = nest.kernel, nest.kernel.anchor
        self.across = nest.lane if nest.lane in nest.kernel.space else None
        steps = [
            range(0, n, frame.v.width if var == self.across else 1) for var, n in sizes.items()
        ]
        self.points: list[Point] = [dict(zip(sizes, at, strict=True)) for at in product(*steps)]

    def emit(self, ranges: Mapping[Var, tuple[Int, Int]]) -> None:
        """``ranges`` bound the loops of the sum."""
        formulas = Formulas(self.frame, self.counters, self.across)
        if self.nest.prefetches:
            self._prefetch(formulas)
        sums = self._sums(ranges) if self.kernel.loops else {}
        additions: dict[Address, tuple[Vectors, int, str]] = {}
        for outer in self.points:  # a point at a time, so that few values are alive at once
            v = self._vectors(outer)
            for statement in self.kernel.statements:
                (index,) = statement.at
                for address, points in self._by_address(formulas, statement, outer).items():
                    if statement is self.anchor and sums:
                        value = self._total(v, [sums[_key(point)] for point in points])
                    else:
                        value = self._combine(formulas, v, statement, points)
                    if not statement.adds:
                        formulas.registers[address, v.width] = value
                        if statement.target in self.nest.writes:
                            v.store(value, formulas.pointer(address), formulas.stride(index))
                        continue
                    narrow, stride = v, formulas.stride(index)
                    if not stride:
                        narrow, value = v.with_width(1), v.lane_sum(value)
                    if address in additions and additions[address][0].width == narrow.width:
                        value = narrow.op("fadd", additions.pop(address)[2], value)
                    elif address in additions:
                        _add(formulas, address, *additions.pop(address))
                    if _is_shared_by_points(index, self.sizes):
                        additions[address] = narrow, stride, value
                    else:
                        _add(formulas, address, narrow, stride, value)
        for address, addition in additions.items():
            _add(formulas, address, *addition)

    def _prefetch(self, formulas: Formulas) -> None:
        """Prefetch what the later statements read and write, to arrive while the sums run."""
        later = set(self.kernel.inputs()) - set(self.anchor.reads)
        line = LINE_BYTES * 8 // self.frame.v.bits
        lines: dict[tuple[Tensor, int], Address] = {}
        for statement in self.kernel.statements:
            places = [read for read in statement.reads if read in later]
            places += [Read(statement.target, statement.at)] * (
                statement.target in self.nest.writes
            )
            points = (point for outer in self.points for point in self._spread(statement, outer))
            for point, place in product(points, places):
                address = formulas.address(place.tensor, place.at[0], point)
                lines[place.tensor, address[2] // line] = address
        for address in lines.values():
            self.frame.f.prefetch(
                formulas.pointer(address), to_write=address[0] in self.nest.writes
            )

    def _vectors(self, point: Point) -> Vectors:
        full = self.frame.v
        left = self.sizes[self.across] - point[self.across] if self.across else 1
        return full.with_width(min(full.width, left))

    def _spread(self, statement: Statement, outer: Point) -> Iterator[Point]:
        """The point once for each value of the statement's unrolled variables."""
        own = [var for var in self.kernel.unrolled if var in statement.vars]
        own.sort(key=lambda var: (var in statement.table_vars, -statement.rank.coefficient(var)))
        for at in product(*(range(var.size) for var in own)):
            yield {**outer, **dict(zip(own, at, strict=True))}

    def _by_address(
        self, formulas: Formulas, statement: Statement, outer: Point
    ) -> dict[Address, list[Point]]:
        groups: dict[Address, list[Point]] = {}
        for point in self._spread(statement, outer):
            address = formulas.address(statement.target, statement.at[0], point)
            groups.setdefault(address, []).append(point)
        return groups

    @staticmethod
    def _total(v: Vectors, values: Sequence[str]) -> str:
        total = values[0]
        for value in values[1:]:
            total = v.op("fadd", total, value)
        return total

    @staticmethod
    def _combine(formulas: Formulas, v: Vectors, statement: Statement, points: list[Point]) -> str:
        """The sum, maximum or argmax of the statement's body over a few points."""
        if statement.kind == "sum":
            total = None
            for point in points:
                total = formulas.add_to(v, total, statement.body, point)
            return total or v.constant(0)
        state = [formulas.value(v, statement.body, points[0]), v.constant(0)]
        for point in points[1:]:
            state = _update_maximum(formulas, v, statement, point, state)
        return state[statement.kind == "argmax"]

    def _sums(self, ranges: Mapping[Var, tuple[Int, Int]]) -> dict[object, str]:
        """Run the first statement's loops, with an accumulator for each point."""
        anchor = self.anchor
        points = [point for outer in self.points for point in self._spread(anchor, outer)]
        # Points that share a load of the most varied operand come together, so that it needs one
        # register at a time while the other operand stays in registers.
        places = [read.at[0] for read in anchor.reads] or [Index()]
        streamed = max(places, key=lambda index: len({index.value(point) for point in points}))
        points.sort(key=streamed.value)
        along = self.nest.lane in self.kernel.loops
        widths = [self.frame.v if along else self._vectors(point) for point in points]
        first = {"sum": [0.0], "max": [-inf], "argmax": [-inf, 0.0]}[anchor.kind]
        carried = [(v.type, v.constant(number)) for v in widths for number in first]

        def step(counters: Mapping[Var, Int], values: list[str], tail: int = 0) -> list[str]:
            formulas, results = Formulas(self.frame, counters, self.nest.lane), []
            for n, (v, point) in enumerate(zip(widths, points, strict=True)):
                state = values[n * len(first) : (n + 1) * len(first)]
                if anchor.kind != "sum":
                    results += _update_maximum(formulas, v, anchor, point, state)[: len(first)]
                elif tail:
                    part = formulas.value(v.with_width(tail), anchor.body, point)
                    results.append(v.op("fadd", state[0], v.with_width(tail).resize(part, v.width)))
                else:
                    results.append(formulas.add_to(v, state[0], anchor.body, point) or state[0])
            return results

        f, zeros = self.frame.f, [value for _, value in carried]
        divided, passes = self._division()
        totals = [_Total(f, v) for v in widths if divided]

        def run(depth: int, counters: Mapping[Var, Int], values: list[str]) -> list[str]:
            if depth == len(self.kernel.loops):
                return step(counters, values)
            var = self.kernel.loops[depth]
            start, stop = self._trimmed(var, *ranges[var])
            stride, tail = 1, 0
            if var == self.nest.lane:  # innermost
                stride, tail = self.frame.v.width, var.size % self.frame.v.width
                start, stop = 0, var.size - tail

            def over(start: Int, stop: Int, values: list[str]) -> list[str]:
                state = [(kind, value) for (kind, _), value in zip(carried, values, strict=True)]
                with f.loop(start, stop, stride, state) as loop:
                    loop.values = run(depth + 1, {**counters, var: loop.counter}, loop.values)
                return loop.values

            if var == divided:
                with f.loop(start, stop, stride * passes) as block:
                    end = f.calc("smin", f.calc("add", block.counter, stride * passes), stop)
                    for total, value in zip(totals, over(block.counter, end, zeros), strict=True):
                        total.add(value)
            elif stop != 0:
                values = over(start, stop, values)
            if tail and var == divided:
                rest = step({**counters, var: stop}, zeros, tail)
                for total, value in zip(totals, rest, strict=True):
                    total.add(value)
            elif tail:
                values = step({**counters, var: stop}, values, tail)
            return values

        results = run(0, self.counters, zeros)[len(first) - 1 :: len(first)]
        results = [total.value() for total in totals] or results
        return {
            _key(point): v.lane_sum(value) if along else value
            for v, point, value in zip(widths, points, results, strict=True)
        }

    def _division(self) -> tuple[Var | None, int]:
        """The loop at which a long sum is cut into blocks, and its passes in each."""
        passes = {var: self.nest.blocks.get(var, var.size) for var in self.kernel.loops}
        if self.nest.lane in passes:
            passes[self.nest.lane] = -(-self.nest.lane.size // self.frame.v.width)
        longest = UNBLOCKED_PRODUCTS if len(self.anchor.reads) > 1 else SUM_BLOCK
        terms = 1
        if self.anchor.kind == "sum" and prod(passes.values()) > longest:
            for var in reversed(passes):
                if terms * passes[var] > SUM_BLOCK:
                    return var, SUM_BLOCK // terms
                terms *= passes[var]
        return None, 0

    def _trimmed(self, var: Var, start: Int, stop: Int) -> tuple[Int, Int]:
        """The part of a loop in which some point of the tile reads more than padding."""
        f, formulas = self.frame.f, Formulas(self.frame, self.counters, None)
        extents = {**{v: v.size for v in self.kernel.unrolled}, **self.sizes}
        for guard in self.nest.guards:
            if guard.loop != var:
                continue
            index, step = guard.index, guard.index.coefficient(var)
            if step < 0:
                index, step = guard.size - 1 - index, -step
            reaches = [c * (extents.get(v, 1) - 1) for v, c in index.terms if v != var]
            corner = formulas.whole(index)
            highest = f.calc("add", corner, sum(max(0, reach) for reach in reaches))
            lowest = f.calc("add", corner, sum(min(0, reach) for reach in reaches))
            # highest + step · var ≥ 0 and lowest + step · var < size, each rounded up
            first, last = (
                f.calc("udiv", f.calc("smax", f.calc("sub", bound + step - 1, edge), 0), step)
                for bound, edge in ((0, highest), (guard.size, lowest))
            )
            start, stop = f.calc("smax", start, first), f.calc("smin", stop, last)
        return start, stop


class _Total:
    """The sum of a long sum's blocks: in float64, and on the stack, to leave the registers free."""

    def __init__(self, f: Function, v: Vectors) -> None:
        self.v, self.wide = v, Vectors(f, "float64", v.width)
        self.place = f.variable(self.wide.type)
        self.wide.store(self.wide.constant(0), self.place)

    def add(self, value: str) -> None:
        v, wide = self.v, self.wide
        value = v.cast("fpext", v.type, value, wide.type) if v.bits < 64 else value
        wide.store(wide.op("fadd", wide.load(self.place), value), self.place)

    def value(self) -> str:
        v, total = self.v, self.wide.load(self.place)
        return v.cast("fptrunc", self.wide.type, total, v.type) if v.bits < 64 else total


def _update_maximum(
    formulas: Formulas, v: Vectors, statement: Statement, point: Point, state: Sequence[str]
) -> list[str]:
    """The largest value so far and its window position, after one more point."""
    value = formulas.value(v, statement.body, point)
    wins = beats(v, value, state[0])
    if statement.kind == "max":
        return [v.select(wins, value, state[0]), state[-1]]
    position = v.count_from(formulas.whole(statement.rank, point), 0)
    return [v.select(wins, value, state[0]), v.select(wins, position, state[1])]


def _add(formulas: Formulas, address: Address, v: Vectors, stride: int, value: str) -> None:
    pointer = formulas.pointer(address)
    v.store(v.op("fadd", v.load(pointer, stride), value), pointer, stride)


def _is_shared_by_points(index: Index, sizes: Mapping[Var, int]) -> bool:
    return any(size > 1 and not index.coefficient(var) for var, size in sizes.items())


def _key(point: Point) -> object:
    return frozenset(point.items())
