"""Which statements run in the loop of a recurrence, and which before or after it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

from ...equations import Expr, Read, Tensor
from ...equations.expressions import rewrite
from .statements import Statement, copy


def with_inner_results(statements: list[Statement], results: Collection[Tensor]) -> list[Statement]:
    """A state needs a margin, which a result cannot have. So the result is a copy, made later."""
    looped = (s.target for s in statements if s.recurrence and s.target in results)
    inner = {tensor: replace(tensor, name=f"{tensor.name} (in the loop)") for tensor in looped}
    if not inner:
        return statements

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Read) and node.tensor in inner:
            return Read(inner[node.tensor], node.at)
        return None

    renamed = (
        replace(s, target=inner.get(s.target, s.target), body=rewrite(s.body, rule))
        for s in statements
    )
    return [*renamed, *(copy(result, tensor) for result, tensor in inner.items())]


def hoist_from_loops(statements: Sequence[Statement]) -> list[Statement]:
    """What reads nothing from its loop is done for all steps at once, before the loop."""
    loop_of = {statement.target: statement.recurrence for statement in statements}
    result = []
    for statement in statements:
        loop = statement.recurrence
        if loop and not any(loop_of.get(read.tensor) == loop for read in statement.reads):
            statement, loop_of[statement.target] = replace(statement, recurrence=None), None
        result.append(statement)
    return result


def in_runs(statements: Sequence[Statement]) -> list[list[Statement]]:
    """Each loop's statements, and the runs between loops. Others that lie among them go first."""
    ends = {s.recurrence: number for number, s in enumerate(statements) if s.recurrence}
    places = [ends[s.recurrence] if s.recurrence else n for n, s in enumerate(statements)]
    order = (statements[n] for n in sorted(range(len(statements)), key=places.__getitem__))
    return [list(run) for _, run in groupby(order, lambda statement: statement.recurrence)]


def needed_for_one_step(statements: Sequence[Statement]) -> set[Tensor]:
    """The tensors that are read only at the step that writes them, so one step's room will do."""
    loop_of = {s.target: s.recurrence for s in statements if s.recurrence and s.fills_target}
    for statement in statements if loop_of else ():
        for read in statement.reads:
            if loop_of.get(read.tensor) != statement.recurrence or read.at[:1] != statement.at[:1]:
                loop_of.pop(read.tensor, None)
    return set(loop_of)
