"""One element, worked out: the terms that add up to it, and the factors of each term."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import overload

import numpy as np

from .. import equations
from ..equations import Expr, Index, Read
from ..equations.expressions import Apply, Const, Position, factors, reads
from ..equations.latex import LATEX
from ..equations.printing import TEXT
from ..equations.tidying import is_gradient
from . import working
from .elements import Place, Points
from .ledger import Ledger


@dataclass(frozen=True)
class Factor:
    """One part of a product: an element such as ``A1[0]``, a formula of elements, or a constant."""

    formula: Expr
    ledger: Ledger = field(repr=False, compare=False)

    @property
    def value(self) -> float:
        return float(Points({}, 1).values(self.formula, self.ledger.arrays)[0])

    @property
    def symbol(self) -> str:
        return TEXT.expression(self.formula)

    @property
    def elements(self) -> list[tuple[str, Place]]:
        """The name and index of each element that it reads."""
        found = (read for read in reads(self.formula) if read.in_range)
        return [(read.tensor.name, tuple(index.offset for index in read.at)) for read in found]

    def explain(self, which: int = 0) -> Step:
        """Go on to where this came from. In a formula, ``which`` picks one of its ``elements``."""
        if not self.elements:
            raise ValueError(f"{self.symbol} is a constant, which comes from nothing else")
        return Step(self.ledger, *self.elements[which])

    def __repr__(self) -> str:
        return f"{self.symbol} = {TEXT.number(self.value, working.DIGITS)}"


@dataclass(frozen=True)
class Term:
    """One product in the sum. In a gradient, it is one path towards the loss."""

    formula: Expr
    value: float
    ledger: Ledger = field(repr=False, compare=False)

    @property
    def factors(self) -> list[Factor]:
        return [Factor(factor, self.ledger) for factor in factors(self.formula)]

    def __repr__(self) -> str:
        return f"{TEXT.expression(self.formula)} = {TEXT.number(self.value, working.DIGITS)}"


class Terms(Sequence[Term]):
    """There can be millions, so each is made when it is asked for. ``values`` has all at once."""

    def __init__(self, ledger: Ledger, parts: Sequence[tuple[Expr, Points]]) -> None:
        self._ledger, self._parts = ledger, parts
        self._starts = [0, *accumulate(points.count for _, points in parts)]
        each = (points.values(body, ledger.arrays) for body, points in parts)
        self.values = np.concatenate([np.zeros(0), *each])

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, number: int) -> Term: ...
    @overload
    def __getitem__(self, number: slice) -> list[Term]: ...
    def __getitem__(self, number: int | slice) -> Term | list[Term]:
        if isinstance(number, slice):
            return [self[n] for n in range(len(self))[number]]
        number = range(len(self))[number]
        part = bisect_right(self._starts, number) - 1
        body, points = self._parts[part]
        formula = _at_point(body, points.point(number - self._starts[part]))
        return Term(formula, float(self.values[number]), self._ledger)

    def __repr__(self) -> str:
        more = f", … {len(self) - working.SHOWN:,} more" if len(self) > working.SHOWN else ""
        return f"[{', '.join(map(repr, self[: working.SHOWN]))}{more}]"


class Step:
    """Why one element has its ``value``: the sum of its ``terms``.

    A maximum has one term, the winner among its ``candidates``.
    """

    def __init__(self, ledger: Ledger, name: str, index: Place) -> None:
        self.ledger, self.name, self.index = ledger, name, index
        self.value = float(ledger.arrays[name][index])
        self.element = Read(ledger.tensors[name], tuple(map(Index.of, index)))
        self.equation = equation = ledger.equations.get(name)
        alone = Points({}, 1)
        if equation is None:  # an input or a weight
            self.terms = self.candidates = Terms(ledger, [(self.element, alone)])
            return
        parts = [(term.body, self._points(term, equation.kind)) for term in equation.terms]
        self.terms = self.candidates = Terms(ledger, parts)
        if equation.kind == "argmax":
            self.terms = Terms(ledger, [(Const(self.value), alone)])
        elif equation.kind == "max" and self.candidates:
            winner = self.candidates[int(self.candidates.values.argmax())]
            self.terms = Terms(ledger, [(winner.formula, alone)])

    def _points(self, term: equations.Term, kind: str) -> Points:
        """Without those in the padding, which are no path at all."""
        points = Points.landing_on(term, self.index)
        for read in factors(term.body) if kind == "sum" else reads(term.body):
            if isinstance(read, Read) and not read.in_range:
                points = points.where(points.inside(read))
        return points

    def to_loss(self) -> Path:
        """This gradient and those after it, each time along the largest term, back to the loss."""
        path = Path([self])
        while terms := path[-1].terms:
            largest = terms[int(np.abs(terms.values).argmax())]
            onward = (r for r in reads(largest.formula) if self.ledger.is_backward(r.tensor.name))
            read = max(onward, key=is_gradient, default=None)
            if read is None:
                break
            path.append(Factor(read, self.ledger).explain())
        return path

    def text(self, shown: int = working.SHOWN, digits: int = working.DIGITS) -> str:
        """A long sum is cut to its ``shown`` largest terms and the total of the rest."""
        return working.as_text(working.work_out(self, TEXT, shown, digits))

    def latex(self, shown: int = working.SHOWN, digits: int = working.DIGITS) -> str:
        return working.as_latex(working.work_out(self, LATEX, shown, digits))

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


class Path(list[Step]):
    """Steps that print one after another."""

    def latex(self) -> str:
        return "\n".join(f"$${step.latex()}$$" for step in self)

    _repr_latex_ = latex

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))


def _at_point(expr: Expr, point: dict[equations.Var, int]) -> Expr:
    """Unlike ``substitute``, this simplifies nothing, so the factors stay as they are shown."""
    match expr:
        case Read(tensor, at):
            return Read(tensor, tuple(Index.of(index.value(point)) for index in at))
        case Position(index):
            return Const(float(index.value(point)))
        case Apply(function, args):
            return Apply(function, tuple(_at_point(arg, point) for arg in args))
    return expr
