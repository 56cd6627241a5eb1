"""Statements with indices from the data."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ...equations import Expr, Index, Lookup, Read, Tensor
from ...equations.expressions import ZERO, rewrite
from ...equations.indices import vars_of
from .statements import Statement


def with_own_indices(statements: Sequence[Statement]) -> list[Statement]:
    """Copy each lookup's numbers to a tensor of their own, which later passes leave alone."""
    result: list[Statement] = []
    for statement in statements:
        own: dict[Lookup, Index] = {}
        for lookup in dict.fromkeys(statement.lookups):
            used, loop = vars_of(lookup.at), statement.recurrence
            step = [var for var in used if loop and var == statement.at[0].plain]
            variables = tuple(dict.fromkeys([*step, *used]))  # the step stays on axis 0
            at, shape = tuple(map(Index.of, variables)), tuple(var.size for var in variables)
            name = f"{statement.target.name} (index {len(own) + 1})"
            numbers = Tensor(name, shape, lookup.tensor.batched)
            source = Read(lookup.tensor, lookup.at)
            result.append(
                Statement(
                    numbers, at, source, variables, per_sample=numbers.batched, recurrence=loop
                )
            )
            own[lookup] = Index(lookups=((Lookup(numbers, at, lookup.size), 1),))
        result.append(_redirected(statement, own) if own else statement)
    return result


def _redirected(statement: Statement, own: dict[Lookup, Index]) -> Statement:
    def place(at: tuple[Index, ...]) -> tuple[Index, ...]:
        return tuple(own[index.lookups[0][0]] if index.lookups else index for index in at)

    def rule(node: Expr) -> Expr | None:
        return Read(node.tensor, place(node.at)) if isinstance(node, Read) else None

    return replace(statement, at=place(statement.at), body=rewrite(statement.body, rule))


def clear_after_use(
    statements: Sequence[Statement], results: Collection[Tensor], batch: int
) -> Iterator[Statement]:
    """For each scatter into a few rows of a large tensor: a statement that zeroes just those.

    The tensor then starts each step at zero, with no pass over all of it.
    """
    for statement in statements:
        target = statement.target
        if statement.scatters and statement.points * batch < target.size and target not in results:
            zeroing = Statement(target, statement.at, ZERO, vars_of(statement.at))
            if statement.sums_batch and zeroing.sums_batch:
                yield zeroing
