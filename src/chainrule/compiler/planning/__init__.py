"""From equations to a plan: every loop, buffer and barrier decided, with no LLVM yet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...caching import cached_property
from ...equations import Tensor
from ..program import Program
from ..target import Target
from .bounds import prove_in_bounds
from .fusion import fuse
from .hoisting import hoist_slopes
from .inlining import inline
from .layout import Layout, copy_for_margins
from .lookups import clear_after_use
from .memory import Memory, plan_memory
from .nests import NestPlanner
from .phases import Style, assign_phases
from .recomputing import recompute
from .recurrences import in_runs
from .splitting import to_statements
from .stages import StageBuilder
from .statements import copy
from .strategy import Strategy, choose_strategy
from .tasks import Nest, Stage, Task

__all__ = ["Plan", "make_plan"]

WORTH_RECOMPUTING = 4  # for a tensor this many times the size of the cache, over the batch


@dataclass(frozen=True)
class Plan:
    program: Program
    target: Target
    strategy: Strategy
    stages: list[Stage]
    memory: Memory
    buffers: dict[Tensor, Tensor]  # of the records and results

    @cached_property
    def cycles(self) -> float:
        """An estimate for one step, over all threads."""
        return 200 + sum(
            task.cycles * (self.strategy.chunks if stage.private else 1)
            for stage in self.stages
            for task in stage.leaves
            if isinstance(task, Nest) and not stage.prepares
        )

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for stage in self.stages for task in stage.leaves]

    def multiply_adds(self) -> Iterator[tuple[str, int]]:
        """Each task's label, and the products that it sums in a step."""
        for stage in self.stages:
            for task in stage.leaves:
                count = task.multiply_adds if isinstance(task, Nest) and not stage.prepares else 0
                yield task.label, count * (self.strategy.chunks if stage.private else 1)


def make_plan(
    program: Program, batch: int, threads: int | None, cores: int, target: Target
) -> Plan:
    """``threads=None`` chooses from the amount of work, up to ``cores``."""
    outputs = {*program.records, *program.results}
    statements = hoist_slopes(to_statements(program))
    statements = inline(statements, outputs | {new for _, new in program.updates})
    external = {*outputs, *program.gathered, *program.stored}  # the caller fixes their layout
    statements = list(copy_for_margins(statements, external))
    statements += [copy(old, new) for old, new in program.updates]
    # Other processes add to rows that this one does not know of.
    clearing = [] if program.exchanged else list(clear_after_use(statements, outputs, batch))
    statements, kept_clear = statements + clearing, {statement.target for statement in clearing}

    strategy = choose_strategy(statements, batch, threads, cores, target, program.itemsize)
    order = assign_phases(statements, program, strategy)
    large = WORTH_RECOMPUTING * target.l2_bytes // (program.itemsize * batch)
    recompute(order.phases, external | kept_clear, large)
    runs = [
        [] if phase.style is Style.EXCHANGE else list(map(fuse, in_runs(phase.statements)))
        for phase in order.phases
    ]

    statements = [statement for phase in order.phases for statement in phase.statements]
    layout = Layout(statements, strategy, order.partials, external, kept_clear)
    kernels = [kernel for phase in runs for run in phase for kernel in run]
    stored = external | {read.tensor for kernel in kernels for read in kernel.inputs()}
    planner = NestPlanner(layout, stored, order.invariant, target, program.itemsize)
    builder = StageBuilder(program, order.phases, planner)
    for number, phase in enumerate(order.phases):
        if phase.style is Style.EXCHANGE:
            builder.add_exchange(number, (statement.target for statement in phase.statements))
        for run in runs[number]:
            builder.add_kernels(number, run)
    stages = builder.finish()

    memory = plan_memory(program, stages, layout)
    prove_in_bounds(stages, memory, strategy)
    return Plan(program, target, strategy, stages, memory, {t: layout.buffer(t) for t in outputs})
