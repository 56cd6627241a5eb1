"""Equations as a person would write them down. Their values do not change."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from ..equation import Equation
from ..expressions import ONE, Apply, Const, Expr, Read, factors


def tidied(equation: Equation) -> Equation:
    terms = tuple(replace(term, body=_tidy(term.body)) for term in equation.terms)
    return replace(equation, terms=terms)


def is_gradient(expr: Expr) -> bool:
    return isinstance(expr, Read) and expr.tensor.gradient is not None


def _tidy(expr: Expr) -> Expr:
    """Each product gets one constant: ``0.5 · (−2 · (y − a))`` is ``a − y``."""
    if not isinstance(expr, Apply):
        return expr
    if expr.function not in ("multiply", "negative"):
        return Apply(expr.function, tuple(map(_tidy, expr.args)))
    scale, parts = _scale_and_parts(expr)
    for place, part in enumerate(parts):
        if scale < 0 and isinstance(part, Apply) and part.function == "subtract":
            scale, parts[place] = -scale, -part
    after_gradient = bool(parts) and is_gradient(parts[0])
    if scale == -1 and parts and not after_gradient:
        return Apply("negative", (_written_product(parts),))
    if scale != 1:  # the arriving gradient stays first, and the local derivative follows it
        parts.insert(after_gradient, Const(scale))
    return _written_product(parts)


def _scale_and_parts(expr: Expr) -> tuple[float, list[Expr]]:
    scale, parts = 1.0, []
    for factor in factors(expr):
        match factor:
            case Const(value):
                scale *= value
            case Apply("negative", (inner,)):
                inner_scale, inner_parts = _scale_and_parts(inner)
                scale *= -inner_scale
                parts += inner_parts
            case _:
                parts.append(_tidy(factor))
    return scale, parts


def _written_product(parts: list[Expr]) -> Expr:
    return reduce(lambda a, b: Apply("multiply", (a, b)), parts) if parts else ONE
