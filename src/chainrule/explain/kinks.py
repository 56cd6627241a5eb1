"""The forward equations with every choice held fixed, so that they have no kinks.

A small step can carry a ReLU across zero, or change a pooling window's winner, and a difference
across such a kink is no derivative. Here each choice is read from the values before the step,
and so is each index that comes from the data.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..equations import Equation, Expr, Read, equal, evaluate, where
from ..equations.evaluator import Floats
from ..equations.expressions import Apply, rewrite
from ..equations.functions import COMPARISONS
from .lookups import with_lookups

BEFORE = "before the step: "


def with_fixed_choices(
    equations: list[Equation], values: Mapping[str, Floats]
) -> tuple[list[Equation], dict[str, Floats]]:
    """The smooth equations, and ``values`` with all that they need."""
    smooth, winners = [], []
    for equation in equations:
        terms = [replace(term, body=rewrite(term.body, _fixed)) for term in equation.terms]
        if equation.kind == "argmax":
            continue
        if equation.kind == "max":
            (term,) = terms
            winner = replace(equation.target, name=f"winner of {equation.target.name}")
            winners.append(Equation(winner, equation.terms, "argmax"))
            won = equal(Read(winner, term.at), term.window_position)
            terms = [replace(term, body=where(won, term.body, 0))]
        smooth.append(Equation(equation.target, tuple(terms), recurrence=equation.recurrence))
    before = {BEFORE + name: array for name, array in values.items()}
    return list(map(with_fixed_indices, smooth)), evaluate(winners, values) | before


def with_fixed_indices(equation: Equation) -> Equation:
    return replace(equation, terms=tuple(with_lookups(t, _read_before) for t in equation.terms))


def _fixed(node: Expr) -> Expr | None:
    if not isinstance(node, Apply):
        return None
    if node.function in COMPARISONS:
        return _before(node)
    if node.function not in ("relu", "abs", "maximum", "minimum"):
        return None
    a, *others = (rewrite(arg, _fixed) for arg in node.args)
    old = [_before(arg) for arg in node.args]
    match node.function:
        case "relu":
            return where(old[0] > 0, a, 0)
        case "abs":
            return ((old[0] > 0) - (old[0] < 0)) * a
        case "maximum":
            return where(old[0] >= old[1], a, others[0])
    return where(old[0] <= old[1], a, others[0])


def _before(expr: Expr) -> Expr:
    """The formula, reading the values from before the step."""
    return rewrite(expr, lambda node: _read_before(node) if isinstance(node, Read) else None)


def _read_before(read: Read) -> Read:
    return Read(replace(read.tensor, name=BEFORE + read.tensor.name), read.at)
