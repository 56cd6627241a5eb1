"""Compute a costly activation's slope (its derivative) in the forward pass, beside its value.

The value ``z · σ(z)`` computes ``σ(z)``, and its slope would compute it again. Side by side
they share it, and the slope is kept in place of ``z``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...equations import Expr, Index, Read, Tensor
from ...equations.expressions import Apply, Position, reads, rewrite, walk
from .statements import COSTS, Statement

COSTLY = 14  # instructions


def hoist_slopes(statements: Sequence[Statement]) -> list[Statement]:
    # For a tensor z: the first statement that is a costly function of z alone, and what follows it.
    first: dict[Tensor, list[Statement]] = {}

    def rule(node: Expr) -> Expr | None:
        inputs = reads(node)
        if len(inputs) != 1 or inputs[0].tensor not in first or not inputs[0].in_range:
            return None
        (read,), group = inputs, first[inputs[0].tensor]
        value = group[0]
        body = rewrite(node, lambda part: value.reads[0] if part == read else None)
        by_place = any(isinstance(part, Position) for part in walk(node))
        if by_place or not _costly_parts(body) & _costly_parts(value.body):
            return None
        slope = replace(value.target, name=f"slope {len(group)} of {value.target.name}")
        renamed = {
            var: Index.of(var._replace(name=f"{var.name}.{len(group)}")) for var in value.vars
        }
        group.append(replace(value, target=slope, body=body).substitute(renamed))
        return Read(slope, read.at)

    groups = []
    for statement in statements:
        if any(read.tensor in first for read in statement.reads):
            statement = replace(statement, body=rewrite(statement.body, rule))
        groups.append([statement])
        if _is_function_of_one(statement):
            first.setdefault(statement.reads[0].tensor, groups[-1])
    return [statement for group in groups for statement in group]


def _is_function_of_one(statement: Statement) -> bool:
    """Whether it is ``A[i] = f(z[i])`` for each sample, with something costly in ``f``."""
    match reads(statement.body):
        case [Read(z, at)] if statement.per_sample and z.batched and statement.is_formula:
            same = (z.shape, at) == (statement.target.shape, statement.at)
            return same and bool(_costly_parts(statement.body))
    return False


def _costly_parts(expr: Expr) -> set[Expr]:
    return {p for p in walk(expr) if isinstance(p, Apply) and COSTS.get(p.function, 1) >= COSTLY}
