"""Equations without their indices, to be read and not run: ``∂L/∂A1 = W2ᵀ · ∂L/∂Z2``.

The form is recognised from the pattern of the indices alone, whichever layer wrote them.
"""

from __future__ import annotations

from dataclasses import replace

from ..equation import Equation, Term, is_plain
from ..expressions import Apply, Expr, Position, Read, factors, reads, walk
from ..indices import Index
from .tidying import is_gradient


def matrix_form(equation: Equation) -> Equation | None:
    """The equation between whole tensors, if it has such a form."""
    if equation.kind != "sum" or len({term.at for term in equation.terms}) != 1:
        return None
    terms = []
    for term in equation.terms:
        if term.lookups or not is_plain(term.at, equation.target.shape):
            return None
        forms = (_elementwise(term), _bias(term, equation), _product(term), _sliding(term))
        body = next((form for form in forms if form is not None), None)
        if body is None:
            return None
        terms.append(Term((), body, ()))
    return replace(equation, terms=tuple(terms))


def _whole(read: Read) -> Read:
    return Read(read.tensor, ())


def _pair(term: Term) -> list[Read]:
    parts = factors(term.body)
    found = [part for part in parts if isinstance(part, Read)]
    return found if len(found) == len(parts) == 2 else []


def _elementwise(term: Term) -> Expr | None:
    if term.summed or any(isinstance(node, Position) for node in walk(term.body)):
        return None
    if any(read.at not in (term.at, ()) for read in reads(term.body)):
        return None

    def bare(expr: Expr) -> Expr:
        if not isinstance(expr, Apply):
            return _whole(expr) if isinstance(expr, Read) else expr
        arrays = all(any(read.at for read in reads(arg)) for arg in expr.args)
        function = "elementwise" if expr.function == "multiply" and arrays else expr.function
        return Apply(function, tuple(map(bare, expr.args)))

    return bare(term.body)


def _bias(term: Term, equation: Equation) -> Expr | None:
    body = term.body
    added = isinstance(body, Read) and body.at == term.at[-1:] and len(equation.terms) > 1
    return _whole(body) if added and isinstance(body, Read) and not term.summed else None


def _product(term: Term) -> Expr | None:
    """A matrix times a column, or a column times a row."""
    pair, summed = _pair(term), tuple(map(Index.of, term.summed))
    for a, b in (pair, pair[::-1]) if pair else ():
        if (
            len(term.at) == len(summed) == 1
            and b.at == summed
            and b.tensor.size == term.summed[0].size
        ):
            if a.at == term.at + summed:
                return Apply("multiply", (_whole(a), _whole(b)))
            if a.at == summed + term.at:
                return Apply("multiply", (_transposed(a), _whole(b)))
        if not summed and len(a.at) == len(b.at) == 1 and a.at + b.at == term.at:
            return Apply("multiply", (_whole(a), _transposed(b)))
    return None


def _transposed(read: Read) -> Expr:
    inner = Apply("brackets", (_whole(read),)) if is_gradient(read) else _whole(read)
    return Apply("transpose", (inner,))


def sliding_pair(term: Term) -> tuple[Read, Read, int] | None:
    """For ``A[i ± u] · B[u]``: the tensor that is slid over, the one that slides, and the sign."""
    pair = _pair(term)
    for under, over in (pair, pair[::-1]) if pair else ():
        moving = [index for index in under.at if not index.plain]
        steps = {
            tuple(sorted((var in term.summed, step) for var, step in index.terms))
            for index in moving
        }
        if is_plain(over.at, over.tensor.shape):
            for sign in (1, -1):
                if steps == {((False, 1), (True, sign))}:
                    return under, over, sign
    return None


def _sliding(term: Term) -> Expr | None:
    found = sliding_pair(term)
    if not found:
        return None
    under, over, sign = found
    spans = zip(under.at, under.tensor.shape, strict=True)
    if any(index.lowest > 0 or index.highest < size - 1 for index, size in spans):
        return None  # it would have to be cropped
    image = _whole(under) if under.in_range else Apply("pad", (_whole(under),))
    return Apply("slide", (image, _whole(over) if sign > 0 else Apply("rot180", (_whole(over),))))
