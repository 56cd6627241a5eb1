"""Who runs each statement, and when: a step as a list of phases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from math import prod

from ...equations import Index, Read, Tensor
from ...equations.indices import vars_of
from ..program import Program
from .statements import SUM_BLOCK, Statement, copy, every_element
from .strategy import Strategy

MAX_LANE_SUMS = 4096  # elements of a sum that is kept a lane apart until the end
SHORT_SUM, LONG_SUM, HUGE_SUM = 24, 320, 2**17  # terms


class Style(Enum):
    PREPARE = "once, for as long as the stored values that it reads stay the same"
    SHARED = "on the whole batch, the threads sharing out each kernel"
    EXCHANGE = "summed over all processes"
    PRIVATE = "by each thread on its own chunks"


_ROUND = (Style.SHARED, Style.EXCHANGE, Style.SHARED, Style.PRIVATE)


@dataclass
class Phase:
    style: Style
    statements: list[Statement] = field(default_factory=list)


@dataclass
class Schedule:
    phases: list[Phase]  # the first prepares
    partials: list[Tensor]  # each thread's part of a sum; the thread is the first axis
    steady: set[Tensor]  # the same at every step


def schedule(statements: Sequence[Statement], program: Program, strategy: Strategy) -> Schedule:
    """Put each statement in the first phase of its style in which its inputs are ready."""
    steady = set(program.stored) - {old for old, _ in program.updates}
    result = Schedule([Phase(Style.PREPARE)], [], steady)
    written: dict[Tensor, int] = {}
    last_read: dict[Tensor, int] = {}
    for whole in statements:
        for statement, style in _styled(whole, program, strategy, result):
            inputs = [read.tensor for read in statement.reads]
            if style is Style.PREPARE:
                number = 0
                steady.add(statement.target)
            else:
                after = [written.get(tensor, 1) for tensor in inputs]
                number = max(1, last_read.get(statement.target, 1), *after)
                if strategy.deep and any(tensor in program.gathered for tensor in inputs):
                    number = max(number, len(_ROUND))
                while _ROUND[(number - 1) % len(_ROUND)] is not style:
                    number += 1
            while len(result.phases) <= max(number, len(_ROUND)):
                result.phases.append(Phase(_ROUND[(len(result.phases) - 1) % len(_ROUND)]))
            result.phases[number].statements.append(statement)
            written[statement.target] = number
            last_read.update({tensor: max(number, last_read.get(tensor, 0)) for tensor in inputs})
    return result


def _styled(
    statement: Statement, program: Program, strategy: Strategy, plan: Schedule
) -> Iterator[tuple[Statement, Style]]:
    samples = Style.PRIVATE if strategy.deep else Style.SHARED
    target = statement.target
    if statement.per_sample:
        yield statement, samples
        return
    if not statement.sums_batch:
        steady = target not in program.stored and all(
            r.tensor in plan.steady for r in statement.reads
        )
        yield statement, Style.PREPARE if steady else Style.SHARED
        return

    terms = prod(var.size for var in statement.reduced) * strategy.lanes * strategy.group
    light = target.size <= MAX_LANE_SUMS and any(map(statement.reads_once, statement.reads))
    huge = terms * strategy.chunks > HUGE_SUM
    apart = strategy.deep and terms >= SHORT_SUM and _has_large_inputs(statement, strategy)
    if light or huge or apart:
        # Each thread sums its own samples. A light sum stays in vectors, so that it can ride
        # along with whatever computes its terms.
        lanes = [strategy.lane] if light and strategy.lanes > 1 else []
        additions = -(-strategy.chunks // strategy.threads)
        additions *= terms // strategy.lanes if light else 1
        carries = huge or additions > SUM_BLOCK
        shape = (strategy.threads, 1 + carries, *target.shape, *(lane.size for lane in lanes))
        partial = Tensor(f"{target.name} (by thread)", shape)
        plan.partials.append(partial)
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
