"""Choose, by a model of the processor, what lies along the lanes and what is held in registers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf, prod

from ....equations import Tensor, Var
from ....equations.indices import is_one_to_one, vars_of
from ..fusion import Kernel
from ..tasks import Guard

# Cycles, on a core that starts two vector operations and two loads in each.
LATENCY = 4
LANE_SUM = 4
TILE_OVERHEAD = 12
ISSUE_WIDTH = 5
NEW_RUN = 3  # for each separate piece of a large result that a tile writes
LARGE, NEAR = 16_000, 16  # elements: in such a result, and between points of one piece
STREAMING = 1.6  # for a vector from L2
# Penalties for compile time: for each shape of left-over tile, and each copy of the epilogue.
REMAINDER_PENALTY, CODE_PRICE = 1.015, 2


@dataclass(frozen=True)
class Tiling:
    lane: Var | None  # None: scalar code
    tile: dict[Var, int]  # elements of a space variable that are done together; 1 if missing
    cycles: float


def best_tiling(
    kernel: Kernel,
    lanes: Sequence[Var | None],
    stored: Collection[Tensor],
    guards: Sequence[Guard],
    width: int,
    registers: int,
    to_beat: float = inf,
) -> Tiling | None:
    best = None
    models = [_Model(kernel, lane, stored, guards, width) for lane in lanes]
    for model in sorted(models, key=lambda model: model.at_best):
        if model.at_best >= to_beat:
            break
        for counts in model.candidates(registers):
            if (cycles := model.cycles(counts)) < to_beat:
                tile = {var: n * (width if var == model.lane else 1) for var, n in counts.items()}
                if model.lane in kernel.space:
                    tile.setdefault(model.lane, width)
                best, to_beat = Tiling(model.lane, tile, cycles), cycles
    return best


def possible_lanes(kernel: Kernel) -> list[Var | None]:
    """Variables along which something is contiguous. Only a sum may reduce across lanes."""
    places = [i for s in kernel.statements for i in (*s.at, *(read.at[0] for read in s.reads))]
    allowed = kernel.space + (kernel.loops if kernel.anchor.kind == "sum" else ())
    varying = vars_of(index for lookup in kernel.anchor.lookups for index in lookup.at)
    allowed = tuple(var for var in allowed if var not in varying)  # all lanes share an index
    return [*(var for var in allowed if any(i.coefficient(var) == 1 for i in places)), None]


class _Model:
    """The time of a kernel with one choice of lanes. Counts are of vectors, not elements."""

    def __init__(
        self,
        kernel: Kernel,
        lane: Var | None,
        stored: Collection[Tensor],
        guards: Sequence[Guard],
        width: int,
    ) -> None:
        self.kernel, self.lane, self.guards = kernel, lane, guards
        self.trips = {var: var.size for var in kernel.space + kernel.loops}
        if lane:
            self.trips[lane] = -(-lane.size // width)
        self.steps = prod(self.trips[var] for var in kernel.loops)
        used = min(width, lane.size) if lane else 1

        def price(stride: int) -> float:
            """Of a load or store: a broadcast, a whole vector, or lane by lane."""
            return 1.0 if stride == 0 else 1.05 if stride == 1 else 2.5 * used

        def copies(variables: Collection[Var]) -> int:
            return prod(var.size for var in kernel.unrolled if var in variables)

        anchor = kernel.anchor
        self.sums = copies(anchor.vars)
        # For each operand of the inner loop: its variables, its copies, and the price of a load.
        self.operands = [
            (set(i.vars), copies(i.vars), price(i.coefficient(lane) if lane else 0))
            for i in (read.at[0] for read in anchor.reads if kernel.loops)
        ]
        # With no operand broadcast, those that are read only once overflow L1 and stream from L2.
        places = [read.at for read in anchor.reads]
        all_vectors = lane and all(at[0].coefficient(lane) for at in places) and self.steps > 32
        pairs = zip(self.operands, places, strict=False)
        self.streamed = [operand for operand, at in pairs if all_vectors and is_one_to_one(at)]
        across = lane if lane in kernel.space else None
        # For each large result, the variables along which a tile's parts of it lie far apart.
        self.scattering = [
            {var for var, step in s.at[0].terms if var != lane and abs(step) > NEAR}
            for s in kernel.statements
            if s.target in stored and s.target.size > LARGE
        ]
        # Cycles for each point after its sums: the other statements, and the stores.
        self.epilogue = LANE_SUM * self.sums if lane in kernel.loops else 0.0
        for statement in kernel.statements:
            if statement is not anchor or not kernel.loops:
                self.epilogue += copies(statement.vars) * statement.cost / 2
            if statement.target in stored:
                stride = statement.at[0].coefficient(across) if across else 1
                each = price(stride) * (1.5 if statement.adds else 1) + LANE_SUM * (stride == 0)
                self.epilogue += copies(statement.at[0].vars) * each
        for read in set(kernel.inputs()) - set(anchor.reads if kernel.loops else ()):
            stride = read.at[0].coefficient(across) if across else 0
            self.epilogue += copies(read.at[0].vars) * price(stride) / 2
        inner = self.steps * self.sums * anchor.cost / 2 if kernel.loops else 0
        self.at_best = prod(self.trips[var] for var in kernel.space) * (
            inner * prod(guard.inside for guard in guards) + self.epilogue
        )

    def candidates(self, registers: int) -> Iterator[dict[Var, int]]:
        kernel = self.kernel
        yield {}
        if not kernel.loops:
            return
        capacity = (registers - 2) // self.sums  # points of a tile that fit in registers
        # Tiling pays along a variable that some operand lacks: its load then serves the whole tile.
        options = [(v, n) for v in kernel.space for n in range(2, min(capacity, self.trips[v]) + 1)]
        singles = [{var: n} for var, n in options]
        pairs = [
            {a: m, b: n}
            for (a, m), (b, n) in product(options, repeat=2)
            if a < b and m * n <= capacity and self._share_loads(a, b)
        ]
        for counts in singles + pairs:
            held = sorted(self._loads(counts, operand) for operand in self.operands)[:-1]
            scratch = 1 if kernel.anchor.cost <= 2 else 4
            sums = self.sums * prod(counts.values()) * (2 if kernel.anchor.kind == "argmax" else 1)
            if sums + sum(held) + scratch <= registers:
                yield counts

    def _share_loads(self, a: Var, b: Var) -> bool:
        return any((a in variables) != (b in variables) for variables, _, _ in self.operands)

    @staticmethod
    def _loads(counts: dict[Var, int], operand: tuple[set[Var], int, float]) -> int:
        return operand[1] * prod(n for var, n in counts.items() if var in operand[0])

    def cycles(self, counts: dict[Var, int]) -> float:
        shapes = []  # for each tiled variable: (size, how many) of whole and of left-over tiles
        for var, n in counts.items():
            whole, rest = divmod(self.trips[var], n)
            shapes.append([(n, whole), *([(rest, 1)] if rest else [])])
        steps = float(self.steps)
        for guard in self.guards:  # a loop runs for as long as any point of the tile needs it
            spread = sum((counts.get(var, 1) - 1) / var.size for var in guard.index.vars)
            steps *= min(1.0, guard.inside * (1 + spread))
        total = copies = 0.0
        for shape in product(*shapes):
            sizes = dict(zip(counts, (size for size, _ in shape), strict=True))
            points = prod(sizes.values())
            time, copies = points * self.epilogue + 1, copies + points
            for apart in self.scattering:
                time += NEW_RUN * prod(n for var, n in sizes.items() if var in apart)
            if self.kernel.loops:
                work = points * self.sums * self.kernel.anchor.cost
                loads = sum(self._loads(sizes, operand) * operand[2] for operand in self.operands)
                step = max(work / 2, loads / 2, LATENCY, (work + loads + 3) / ISSUE_WIDTH)
                step = max(step, sum(self._loads(sizes, o) for o in self.streamed) * STREAMING)
                time += steps * (step + loads / 10) + TILE_OVERHEAD
            total += time * prod(repeats for _, repeats in shape)
        untiled = prod(self.trips[var] for var in self.kernel.space if var not in counts)
        code = CODE_PRICE * copies * self.epilogue
        return total * untiled * REMAINDER_PENALTY ** (prod(map(len, shapes)) - 1) + code
