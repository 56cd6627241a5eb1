"""From a kernel on tensors to a kernel on flat buffers, with the samples as loops of their own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

from ....equations import Expr, Index, Read, Tensor, Var
from ....equations.expressions import Const, factors, indices_in, rewrite
from ..fusion import Kernel
from ..layout import Layout
from ..tasks import Guard

WORTH_SKIPPING = 0.12  # the share of a loop that must fall on padding


def find_guards(kernel: Kernel) -> tuple[Guard, ...]:
    anchor, guards = kernel.anchor, []
    parts = factors(anchor.body)
    if anchor.kind != "sum" or not all(isinstance(part, Read | Const) for part in parts):
        return ()
    for read in anchor.reads:
        for index, size in zip(read.at, read.tensor.shape, strict=True):
            loops = [var for var in index.vars if var in kernel.loops]
            if len(loops) == 1 and not index.within(size):
                inside = _share_inside(index, size)
                if inside < 1 - WORTH_SKIPPING:
                    guards.append(Guard(loops[0], index, size, inside))
    return tuple(guards)


def _share_inside(index: Index, size: int) -> float:
    values = [index.offset]
    for var, step in index.terms:
        sample = range(0, var.size, 1 + var.size // 64)
        values = [value + step * n for value in values[:4096] for n in sample]
    return sum(0 <= value < size for value in values) / len(values)


def lower(
    kernel: Kernel,
    layout: Layout,
    block: Var,
    copies: Mapping[Tensor, int],
    guards: tuple[Guard, ...],
) -> Kernel:
    """``copies`` has the ``last_axis`` of each transposed copy that the first statement reads."""
    samples = tuple(var for var in (block, layout.strategy.lane) if var.size > 1)
    statements = []
    for statement in kernel.statements:
        transposed = copies if statement is kernel.anchor else {}

        def locate(node: Expr, transposed: Mapping[Tensor, int] = transposed) -> Expr | None:
            if isinstance(node, Read) and node.tensor.table is None:
                return layout.locate(node, block, transposed.get(node.tensor))
            return None

        place = layout.locate(Read(statement.target, statement.at), block)
        variables = statement.vars + (
            samples if statement.per_sample or statement.sums_batch else ()
        )
        body = rewrite(statement.body, locate)
        statements.append(
            replace(statement, target=place.tensor, at=place.at, body=body, vars=variables)
        )
    space, loops = tuple(var for var in kernel.space if var != kernel.step), kernel.loops
    if kernel.anchor.sums_batch and not kernel.anchor.scatters:
        loops += samples
    elif kernel.anchor.sums_batch or kernel.anchor.per_sample:
        space += samples
    apart = {layout.strategy.lane, *(var for guard in guards for var in guard.index.vars)}
    if kernel.anchor.sums_batch and block.size > layout.strategy.group:
        apart.add(block)  # this loop stops early in a short batch
    return _coalesce(Kernel(tuple(statements), space, loops, kernel.unrolled), apart)


def _coalesce(kernel: Kernel, apart: set[Var]) -> Kernel:
    """Make one long loop of two wherever the outer one just carries on from the inner."""
    indices = {i for s in kernel.statements for i in (*s.at, s.rank, *indices_in(s.body))}
    indices |= {index for lookup in kernel.anchor.lookups for index in lookup.at}
    for group in (kernel.space, kernel.loops):
        for outer, inner in permutations([var for var in group if var not in apart], 2):
            if all(i.coefficient(outer) == i.coefficient(inner) * inner.size for i in indices):
                both = Var(inner.name, outer.size * inner.size)
                return _coalesce(kernel.substitute({outer: Index(), inner: Index.of(both)}), apart)
    return kernel
