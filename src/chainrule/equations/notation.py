"""From Python functions to equations: ``lambda o: total(n, lambda i: W[o, i] * x[i]) + b[o]``."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from math import prod
from typing import TypeAlias, TypeVar

from .equation import Equation, Recurrence, Term, is_plain
from .expressions import (
    ZERO,
    Apply,
    Const,
    Expr,
    Operand,
    Read,
    Reduce,
    Reduction,
    Shape,
    Tensor,
    as_expr,
    free_vars,
    rewrite,
    walk,
)
from .indices import Index, Var, vars_of
from .limits import MAX_AXES, MAX_ELEMENTS
from .recurrence import OpenRecurrence

_FREE, _SUMMED = "ijklpqab", "uvwkmrst"

Formula: TypeAlias = Callable[..., Operand]
Placement: TypeAlias = Callable[..., tuple[Sequence[Index | int | Read], Operand]]
Sizes: TypeAlias = int | Sequence[int]

T = TypeVar("T")
_names_in_use: ContextVar[frozenset[str]] = ContextVar("names_in_use", default=frozenset())


def total(sizes: Sizes, formula: Formula, letters: str = _SUMMED) -> Expr:
    """The sum of ``formula(u, v, ...)`` over all indices below ``sizes``.

    Indices print under the names of the formula's arguments, or as ``letters`` if it takes *args.
    """
    return _reduce("sum", sizes, formula, letters)


def mean(sizes: Sizes, formula: Formula) -> Expr:
    """The mean of ``formula(u, v, ...)`` over all indices below ``sizes``."""
    return total(sizes, formula) * (1 / prod(as_shape(sizes)))


def largest(sizes: Sizes, formula: Formula) -> Expr:
    """The maximum of ``formula(u, v, ...)``. The first maximum takes the whole gradient."""
    return _reduce("max", sizes, formula)


def position_of_largest(sizes: Sizes, formula: Formula) -> Expr:
    """Where the first maximum is, counting from 0."""
    return _reduce("argmax", sizes, formula)


def as_shape(sizes: Sizes) -> Shape:
    shape = tuple(map(operator.index, sizes if isinstance(sizes, Sequence) else (sizes,)))
    if any(size < 1 for size in shape):
        raise ValueError(f"every size must be at least 1, not {shape}")
    if len(shape) > MAX_AXES or prod(shape) > MAX_ELEMENTS:
        raise ValueError(
            f"shape {shape} is past the limit of {MAX_AXES} axes and {MAX_ELEMENTS:,} elements"
        )
    return shape


def _reduce(kind: Reduction, sizes: Sizes, formula: Formula, letters: str = _SUMMED) -> Expr:
    over, body = _call_with_indices(formula, as_shape(sizes), letters)
    return Reduce(kind, over, as_expr(body))


def _call_with_indices(
    formula: Callable[..., T], shape: Shape, letters: str
) -> tuple[tuple[Var, ...], T]:
    """Call a formula on new variables. They are named after its arguments, to print as written."""
    code = getattr(formula, "__code__", None)
    written = code.co_varnames[: code.co_argcount] if code else ()
    names = written[: len(shape)] if len(written) >= len(shape) else letters
    taken, variables = _names_in_use.get(), []
    for name, size in zip(names, shape, strict=False):
        while name in taken:
            name += "′"
        taken |= {name}
        variables.append(Var(name, size))
    token = _names_in_use.set(taken)
    try:
        return tuple(variables), formula(*map(Index.of, variables))
    finally:
        _names_in_use.reset(token)


class Sheet:
    """A growing list of equations, in which every tensor has a name of its own."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.equations: list[Equation] = []
        self.names = set(taken)
        self.open: OpenRecurrence | None = None

    def new_name(self, wanted: str) -> str:
        name, copies = wanted, 1
        while name in self.names:
            copies += 1
            name = f"{wanted}_{copies}"
        self.names.add(name)
        return name

    def add(self, equation: Equation) -> Tensor:
        """Append an equation. Its target is renamed if another tensor has that name."""
        if not (self.open and equation.target in self.open.undefined):
            target = replace(equation.target, name=self.new_name(equation.target.name))
            equation = replace(equation, target=target)
        self.equations.append(self.open.admit(equation) if self.open else equation)
        return equation.target

    @contextmanager
    def recurrence(self, steps: int, reverse: bool = False) -> Iterator[None]:
        """What is defined inside is worked out one step at a time, along its axis 0.

        Declare a ``state``, read its earlier steps as ``H.padded(t - 1, j)``, which is 0 before
        the first, and then give its formula to ``define_state``.
        """
        if self.open:
            raise ValueError("one recurrence cannot be inside another")
        first, (steps,) = len(self.equations), as_shape(steps)
        self.open = OpenRecurrence(Recurrence(f"loop{first}", steps, bool(reverse)))
        try:
            yield
            self.equations[first:] = self.open.close(self.equations[first:])
        finally:
            self.open = None

    def state(self, name: str, shape: Sizes) -> Tensor:
        """A tensor of a recurrence that is read before it is defined. Axis 0 counts the steps."""
        if not self.open:
            raise ValueError("a state belongs inside `with scope.recurrence(steps):`")
        return self.open.declare(Tensor(self.new_name(name), as_shape(shape), batched=True))

    def define_state(self, state: Tensor, formula: Formula) -> Tensor:
        """Add ``state[t, j, ...] = formula(t, j, ...)``."""
        if not self.open or state not in self.open.undefined:
            raise ValueError("define_state is called once for each state, inside its recurrence")
        return self.add(self.draft(state.name, state.shape, formula, batched=True))

    def define(
        self,
        name: str,
        shape: Sizes,
        formula: Formula,
        *,
        batched: bool | None = None,
        letters: str = "",
    ) -> Tensor:
        """Add ``name[i, j, ...] = formula(i, j, ...)``. ``batched=False`` sums over the samples."""
        return self.add(self.draft(name, shape, formula, batched, letters))

    def draft(
        self, name: str, shape: Sizes, formula: Formula, batched: bool | None, letters: str = ""
    ) -> Equation:
        """The equation that ``define`` would add."""
        shape = as_shape(shape)
        letters = letters or {3: "ijc"}.get(len(shape), _FREE)
        free, value = _call_with_indices(formula, shape, letters)
        return self._equation(name, shape, tuple(map(Index.of, free)), free, value, batched)

    def scatter(
        self, name: str, shape: Sizes, over: Sizes, placement: Placement, letters: str = _FREE
    ) -> Tensor:
        """For all indices below ``over``, add a value at a place: ``placement`` returns both."""
        free, (at, value) = _call_with_indices(placement, as_shape(over), letters)
        place = Tensor(name, as_shape(shape))[tuple(at)]
        return self.add(self._equation(name, place.tensor.shape, place.at, free, value, None))

    def _equation(
        self,
        name: str,
        shape: Shape,
        at: tuple[Index, ...],
        free: tuple[Var, ...],
        value: Operand,
        batched: bool | None,
    ) -> Equation:
        value = as_expr(value)
        if stray := {*free_vars(value), *vars_of(at)} - set(free):
            raise ValueError(f"{name} uses the index {min(stray).name}, which is not its own")
        from_samples = Term(at, value, free).batched
        batched = from_samples if batched is None else batched
        kind: Reduction = "sum"
        alone = batched == from_samples and len(vars_of(at)) == len(free)
        if isinstance(value, Reduce) and value.kind != "sum" and alone and is_plain(at, shape):
            kind, parts = value.kind, [(value.over, value.body)]
        else:
            parts = _summands(value)
        terms = tuple(Term(at, self._lift(name, body, at), free + over) for over, body in parts)
        for term in terms:
            check_padding(term)
        return Equation(Tensor(name, shape, batched), terms, kind)

    def _lift(self, owner: str, body: Expr, place: tuple[Index, ...]) -> Expr:
        """Give each sum or maximum that is left inside a formula an equation of its own."""

        def rule(node: Expr) -> Expr | None:
            if not isinstance(node, Reduce):
                return None
            step = vars_of(place[:1]) if self.open else ()  # it must stay on axis 0
            free = tuple(sorted(free_vars(node), key=lambda var: var not in step))
            at, shape = tuple(map(Index.of, free)), tuple(var.size for var in free)
            lifted = self._equation(f"{owner}_{node.kind}", as_shape(shape), at, free, node, None)
            return Read(self.add(lifted), at)

        return rewrite(body, rule)


def _summands(value: Expr) -> list[tuple[tuple[Var, ...], Expr]]:
    """Split ``2·Σ a − Σ b + c`` into ``Σ 2·a``, ``Σ −b`` and ``c``: (summed variables, body)."""
    if not any(isinstance(node, Reduce) for node in walk(value)):
        return [] if value == ZERO else [((), value)]
    match value:
        case Reduce("sum", over, body):
            return [(over + inner, part) for inner, part in _summands(body)]
        case Apply("add", (a, b)):
            return _summands(a) + _summands(b)
        case Apply("subtract", (a, b)):
            return _summands(a) + _summands(-b)
        case Apply("negative", (a,)):
            return [(over, -part) for over, part in _summands(a)]
        case Apply("multiply", (Const() as scale, a) | (a, Const() as scale)):
            return [(over, scale * part) for over, part in _summands(a)]
    return [((), value)]


def check_padding(term: Term) -> None:
    for read in term.reads:
        spans = zip(read.at, read.tensor.shape, strict=True)
        if prod(max(n, i.highest + 1) - min(0, i.lowest) for i, n in spans) > MAX_ELEMENTS:
            raise ValueError(
                f"{read.tensor.name} with its padding has over {MAX_ELEMENTS:,} elements"
            )
