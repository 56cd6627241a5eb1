"""Tensors, and the expressions that are built from their elements with ordinary operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from math import log, prod
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

from .indices import Index, Lookup, Var, lookups_in, vars_of
from .limits import MAX_DEPTH, MAX_OPERATIONS

Shape: TypeAlias = tuple[int, ...]
Subscript: TypeAlias = "Index | Var | int | Read | tuple[Index | Var | int | Read, ...]"
Reduction: TypeAlias = Literal["sum", "max", "argmax"]


class Gradient(NamedTuple):
    """The role of a tensor that holds the derivative of the loss called ``loss`` by ``by``."""

    loss: str
    by: Tensor


@dataclass(frozen=True, slots=True)
class Tensor:
    """A named array. If it is ``batched``, every sample has one, and ``shape`` is one sample's."""

    name: str
    shape: Shape
    batched: bool = False
    table: tuple[float, ...] | None = None  # the elements, if they are known constants
    gradient: Gradient | None = field(default=None, compare=False, repr=False)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __getitem__(self, subscript: Subscript) -> Read:
        read = self.padded(subscript)
        for axis, (index, size) in enumerate(zip(read.at, self.shape, strict=True)):
            if not index.within(size):
                raise IndexError(
                    f"axis {axis} of {self.name} has indices 0 to {size - 1} but is read from "
                    f"{index.lowest} to {index.highest}; use .padded(...) for zeros outside"
                )
        return read

    def padded(self, *subscript: Subscript) -> Read:
        """Like ``tensor[...]``, but the indices may leave the tensor, where all is zero."""
        at = [
            index
            for part in subscript
            for index in (part if type(part) is tuple else (part,))  # a Var is a tuple too
        ]
        if len(at) != len(self.shape):
            raise IndexError(
                f"{self.name} has shape {self.shape} and takes {len(self.shape)} indices, "
                f"not {len(at)}"
            )
        return Read(self, tuple(map(_as_index, at, self.shape)))

    def __iter__(self) -> Iterator[Read]:
        raise TypeError(f"{self.name} is a whole tensor; use total(...) to sum over its elements")


class Expr:
    """A number that depends on indices. Arithmetic on it builds a formula and computes nothing."""

    __slots__ = ()
    __array_ufunc__ = None  # so that numpy_number * expression comes here

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("multiply", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("divide", other, self)

    def __pow__(self, exponent: float) -> Expr:
        if not isinstance(as_expr(exponent), Const):
            raise TypeError("an exponent must be a number; for x ** y write exp(y * log(x))")
        return apply("power", self, exponent)

    def __rpow__(self, base: float) -> Expr:
        return apply("exp", self * log(base))

    def __neg__(self) -> Expr:
        return apply("negative", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __gt__(self, other: Operand) -> Expr:
        return apply("greater", self, other)

    def __lt__(self, other: Operand) -> Expr:
        return apply("greater", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return apply("at_least", self, other)

    def __le__(self, other: Operand) -> Expr:
        return apply("at_least", other, self)

    def __bool__(self) -> bool:
        raise TypeError(
            "a formula is neither true nor false yet: use where(condition, a, b), "
            "maximum(a, b) or minimum(a, b) in place of if, max and min"
        )


Operand: TypeAlias = Expr | Index | float


@dataclass(frozen=True, slots=True)
class Const(Expr):
    value: float


@dataclass(frozen=True, slots=True)
class Read(Expr):
    """One element of a tensor. Outside the tensor it is zero."""

    tensor: Tensor
    at: tuple[Index, ...]

    @property
    def in_range(self) -> bool:
        return all(map(Index.within, self.at, self.tensor.shape))


@dataclass(frozen=True, slots=True)
class Position(Expr):
    """An index used as a number."""

    index: Index


@dataclass(frozen=True, slots=True)
class Apply(Expr):
    """One of the functions in ``functions.FUNCTIONS``, applied to its arguments."""

    function: str
    args: tuple[Expr, ...]
    depth: int = field(init=False, compare=False, repr=False)
    operations: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        inner = [arg for arg in self.args if isinstance(arg, Apply)]
        object.__setattr__(self, "depth", 1 + max((arg.depth for arg in inner), default=0))
        object.__setattr__(self, "operations", 1 + sum(arg.operations for arg in inner))
        if self.depth > MAX_DEPTH or self.operations > MAX_OPERATIONS:
            raise ValueError(
                f"a formula or its derivative is nested more than {MAX_DEPTH} deep or has more "
                f"than {MAX_OPERATIONS:,} operations; define its parts as tensors of their own"
            )


@dataclass(frozen=True, slots=True)
class Reduce(Expr):
    """A sum or maximum inside a formula. Defining a tensor turns it into a term of an equation."""

    kind: Reduction
    over: tuple[Var, ...]
    body: Expr


ZERO, ONE = Const(0.0), Const(1.0)


def _as_index(value: Any, size: int) -> Index:
    """An element of a tensor can stand for an index, as in ``E[x[t], j]``."""
    if not isinstance(value, Expr):
        return Index.of(value)
    if not isinstance(value, Read) or lookups_in(value.at):
        raise TypeError(
            "an index from the data is one element of a tensor, as in E[x[t], j]; "
            "define this formula as a tensor of its own first"
        )
    return Index(lookups=((Lookup(value.tensor, value.at, size), 1),))


def index_reads(at: Iterable[Index]) -> tuple[Read, ...]:
    """The elements that these indices take their values from."""
    return tuple(Read(lookup.tensor, lookup.at) for lookup in lookups_in(at))


def as_expr(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    if isinstance(value, Index):
        return Position(value)
    if isinstance(value, Real):
        return Const(float(value))
    if isinstance(value, Tensor):
        raise TypeError(f"{value.name} is a whole tensor; a formula uses its elements, as in x[i]")
    raise TypeError(f"a formula is made of tensor elements and numbers, not {type(value).__name__}")


def apply(function: str, *operands: Operand) -> Expr:
    """Build ``function(*operands)``, leaving out what a person would: ``+ 0``, ``· 1``, ``--x``."""
    args = tuple(as_expr(operand) for operand in operands)
    match function, args:
        case "add", (Const(a), Const(b)):
            return Const(a + b)
        case "subtract", (Const(a), Const(b)):
            return Const(a - b)
        case "multiply", (Const(a), Const(b)):
            return Const(a * b)
        case "negative", (Const(a),):
            return Const(0.0 - a)
        case ("add", (Const(0.0), x)) | ("add" | "subtract", (x, Const(0.0))):
            return x
        case ("multiply", (Const(1.0), x)) | ("multiply" | "divide" | "power", (x, Const(1.0))):
            return x
        case ("multiply", (_, Const(0.0))) | ("multiply" | "divide", (Const(0.0), _)):
            return ZERO
        case "power", (_, Const(0.0)):
            return ONE
        case "subtract", (Const(0.0), x):
            return -x
        case "multiply", (Const(-1.0), x) | (x, Const(-1.0)):
            return -x
        case "multiply", (Const(a), Apply("multiply", (Const(b), x))):
            return a * b * x
        case "negative", (Apply("negative", (x,)),):
            return x
        case "negative", (Apply("subtract", (x, y)),):
            return y - x
        case "add", (x, Apply("negative", (y,))):
            return x - y
        case "where", (_, x, y) if x == y:
            return x
    return Apply(function, args)


def walk(expr: Expr) -> Iterator[Expr]:
    """The expression and everything inside it."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Apply):
            pending.extend(reversed(node.args))
        elif isinstance(node, Reduce):
            pending.append(node.body)
        elif isinstance(node, Read):
            pending.extend(index_reads(node.at))


def reads(expr: Expr) -> tuple[Read, ...]:
    return tuple(dict.fromkeys(node for node in walk(expr) if isinstance(node, Read)))


def indices_in(expr: Expr) -> Iterator[Index]:
    for node in walk(expr):
        if isinstance(node, Read):
            yield from node.at
        elif isinstance(node, Position):
            yield node.index


def free_vars(expr: Expr) -> tuple[Var, ...]:
    """The variables that the expression depends on, without those that it sums over itself."""
    bound = {var for node in walk(expr) if isinstance(node, Reduce) for var in node.over}
    return tuple(var for var in vars_of(indices_in(expr)) if var not in bound)


def factors(expr: Expr) -> list[Expr]:
    """The parts of a product; anything else is its own only factor."""
    if isinstance(expr, Apply) and expr.function == "multiply":
        return [factor for arg in expr.args for factor in factors(arg)]
    return [expr]


def product(parts: list[Expr]) -> Expr:
    return reduce(Expr.__mul__, parts, as_expr(1))


def rewrite(expr: Expr, rule: Callable[[Expr], Expr | None]) -> Expr:
    """Replace each outermost part for which ``rule`` gives an answer. Indices are no parts."""
    replacement = rule(expr)
    if replacement is not None:
        return replacement
    if isinstance(expr, Apply):
        args = [rewrite(arg, rule) for arg in expr.args]
        unchanged = all(new is old for new, old in zip(args, expr.args, strict=True))
        return expr if unchanged else apply(expr.function, *args)
    if isinstance(expr, Reduce):
        return replace(expr, body=rewrite(expr.body, rule))
    return expr


def substitute(expr: Expr, values: Mapping[Var, Index]) -> Expr:
    """The expression with indices in place of some of its variables."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Read):
            return Read(node.tensor, tuple(index.substitute(values) for index in node.at))
        if isinstance(node, Position):
            return Position(node.index.substitute(values))
        return None

    return rewrite(expr, rule)
