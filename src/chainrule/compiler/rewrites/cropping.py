"""Leave out the last rows and columns of a tensor when nothing reads them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...equations import Equation, Expr, Index, Read, Shape, Tensor, Term, Var, is_plain
from ...equations.expressions import reads, rewrite, substitute


def crop_unread(equations: Sequence[Equation], fixed: Collection[Tensor]) -> list[Equation]:
    """2×2 pooling of an 11×11 map reads 10×10 of it, so a sixth of the map is never computed."""
    wanted: dict[Tensor, Shape] = {}
    smaller: dict[Tensor, Tensor] = {}
    cropped = []
    for equation in reversed(equations):
        target = equation.target
        shape = wanted.get(target, target.shape)
        plain = all(is_plain(term.at, target.shape) for term in equation.terms)
        if shape != target.shape and plain and target not in fixed:
            smaller[target] = replace(target, shape=shape)
            terms = tuple(_shrunk(term, shape) for term in equation.terms)
            equation = replace(equation, target=smaller[target], terms=terms)
        cropped.append(equation)
        for read in (read for term in equation.terms for read in reads(term.body)):
            so_far = wanted.get(read.tensor, (1,) * len(read.at))
            axes = zip(so_far, read.at, read.tensor.shape, strict=True)
            wanted[read.tensor] = tuple(max(n, min(i.highest + 1, size)) for n, i, size in axes)

    def reread(node: Expr) -> Expr | None:
        if isinstance(node, Read) and node.tensor in smaller:
            return Read(smaller[node.tensor], node.at)
        return None

    return [
        replace(e, terms=tuple(replace(term, body=rewrite(term.body, reread)) for term in e.terms))
        for e in reversed(cropped)
    ]


def _shrunk(term: Term, shape: Shape) -> Term:
    new = {i.vars[0]: Var(i.vars[0].name, size) for i, size in zip(term.at, shape, strict=True)}
    values = {old: Index.of(var) for old, var in new.items()}
    return Term(
        tuple(index.substitute(values) for index in term.at),
        substitute(term.body, values),
        tuple(new.get(var, var) for var in term.vars),
    )
