"""Equations as text: ``Z1[o] = Σ(i) W1[o, i] · X[i] + b1[o]``. Other notations extend it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import ClassVar, NamedTuple, TypeAlias

from ..equation import Equation, Term, is_plain
from ..expressions import Apply, Const, Expr, Position, Read, index_reads
from ..indices import Index, is_one_to_one

SAMPLE = "n"
_GRADIENT = re.compile(r"∂([^/]+)/∂([^/]+)")

# How tightly each form binds; a part that binds less tightly than its place needs brackets.
SUM, PRODUCT, POWER, ATOM = range(4)

Form: TypeAlias = tuple[str, int, tuple[int, ...]]  # the pattern, its binding, and its places'
Leaf: TypeAlias = Callable[[Read | Position, int], str]  # prints an element in a place


class Line(NamedTuple):
    left: str
    relation: str
    right: str


class Notation:
    """Plain text. A subclass changes how the pieces look; the grammar stays here."""

    forms: ClassVar[dict[str, Form]] = {
        "add": ("%s + %s", SUM, (SUM, PRODUCT)),
        "subtract": ("%s − %s", SUM, (SUM, PRODUCT)),
        "negative": ("−%s", SUM, (PRODUCT,)),
        "multiply": ("%s · %s", PRODUCT, (PRODUCT, PRODUCT)),
        "divide": ("%s / %s", PRODUCT, (PRODUCT, POWER)),
        "power": ("%s^%s", POWER, (ATOM, ATOM)),
        "square": ("%s²", POWER, (ATOM,)),
        "greater": ("[%s > %s]", ATOM, (SUM, SUM)),
        "at_least": ("[%s ≥ %s]", ATOM, (SUM, SUM)),
        "equal": ("[%s = %s]", ATOM, (SUM, SUM)),
        "abs": ("|%s|", ATOM, (SUM,)),
        "sigmoid": ("σ(%s)", ATOM, (SUM,)),
        "relu": ("max(%s, 0)", ATOM, (SUM,)),
        # These are only ever shown, never computed.
        "brackets": ("(%s)", ATOM, (SUM,)),
        "fraction": ("%s/%s", PRODUCT, (ATOM, ATOM)),
        "partial": ("∂%s/∂%s", ATOM, (ATOM, ATOM)),
        "elementwise": ("%s ⊙ %s", PRODUCT, (PRODUCT, PRODUCT)),
        "slide": ("%s ⋆ %s", PRODUCT, (POWER, POWER)),
        "transpose": ("%sᵀ", POWER, (ATOM,)),
    }
    minus = "−"

    def name(self, name: str, subscript: str = "") -> str:
        return f"{name}[{subscript}]" if subscript else name

    def letter(self, name: str) -> str:
        return name

    def shows(self, size: int) -> bool:
        """Whether an index that takes so many values is written."""
        return True

    def function(self, name: str) -> str:
        return name

    def number(self, value: float, digits: int = 6) -> str:
        return f"{value + 0.0:.{digits}g}".replace("-", "−")

    def big_operator(self, kind: str, over: str) -> str:
        return f"{'Σ' if kind == 'sum' else kind}({over})"

    def form(self, function: str, *parts: str) -> str:
        return self.forms[function][0] % parts

    def symbol(self, name: str, subscript: str = "") -> str:
        if gradient := _GRADIENT.fullmatch(name):
            return self.form("partial", self.name(gradient[1]), self.name(gradient[2], subscript))
        return self.name(name, subscript)

    def index(self, index: Index) -> str:
        if index.lookups:
            return self.expression(index_reads([index])[0])
        parts = [
            (step, f"{abs(step) if abs(step) != 1 else ''}{self.letter(var.name)}")
            for var, step in index.terms
        ]
        if index.offset or not parts:
            parts.append((index.offset, str(abs(index.offset))))
        if parts[0][0] < 0 < index.offset:  # 3 − u, as people write it
            parts.insert(0, parts.pop())
        text = " ".join(f"{self.minus if sign < 0 else '+'} {part}" for sign, part in parts)
        return text[2:] if text[0] == "+" else self.minus + text[2:]

    def expression(self, expr: Expr, place: int = SUM, leaf: Leaf | None = None) -> str:
        """``leaf`` prints the elements, for those who want numbers in place of their symbols."""
        match expr:
            case Const(value):
                text, binding = self._constant(value)
            case Read() | Position() if leaf:
                return leaf(expr, place)
            case Position(index):
                bare = index.plain or (not index.terms and index.offset >= 0)
                text, binding = self.index(index), ATOM if bare else SUM
            case Read(tensor, at):
                spans = zip(at, tensor.shape, strict=False)
                shown = (self.index(index) for index, size in spans if self.shows(size))
                text, binding = self.symbol(tensor.name, ", ".join(shown)), ATOM
            case Apply("power", (base, Const(2.0))):
                return self.expression(Apply("square", (base,)), place, leaf)
            case Apply(function, args) if function in self.forms:
                pattern, binding, places = self.forms[function]
                inner = zip(args, places, strict=True)
                text = pattern % tuple(self.expression(arg, at, leaf) for arg, at in inner)
            case Apply(function, args):
                inside = ", ".join(self.expression(arg, SUM, leaf) for arg in args)
                text, binding = self.function(function) + self.form("brackets", inside), ATOM
            case _:
                raise TypeError(f"{expr} is not part of an equation")
        return self.form("brackets", text) if binding < place else text

    def _constant(self, value: float) -> tuple[str, int]:
        """A mean's 0.00694444 is shown as 1/144."""
        if math.isfinite(value) and float(f"{value:.6g}") != value:
            ratio = Fraction(value).limit_denominator(100_000)
            if 0 < ratio.numerator < 10 and math.isclose(ratio, value, rel_tol=1e-12):
                return self.form("fraction", *map(str, ratio.as_integer_ratio())), PRODUCT
        return self.number(value), SUM if value < 0 else ATOM

    def reduced(self, kind: str, over: Sequence[str], body: Expr) -> str:
        if not over:
            return self.expression(body)
        return f"{self.big_operator(kind, ', '.join(over))} {self.expression(body, PRODUCT)}"

    def added(self, parts: Sequence[str]) -> str:
        return " + ".join(parts).replace(f"+ {self.minus}", f"{self.minus} ") or "0"

    def lines(self, equation: Equation) -> list[Line]:
        """One line; or, if the terms land in different places, a ``+=`` line for each."""
        target, terms = equation.target, equation.terms
        left = [self.expression(Read(target, term.at)) for term in terms]
        right = [self._term(equation, term) for term in terms]
        if len(set(left)) < 2 and all(
            not term.at or is_plain(term.at, target.shape) or is_one_to_one(term.at)
            for term in terms
        ):
            return [Line(left[0] if left else self.symbol(target.name), "=", self.added(right))]
        return [Line(place, "+=", value) for place, value in zip(left, right, strict=True)]

    def _term(self, equation: Equation, term: Term) -> str:
        over = [self.letter(var.name) for var in term.summed if self.shows(var.size)]
        if term.batched and not equation.target.batched:
            over.insert(0, SAMPLE)
        return self.reduced(equation.kind, over, term.body)


TEXT = Notation()


def equation_text(equation: Equation) -> str:
    return "\n".join(" ".join(line) for line in TEXT.lines(equation))
