"""Compute a cheap tensor again in a later phase, in place of keeping it for the whole batch.

Batch normalization is the usual case: its input is kept for the backward pass anyway, and the
normalized and activated values follow from that in a few instructions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...equations import Expr, Read, Tensor
from ...equations.expressions import rewrite
from .phases import Phase, Style
from .statements import Statement

CHEAP = 20  # instructions for each element
NEGLIGIBLE = 16  # an input this many times smaller may be kept for the purpose


def recompute(phases: Sequence[Phase], external: Collection[Tensor], least_size: int) -> None:
    """Changes the phases. Only tensors of ``least_size`` for each sample are worth it."""
    written = {s.target: (n, s) for n, phase in enumerate(phases) for s in phase.statements}
    read_in = defaultdict(set)
    for number, phase in enumerate(phases):
        for read in (read for statement in phase.statements for read in statement.reads):
            read_in[read.tensor].add(number)

    def steps_to(tensor: Tensor, goal: Tensor, number: int) -> list[Statement] | None:
        """What to run in phase ``number`` to have the tensor; None if it cannot be recomputed."""
        made, statement = written.get(tensor, (0, None))
        if not tensor.batched:  # a weight that is updated meanwhile is no longer the same
            return None if tensor in external and 0 < made < number else []
        kept = max(read_in[tensor]) >= number and tensor not in spare[number]
        if kept or tensor.size * NEGLIGIBLE <= goal.size:
            return []
        if not statement or not _is_cheap(statement):
            return None
        steps = []
        for read in statement.reads:
            if (before := steps_to(read.tensor, goal, number)) is None:
                return None
            steps += before
        return [*steps, statement]

    # For each phase: the large tensors that are kept only for it, in the order they are made.
    spare: dict[int, list[Tensor]] = defaultdict(list)
    for tensor, (made, statement) in written.items():
        later = read_in[tensor] - {made}
        large = tensor.batched and tensor.size >= least_size and tensor not in external
        if large and made in read_in[tensor] and len(later) == 1 and _is_cheap(statement):
            spare[max(later)].append(tensor)

    for number, tensors in spare.items():
        if phases[number].style is not Style.PRIVATE:
            continue
        again: dict[Tensor, Statement] = {}
        for tensor in list(tensors):
            if steps := steps_to(tensor, tensor, number):
                again |= {step.target: step for step in steps}
            else:
                tensors.remove(tensor)
        phases[number].statements = _with_copies(phases[number].statements, again, number)


def _is_cheap(statement: Statement) -> bool:
    if statement.recurrence or statement.lookups:
        return False
    return statement.cost <= CHEAP and set(statement.reduced) <= set(statement.table_vars)


def _with_copies(
    statements: Sequence[Statement], again: Mapping[Tensor, Statement], number: int
) -> list[Statement]:
    """Each copy goes just before its first reader."""
    copies = {t: replace(t, name=f"{t.name} (again in phase {number})") for t in again}
    result: list[Statement] = []
    pending = dict(again)

    def redirect(node: Expr) -> Expr | None:
        if isinstance(node, Read) and node.tensor in copies:
            return Read(copies[node.tensor], node.at)
        return None

    def add(statement: Statement) -> None:
        for read in statement.reads:
            if step := pending.pop(read.tensor, None):
                add(replace(step, target=copies[step.target]))
        result.append(replace(statement, body=rewrite(statement.body, redirect)))

    for statement in statements:
        add(statement)
    return result
