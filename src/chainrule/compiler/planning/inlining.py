"""Recompute cheap values where they are used, so that they need no memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...equations import Expr, Read, Tensor
from ...equations.expressions import Apply, Const, rewrite, substitute
from ...equations.indices import lookups_in
from .statements import Statement

CHEAP = 8  # instructions


def inline(statements: Sequence[Statement], kept: Collection[Tensor]) -> list[Statement]:
    statements = _test_outputs_for_sign(statements)
    readers = defaultdict(list)
    kept = {*kept, *(lookup.tensor for statement in statements for lookup in statement.lookups)}
    for statement in statements:
        for read in statement.reads:
            readers[read.tensor].append((statement, read))
    inlined: dict[Tensor, Statement] = {}

    def expand(node: Expr) -> Expr | None:
        if not isinstance(node, Read) or node.tensor not in inlined:
            return None
        producer = inlined[node.tensor]
        axes = zip(producer.at, node.at, strict=True)
        return substitute(producer.body, {own.plain: index for own, index in axes if own.plain})

    result = []
    for statement in statements:
        if any(read.tensor in inlined for read in statement.reads):
            statement = replace(statement, body=rewrite(statement.body, expand))
        if statement.target not in kept and _is_worth_it(statement, readers[statement.target]):
            inlined[statement.target] = statement
        else:
            result.append(statement)
    return result


def _is_worth_it(statement: Statement, uses: list[tuple[Statement, Read]]) -> bool:
    if not statement.is_formula or not all(read.in_range for _, read in uses):
        return False
    if statement.lookups or statement.table_vars or any(lookups_in(read.at) for _, read in uses):
        return False
    if not all(read.in_range for read in statement.reads):
        return False
    # A sum over the batch of a value that no longer depends on the sample would be lost.
    if statement.per_sample and not any(read.tensor.batched for read in statement.reads):
        return False
    if isinstance(statement.body, Read | Const):
        return True
    large_inputs = sum(map(statement.reads_once, statement.reads))
    return (
        statement.cost <= CHEAP
        and large_inputs <= 1
        and all(reader.reads_once(read) for reader, read in uses)
    )


def _test_outputs_for_sign(statements: Sequence[Statement]) -> list[Statement]:
    """Test ``relu(z) > 0`` in place of ``z > 0``: ``relu(z)`` is kept, so ``z`` need not be."""
    rectified: dict[Tensor, Tensor] = {}

    def rule(node: Expr) -> Expr | None:
        match node:
            case Apply("greater", (Read(z, at), Const(0.0))) if z in rectified:
                return Read(rectified[z], at) > 0
        return None

    result = []
    for statement in statements:
        body = rewrite(statement.body, rule)
        result.append(statement if body is statement.body else replace(statement, body=body))
        match body:
            case Apply("relu", (Read(z, at),)) if at == statement.at and statement.is_formula:
                if z.shape == statement.target.shape:
                    rectified[z] = statement.target
    return result
