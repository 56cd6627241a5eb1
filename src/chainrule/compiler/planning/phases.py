"""A step as a list of phases, which say when each statement runs and on which threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from math import prod

from ...equations import Index, Read, Tensor
from ...equations.indices import vars_of
from ..program import Program
from .recurrences import in_runs
from .statements import SUM_BLOCK, Statement, copy, every_element
from .strategy import Strategy

MAX_LANE_SUMS = 4096  # elements of a sum for which each SIMD lane keeps a total of its own
SHORT_SUM, LONG_SUM, HUGE_SUM = 24, 320, 2**17  # terms


class Style(Enum):
    """How a phase is run."""

    PREPARE = "once, for as long as the stored values that it reads stay the same"
    SHARED = "on the whole batch, the threads sharing out each kernel"
    EXCHANGE = "summed over all processes"
    PRIVATE = "by each thread on its own chunks"


_CYCLE = (Style.SHARED, Style.EXCHANGE, Style.SHARED, Style.PRIVATE)


@dataclass
class Phase:
    style: Style
    statements: list[Statement] = field(default_factory=list)


@dataclass
class PhaseOrder:
    phases: list[Phase]  # the first is the PREPARE phase
    partials: list[Tensor]  # each thread's part of a sum; the thread is the first axis
    invariant: set[Tensor]  # the same at every step


def assign_phases(
    statements: Sequence[Statement], program: Program, strategy: Strategy
) -> PhaseOrder:
    """Put each statement in the first phase of its style in which its inputs are ready."""
    invariant = set(program.stored) - {old for old, _ in program.updates}
    result = PhaseOrder([Phase(Style.PREPARE)], [], invariant)
    written: dict[Tensor, int] = {}
    last_read: dict[Tensor, int] = {}
    for whole, run in ((part, each) for each in in_runs(statements) for part in each):
        for statement, style in _styled(whole, program, strategy, result):
            together = run if statement.recurrence else [statement]  # a loop is in one phase
            inputs = [read.tensor for part in together for read in part.reads]
            if style is Style.PREPARE:
                number = 0
                invariant.add(statement.target)
            else:
                after = [written.get(tensor, 1) for tensor in inputs]
                number = max(1, last_read.get(statement.target, 1), *after)
                if strategy.deep and any(tensor in program.gathered for tensor in inputs):
                    number = max(number, len(_CYCLE))
                while _CYCLE[(number - 1) % len(_CYCLE)] is not style:
                    number += 1
            while len(result.phases) <= max(number, len(_CYCLE)):
                result.phases.append(Phase(_CYCLE[(len(result.phases) - 1) % len(_CYCLE)]))
            result.phases[number].statements.append(statement)
            written[statement.target] = number
            last_read.update({tensor: max(number, last_read.get(tensor, 0)) for tensor in inputs})
    return result


def _styled(
    statement: Statement, program: Program, strategy: Strategy, order: PhaseOrder
) -> Iterator[tuple[Statement, Style]]:
    """The statement with its style. A sum over the batch may become two: by thread, then total."""
    samples = Style.PRIVATE if strategy.deep else Style.SHARED
    target = statement.target
    if statement.per_sample:
        yield statement, samples
        return
    if not statement.sums_batch:
        invariant = target not in program.stored and all(
            r.tensor in order.invariant for r in statement.reads
        )
        yield statement, Style.PREPARE if invariant else Style.SHARED
        return

    terms = prod(var.size for var in statement.reduced) * strategy.lanes * strategy.group
    light = target.size <= MAX_LANE_SUMS and any(map(statement.reads_once, statement.reads))
    huge = terms * strategy.chunks > HUGE_SUM
    by_thread = strategy.deep and terms >= SHORT_SUM and _has_large_inputs(statement, strategy)
    if statement.scatters:  # a copy for each thread would cost more than the few rows written
        yield statement, Style.SHARED
    elif light or huge or by_thread:
        # Each thread sums its own samples. A light sum stays in vectors, so that it can be
        # fused with the kernel that computes its terms.
        lanes = [strategy.lane] if light and strategy.lanes > 1 else []
        additions = -(-strategy.chunks // strategy.threads)
        additions *= terms // strategy.lanes if light else 1
        carries = huge or additions > SUM_BLOCK
        shape = (strategy.threads, 1 + carries, *target.shape, *(lane.size for lane in lanes))
        partial = Tensor(f"{target.name} (by thread)", shape)
        order.partials.append(partial)
        at = (Index.of(strategy.thread), Index(), *statement.at, *map(Index.of, lanes))
        part = replace(statement, target=partial, at=at, adds=True, carries=carries)
        yield replace(part, per_sample=light), samples
        everywhere = every_element(partial)
        own = everywhere[2 : 2 + len(target.shape)]
        yield Statement(target, own, Read(partial, everywhere), vars_of(everywhere)), Style.SHARED
    else:
        # A long sum is done in pieces that fit the cache, so it must add to its target.
        long = terms * strategy.chunks > LONG_SUM
        yield replace(statement, adds=statement.adds or long), Style.SHARED
    if program.exchanged:
        yield copy(target, target), Style.EXCHANGE


def _has_large_inputs(statement: Statement, strategy: Strategy) -> bool:
    """Whether keeping the inputs for the whole batch costs more than a result for each thread."""
    inputs = sum(read.tensor.size for read in statement.reads) * strategy.blocks * strategy.lanes
    return inputs > max(2, strategy.threads) * statement.target.size
