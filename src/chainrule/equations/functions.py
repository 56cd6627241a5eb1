"""Every function that a formula may use: its value, and its derivative beside it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .expressions import Expr, Operand, apply, as_expr
from .indices import Index


def _unary(name: str) -> Callable[[Operand], Expr]:
    return lambda x: apply(name, x)


exp, log, sqrt = _unary("exp"), _unary("log"), _unary("sqrt")
sin, cos, tanh, erf = _unary("sin"), _unary("cos"), _unary("tanh"), _unary("erf")
relu, sigmoid, softplus = _unary("relu"), _unary("sigmoid"), _unary("softplus")


def position(index: Index) -> Expr:
    """An index as a number, as in ``sin(position(i) / 10)``."""
    return as_expr(index)


def maximum(a: Operand, b: Operand) -> Expr:
    """The larger of two numbers. In a tie, the gradient goes to the first."""
    return apply("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Expr:
    """The smaller of two numbers. In a tie, the gradient goes to the first."""
    return apply("minimum", a, b)


def equal(a: Operand, b: Operand) -> Expr:
    """1 where the two are equal, otherwise 0."""
    return apply("equal", a, b)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """One of two formulas. The one not chosen has no effect, even where it is infinite."""
    if isinstance(condition, bool):
        raise TypeError("the condition of where(...) is a plain bool; for a == b write equal(a, b)")
    return apply("where", condition, if_true, if_false)


def noise(key: Operand, count: Operand) -> Expr:
    """The ``count``-th random number in [0, 1) of the stream that ``key``, in [0, 1), selects."""
    return apply("noise", key, count)


# noise() mixes 32-bit words: spread key and count, then twice shift, xor and multiply.
NOISE_BITS = 24
NOISE_SPREAD = (0x85EBCA6B, 0x9E3779B9)
NOISE_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))


def _noise(key: Any, count: Any) -> Any:
    word = np.asarray(key * 2**NOISE_BITS).astype(np.uint32) * np.uint32(NOISE_SPREAD[0])
    word = word ^ (np.asarray(count + 1).astype(np.uint32) * np.uint32(NOISE_SPREAD[1]))
    for shift, multiplier in NOISE_ROUNDS:
        word = (word ^ (word >> np.uint32(shift))) * np.uint32(multiplier)
    return (word >> np.uint32(32 - NOISE_BITS)) / 2**NOISE_BITS


class Function(NamedTuple):
    value: Callable[..., Any]  # on NumPy arrays
    slopes: Callable[..., tuple[Operand, ...]]  # the derivative by each argument, as a formula


FUNCTIONS: dict[str, Function] = {
    "add": Function(np.add, lambda a, b: (1, 1)),
    "subtract": Function(np.subtract, lambda a, b: (1, -1)),
    "multiply": Function(np.multiply, lambda a, b: (b, a)),
    "divide": Function(np.divide, lambda a, b: (1 / b, -(a / b / b))),
    "negative": Function(np.negative, lambda x: (-1,)),
    "power": Function(np.power, lambda x, n: (n * x ** (n - 1), 0)),
    "sqrt": Function(np.sqrt, lambda x: (0.5 / sqrt(x),)),
    "exp": Function(np.exp, lambda x: (exp(x),)),
    "log": Function(np.log, lambda x: (1 / x,)),
    "sin": Function(np.sin, lambda x: (cos(x),)),
    "cos": Function(np.cos, lambda x: (-sin(x),)),
    "tanh": Function(np.tanh, lambda x: (1 - tanh(x) ** 2,)),
    "sigmoid": Function(lambda x: 1 / (1 + np.exp(-x)), lambda x: (sigmoid(x) * (1 - sigmoid(x)),)),
    "softplus": Function(lambda x: np.logaddexp(0, x), lambda x: (sigmoid(x),)),
    "erf": Function(
        np.vectorize(math.erf, otypes=[float]), lambda x: (2 / math.sqrt(math.pi) * exp(-(x**2)),)
    ),
    "relu": Function(lambda x: np.maximum(x, 0), lambda x: (x > 0,)),
    "abs": Function(np.abs, lambda x: ((x > 0) - (x < 0),)),
    "maximum": Function(np.maximum, lambda a, b: (a >= b, b > a)),
    "minimum": Function(np.minimum, lambda a, b: (b >= a, a > b)),
    "where": Function(np.where, lambda c, a, b: (0, where(c, 1, 0), where(c, 0, 1))),
    "greater": Function(lambda a, b: np.greater(a, b) * 1.0, lambda a, b: (0, 0)),
    "at_least": Function(lambda a, b: np.greater_equal(a, b) * 1.0, lambda a, b: (0, 0)),
    "equal": Function(lambda a, b: np.equal(a, b) * 1.0, lambda a, b: (0, 0)),
    "noise": Function(_noise, lambda key, count: (0, 0)),
}

COMPARISONS = frozenset({"greater", "at_least", "equal"})
