"""The forward equations with every choice held fixed, so that they have no kinks.

A small step can carry a ReLU across zero, or change a pooling window's winner, and a difference
across such a kink is no derivative. Here each choice is read from the values before the step.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..equations import Equation, Expr, Read, equal, evaluate, where
from ..equations.evaluator import Floats
from ..equations.expressions import Apply, rewrite
from ..equations.functions import COMPARISONS

_BEFORE = "before the step: "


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
        smooth.append(Equation(equation.target, tuple(terms)))
    return smooth, evaluate(winners, values) | {_BEFORE + name: v for name, v in values.items()}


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

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Read):
            return None
        return Read(replace(node.tensor, name=_BEFORE + node.tensor.name), node.at)

    return rewrite(expr, rule)
