"""A step set out as on a blackboard: first in symbols, then with the numbers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..equations import Equation, Expr, Index, Read
from ..equations.expressions import Position, substitute
from ..equations.indices import vars_of
from ..equations.latex import LATEX
from ..equations.printing import SUM, Notation
from .elements import Place, Points

if TYPE_CHECKING:
    from .step import Step

SHOWN, DIGITS = 6, 4


@dataclass
class Working:
    element: str
    value: str
    forms: list[str] = field(default_factory=list)  # each equal to the element
    rows: list[tuple[str, str, str]] = field(default_factory=list)  # symbols, numbers, product
    rest: tuple[str, str] | None = None  # how many terms are left out, and their total


def work_out(step: Step, notation: Notation, shown: int, digits: int) -> Working:
    def number(value: float) -> str:
        return notation.number(value, digits)

    def leaf(node: Read | Position, place: int) -> str:
        value = Points({}, 1).values(node, step.ledger.arrays)[0]
        return (
            notation.form("brackets", number(value)) if value < 0 and place > SUM else number(value)
        )

    def numbers(formula: Expr) -> str:
        return notation.expression(formula, leaf=leaf)

    working, terms = Working(notation.expression(step.element), number(step.value)), step.candidates
    if step.equation is None:
        return working
    rules = filter(None, (step.ledger.chain_form(step.name), step.equation))
    forms = [_for_element(rule, step.index, notation) for rule in rules]
    is_sum = step.equation.kind == "sum"
    if len(terms) == 1 and is_sum:
        forms += [notation.expression(terms[0].formula), numbers(terms[0].formula)]
    else:
        order = np.argsort(-np.abs(terms.values) if is_sum else -terms.values, kind="stable")
        if len(terms) <= shown + max(1, shown // 2):  # not worth cutting
            order, shown = np.arange(len(terms)), len(terms)
        elif is_sum:
            shown = min(shown, max(1, int(np.count_nonzero(terms.values))))
        for term in (terms[number] for number in order[:shown]):
            row = notation.expression(term.formula), numbers(term.formula), number(term.value)
            working.rows.append(row)
        if len(rest := terms.values[order[shown:]]):
            count = f"the other {len(rest):,}" + (" terms" if is_sum else ", at most")
            working.rest = count, number(rest.sum() if is_sum else rest.max())
    working.forms = [form for form in dict.fromkeys(forms) if form != working.value]
    return working


def _for_element(equation: Equation, place: Place, notation: Notation) -> str:
    """The right-hand side, with the indices that this element decides filled in."""
    parts = []
    for term in equation.terms:
        points = Points.landing_on(term, place)
        if not points.count:
            continue
        fixed = {v: Index.of(int(c[0])) for v, c in points.columns.items() if (c == c[0]).all()}
        over = [notation.letter(var.name) for var in term.vars if var not in fixed]
        at = [index.substitute(fixed) for index in term.at]
        if vars_of(at):  # overlapping windows
            ties = zip(at, place, strict=True)
            over[-1] += ": " + ", ".join(f"{notation.index(i)} = {n}" for i, n in ties if i.terms)
        if equation.kind == "argmax" and not over:
            return "0"
        parts.append(notation.reduced(equation.kind, over, substitute(term.body, fixed)))
    return notation.added(parts)


def as_text(working: Working) -> str:
    if not working.forms:
        return f"{working.element} = {working.value}"
    lines = [working.element, *(f"  = {form}" for form in working.forms)]
    rows = [
        (symbols, "" if numbers == product else f"= {numbers}", product)
        for symbols, numbers, product in working.rows
    ]
    rows += [(working.rest[0], "", working.rest[1])] if working.rest else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for symbols, numbers, product in rows:
        left = f"{symbols:<{widths[0]}} {numbers:<{widths[1]}}"[: sum(widths[:2]) + bool(widths[1])]
        lines.append(f"      {left} = {product if product[0] == '−' else ' ' + product}")
    return "\n".join([*lines, f"  = {working.value}"])


def as_latex(working: Working) -> str:
    rows = [f"&= {form}" for form in working.forms]
    for symbols, numbers, product in working.rows:
        rows.append(r"&\qquad " + " = ".join(dict.fromkeys([symbols, numbers, product])))
    if working.rest:
        rows.append(rf"&\qquad \text{{{working.rest[0]}}} = {working.rest[1]}")
    rows.append(f"&= {working.value}")
    return LATEX.aligned([f"{working.element} {rows[0]}", *rows[1:]])
