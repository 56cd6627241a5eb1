"""Compensated summation, for long sums that are added up in memory.

Such a sum has two halves. Terms are added to the first. Every so often a carry adds the first to
the second and leaves only the rounding error behind, so the first stays small and rounds little.
The reader of the sum adds both.
"""

from __future__ import annotations

from math import inf

from ...equations import Tensor, Var
from ..planning.statements import SUM_BLOCK
from ..planning.tasks import Nest
from .builder import Int
from .frame import Frame


class Carries:
    """A nest's loops are numbered from the outside: 0 for chunks, then cache blocks, then tiles."""

    def __init__(self, frame: Frame, nest: Nest, blocked: list[Var]) -> None:
        self.frame, strategy = frame, frame.plan.strategy
        loops = [(Var("chunk", 0), -(-strategy.chunks // strategy.threads) if frame.private else 1)]
        loops += [(var, -(-var.size // nest.blocks[var])) for var in blocked]
        for var in nest.kernel.space:
            loops.append((var, -(-nest.blocks.get(var, var.size) // nest.tile.get(var, 1))))
        self.due: list[tuple[int, int, Tensor]] = []  # in which loop, after how many passes
        for statement in (s for s in nest.kernel.statements if s.carries):
            additions = 1
            for level, (var, passes) in reversed(list(enumerate(loops))):
                if statement.at[0].coefficient(var):
                    continue
                if additions * passes > SUM_BLOCK:
                    period = 1 << (SUM_BLOCK // additions).bit_length() - 1
                    self.due.append((level, period, statement.target))
                    break
                additions *= passes

    def emit(self, level: int, counter: Int, start: Int, step: int) -> None:
        """Emit the carries that are due as a pass of the loop at ``level`` begins."""
        f = self.frame.f
        for period, buffer in (due[1:] for due in self.due if due[0] == level):
            since = f.calc("urem", f.calc("sub", counter, start), period * step)
            with f.when(f.test("eq", since, 0), rarely=True):
                self._carry(buffer)

    def _carry(self, buffer: Tensor) -> None:
        frame, plan, f = self.frame, self.frame.plan, self.frame.f
        stride, width = plan.memory.thread_stride, frame.v.width
        half = (buffer.size - (plan.strategy.threads - 1) * stride) // 2
        own = frame.v.at(frame.base(buffer), f.calc("mul", "%thread", stride))
        whole = half - half % width
        for start, stop, v in ((0, whole, frame.v), (whole, half, frame.v.with_width(1))):
            with f.loop(start, stop, v.width) as loop:
                first = v.at(own, loop.counter)
                second = v.at(first, half)
                recent, earlier = v.load(first), v.load(second)
                total = v.op("fadd", earlier, recent)
                lost = v.op("fsub", recent, v.op("fsub", total, earlier))
                v.store(v.select(v.compare("olt", v.call("fabs", total), inf), lost, 0.0), first)
                v.store(total, second)
