"""One element, worked out: the terms that add up to it, and the factors of each term."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import overload

import numpy as np

from ..equations import Equation, Expr, Index, Read, Term
from ..equations.display.latex import LATEX
from ..equations.display.printing import SUM, TEXT, Notation
from ..equations.display.tidying import is_gradient
from ..equations.expressions import Apply, Const, Position, factors, reads, substitute
from ..equations.indices import vars_of
from .points import Place, Points
from .tape import Subscript, Tape
from .worked_sum import WorkedSum

SHOWN, DIGITS = 6, 4  # terms of a long sum, and significant figures


@dataclass(frozen=True)
class Formula:
    """A term of a sum, or a factor of a term, with its indices filled in: ``W2[1, 0]``."""

    expr: Expr
    tape: Tape = field(repr=False, compare=False)

    @property
    def value(self) -> float:
        return float(Points(self.tape.arrays).values(self.expr)[0])

    @property
    def symbol(self) -> str:
        return TEXT.expression(self.expr)

    @property
    def factors(self) -> list[Formula]:
        return [Formula(factor, self.tape) for factor in factors(self.expr)]

    @property
    def elements(self) -> list[tuple[str, Place]]:
        """The name and index of each element that it reads."""
        found = (read for read in reads(self.expr) if read.in_range)
        return [(read.tensor.name, tuple(index.offset for index in read.at)) for read in found]

    def explain(self, which: int = 0) -> Derivation:
        """How this was computed. If it reads several ``elements``, ``which`` picks one."""
        if not self.elements:
            raise ValueError(f"{self.symbol} is a constant, which comes from nothing else")
        return Derivation(self.tape, *self.elements[which])

    def __repr__(self) -> str:
        return f"{self.symbol} = {TEXT.number(self.value, DIGITS)}"


class Summands(Sequence[Formula]):
    """A sum's terms, each built on demand: there can be millions. ``values`` has their numbers."""

    def __init__(self, tape: Tape, parts: Sequence[tuple[Expr, Points]]) -> None:
        self._tape, self._parts = tape, parts
        self._starts = [0, *accumulate(points.count for _, points in parts)]
        each = (points.values(body) for body, points in parts)
        self.values = np.concatenate([np.zeros(0), *each])

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, number: int) -> Formula: ...
    @overload
    def __getitem__(self, number: slice) -> list[Formula]: ...
    def __getitem__(self, number: int | slice) -> Formula | list[Formula]:
        if isinstance(number, slice):
            return [self[n] for n in range(len(self))[number]]
        number = range(len(self))[number]
        part = bisect_right(self._starts, number) - 1
        body, points = self._parts[part]
        return Formula(_at_point(body, points.point(number - self._starts[part])), self._tape)

    def __repr__(self) -> str:
        more = f", … {len(self) - SHOWN:,} more" if len(self) > SHOWN else ""
        return f"[{', '.join(map(repr, self[:SHOWN]))}{more}]"


class Derivation:
    """Why one element has its ``value``: the sum of its ``terms``.

    A maximum has one term, the winner among its ``candidates``.
    """

    def __init__(self, tape: Tape, name: str, subscript: Subscript) -> None:
        index = tape.place(name, subscript)
        self.tape, self.name, self.index = tape, name, index
        self.value = float(tape.arrays[name][index])
        self.element = Read(tape.tensors[name], tuple(map(Index.of, index)))
        self.equation = equation = tape.equations.get(name)
        alone = Points(tape.arrays)
        if equation is None:  # an input or a weight
            self.terms = self.candidates = Summands(tape, [(self.element, alone)])
            return
        parts = [(term.body, self._points(term, equation.kind)) for term in equation.terms]
        self.terms = self.candidates = Summands(tape, parts)
        if equation.kind == "argmax":
            self.terms = Summands(tape, [(Const(self.value), alone)])
        elif equation.kind == "max" and self.candidates:
            winner = self.candidates[int(self.candidates.values.argmax())]
            self.terms = Summands(tape, [(winner.expr, alone)])

    def _points(self, term: Term, kind: str) -> Points:
        """The points at which the term adds to this element, other than from the padding."""
        points = Points.landing_on(term, self.index, self.tape.arrays)
        for read in factors(term.body) if kind == "sum" else reads(term.body):
            if isinstance(read, Read) and not read.in_range:
                points = points.where(points.inside(read))
        return points

    def to_loss(self) -> Chain:
        """This gradient and those after it, each time along the largest term, back to the loss."""
        chain = Chain([self])
        while terms := chain[-1].terms:
            largest = terms[int(np.abs(terms.values).argmax())]
            onward = (r for r in reads(largest.expr) if self.tape.is_backward(r.tensor.name))
            read = max((read for read in onward if read.in_range), key=is_gradient, default=None)
            if read is None:
                break
            chain.append(Formula(read, self.tape).explain())
        return chain

    def text(self, shown: int = SHOWN, digits: int = DIGITS) -> str:
        """A long sum is cut to its ``shown`` largest terms and the total of the rest."""
        return self._worked(TEXT, shown, digits).text()

    def latex(self, shown: int = SHOWN, digits: int = DIGITS) -> str:
        return self._worked(LATEX, shown, digits).latex()

    def _worked(self, notation: Notation, shown: int, digits: int) -> WorkedSum:
        def number(value: float) -> str:
            return notation.number(value, digits)

        def leaf(node: Read | Position, place: int) -> str:
            value = Formula(node, self.tape).value
            needs_brackets = value < 0 and place > SUM
            return notation.form("brackets", number(value)) if needs_brackets else number(value)

        def numbers(formula: Expr) -> str:
            return notation.expression(formula, leaf=leaf)

        worked = WorkedSum(notation.expression(self.element), number(self.value))
        if self.equation is None:
            return worked
        rules = filter(None, (self.tape.chain_form(self.name), self.equation))
        forms = [_for_element(rule, self, notation) for rule in rules]
        terms, is_sum = self.candidates, self.equation.kind == "sum"
        if len(terms) == 1 and is_sum:
            forms += [notation.expression(terms[0].expr), numbers(terms[0].expr)]
        else:
            order = np.argsort(-np.abs(terms.values) if is_sum else -terms.values, kind="stable")
            if len(terms) <= shown + max(1, shown // 2):  # not worth cutting
                order, shown = np.arange(len(terms)), len(terms)
            elif is_sum:
                shown = min(shown, max(1, int(np.count_nonzero(terms.values))))
            for term in (terms[number] for number in order[:shown]):
                row = notation.expression(term.expr), numbers(term.expr), number(term.value)
                worked.rows.append(row)
            if len(rest := terms.values[order[shown:]]):
                count = f"the other {len(rest):,}" + (" terms" if is_sum else ", at most")
                worked.rest = count, number(rest.sum() if is_sum else rest.max())
        worked.forms = [form for form in dict.fromkeys(forms) if form != worked.value]
        return worked

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


class Chain(list[Derivation]):
    """Derivations that print one after another."""

    def latex(self) -> str:
        return "\n".join(f"$${each.latex()}$$" for each in self)

    _repr_latex_ = latex

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))


def _at_point(expr: Expr, point: Points) -> Expr:
    """Unlike ``substitute``, this simplifies nothing, so the factors stay as they are shown."""
    match expr:
        case Read(tensor, at):
            return Read(tensor, tuple(Index.of(point.index(index)[0]) for index in at))
        case Position(index):
            return Const(float(point.index(index)[0]))
        case Apply(function, args):
            return Apply(function, tuple(_at_point(arg, point) for arg in args))
    return expr


def _for_element(equation: Equation, element: Derivation, notation: Notation) -> str:
    """The right-hand side, with the indices that this element decides filled in."""
    parts, place = [], element.index
    for term in equation.terms:
        points = Points.landing_on(term, place, element.tape.arrays)
        if not points.count:
            continue
        fixed = {v: Index.of(int(c[0])) for v, c in points.columns.items() if (c == c[0]).all()}
        over = [notation.letter(var.name) for var in term.vars if var not in fixed]
        at = [index.substitute(fixed) for index in term.at]
        if vars_of(at):  # overlapping windows, or a row that several steps selected
            ties = zip(at, place, strict=True)
            over[-1] += ": " + ", ".join(f"{notation.index(i)} = {n}" for i, n in ties if i.vars)
        if equation.kind == "argmax" and not over:
            return "0"
        parts.append(notation.reduced(equation.kind, over, substitute(term.body, fixed)))
    return notation.added(parts)
