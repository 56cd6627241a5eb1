"""The functions of ``equations.functions`` as vector instructions, accurate to a few last bits.

The transcendental ones reduce their argument to a small range and sum a series there. All of them
pass a NaN on.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...equations.functions import NOISE_BITS, NOISE_ROUNDS, NOISE_SPREAD
from .angles import reduce_exactly
from .vectors import Vectors

RELATIONS = {"greater": "ogt", "at_least": "oge", "equal": "oeq"}


class _Precision(NamedTuple):
    mantissa: int
    bias: int
    exp_terms: int
    log_terms: int
    sine_terms: int
    erf_terms: int
    largest_angle: float  # up to which the multiples of the parts of π are exact


_PRECISIONS = {
    32: _Precision(23, 127, 7, 5, 7, 9, 2.0**14),
    64: _Precision(52, 1023, 13, 11, 11, 20, 2.0**26),
}
# Constants in parts whose multiples are exact, so that subtracting them loses nothing.
_LN2 = {32: (0.693359375, -2.12194440e-4), 64: (0.6931471803691238, 1.9082149292705877e-10)}
_PI = {
    32: (3.140625, 9.67502593994140625e-4, 1.509957990978376432e-7),
    64: (3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16),
}


def _polynomial(v: Vectors, x: str, coefficients: Sequence[float]) -> str:
    """Lowest power first. Even and odd powers run side by side, which halves the latency."""

    def horner(y: str, terms: Sequence[float]) -> str:
        total = v.constant(terms[-1])
        for coefficient in terms[-2::-1]:
            total = v.call("fmuladd", total, y, coefficient)
        return total

    square = v.op("fmul", x, x)
    return v.call(
        "fmuladd", horner(square, coefficients[1::2]), x, horner(square, coefficients[::2])
    )


def _reduce(v: Vectors, x: str, period: Sequence[float], shift: float = 0.0) -> tuple[str, str]:
    """``x = (k − shift) · period + rest``. Gives ``rest``, and a word that ends in ``k``."""
    magic = 1.5 * 2.0 ** _PRECISIONS[v.bits].mantissa  # adding it rounds to a whole number
    scaled = v.call("fmuladd", x, 1 / sum(period), shift if shift else magic)
    rounded = v.op("fadd", scaled, magic) if shift else scaled
    k = v.op("fsub", rounded, magic)
    k = v.op("fsub", k, shift) if shift else k
    for part in period:
        x = v.call("fmuladd", k, -part, x)
    return x, v.as_ints(rounded)


def _exp_parts(v: Vectors, x: str) -> tuple[str, str]:
    """``exp(x) = 2^k · (1 + excess)``, with ``x`` held to just past the ends of the range."""
    p = _PRECISIONS[v.bits]
    low, high = -p.bias * math.log(2), (p.bias + 1.25) * math.log(2)
    x = v.select(v.compare("olt", x, low), low, x)
    x = v.select(v.compare("ogt", x, high), high, x)
    rest, k = _reduce(v, x, _LN2[v.bits])
    series = _polynomial(v, rest, [1 / math.factorial(n + 1) for n in range(p.exp_terms)])
    return k, v.op("fmul", rest, series)


def _two_to_the(v: Vectors, k: str) -> str:
    """0 or infinite at the ends of the range."""
    p = _PRECISIONS[v.bits]
    return v.as_floats(v.int_op("shl", v.int_op("add", k, p.bias), p.mantissa))


def _quick_exp(v: Vectors, x: str) -> str:
    """It overflows a little early, at 0.7 of the largest number."""
    k, excess = _exp_parts(v, x)
    return v.op("fmul", _two_to_the(v, k), v.op("fadd", excess, 1.0))


def exp(v: Vectors, x: str) -> str:
    k, excess = _exp_parts(v, x)
    half = v.int_op("ashr", k, 1)  # 2^k may overflow where the result does not
    scale = _two_to_the(v, half)
    part = v.call("fmuladd", scale, excess, scale)
    return v.op("fmul", part, _two_to_the(v, v.int_op("sub", k, half)))


def sigmoid(v: Vectors, x: str) -> str:
    return v.op("fdiv", 1.0, v.op("fadd", _quick_exp(v, v.negate(x)), 1.0))


def _exp_minus_one(v: Vectors, x: str) -> str:
    k, excess = _exp_parts(v, x)
    scale = _two_to_the(v, k)
    return v.call("fmuladd", scale, excess, v.op("fsub", scale, 1.0))


def tanh(v: Vectors, x: str) -> str:
    below_one = _exp_minus_one(v, v.op("fmul", v.call("fabs", x), -2.0))
    return v.call("copysign", v.op("fdiv", below_one, v.op("fadd", below_one, 2.0)), x)


def _log_near_one(v: Vectors, excess: str, terms: int) -> str:
    """``log(1 + e) = 2 · artanh(e / (2 + e))``."""
    s = v.op("fdiv", excess, v.op("fadd", excess, 2.0))
    return v.op(
        "fmul", s, _polynomial(v, v.op("fmul", s, s), [2 / (2 * n + 1) for n in range(terms)])
    )


def log(v: Vectors, x: str) -> str:
    p, bits = _PRECISIONS[v.bits], v.as_ints(x)
    # x = 2^k · m, with m between √½ and √2
    k = v.int_op("ashr", v.int_op("sub", bits, v.as_ints(v.constant(0.5**0.5))), p.mantissa)
    m = v.as_floats(v.int_op("sub", bits, v.int_op("shl", k, p.mantissa)))
    k = k if v.bits == 32 else v.cast("trunc", v.ints, k, v.of("i32"))
    series = _log_near_one(v, v.op("fsub", m, 1.0), p.log_terms)
    result = v.call("fmuladd", v.cast("sitofp", v.of("i32"), k, v.type), math.log(2), series)
    result = v.select(v.compare("olt", x, math.inf), result, x)
    edge = v.select(v.compare("oeq", x, 0.0), -math.inf, math.nan)
    return v.select(v.compare("ogt", x, 0.0), result, edge)


def softplus(v: Vectors, x: str) -> str:
    small = _quick_exp(v, v.negate(v.call("fabs", x)))
    terms = 8 * _PRECISIONS[v.bits].log_terms // 5  # the series runs out to 2 here, not to √2
    return v.op("fadd", relu(v, x), _log_near_one(v, small, terms))


@cache
def _erf_series(terms: int) -> list[float]:
    """``R(z) · (2 + z) / z`` as a polynomial in ``(10 − 3z) / (10 + 5z)``, up to z = 6."""

    def rest(z: float) -> float:
        if z < 1:
            return math.erf(z) * math.exp(z * z) - math.expm1(z * z)
        return 1 - math.erfc(z) * math.exp(z * z)

    def smooth(points: np.ndarray) -> np.ndarray:
        return np.array([rest(z) * (2 + z) / z for z in (10 - 10 * points) / (3 + 5 * points)])

    fit = np.polynomial.Chebyshev.interpolate(smooth, terms - 1, domain=[-0.2, 1.0])
    return [float(c) for c in fit.convert(kind=np.polynomial.Polynomial).coef]


def erf(v: Vectors, x: str) -> str:
    """``(1 − exp(−z²)) + exp(−z²) · R(z)``: neither part is negative, so nothing cancels."""
    z = v.call("fabs", x)
    z = v.select(v.compare("ogt", z, 6.0), 6.0, z)  # beyond, erf is 1 to the last bit
    t = v.op("fdiv", 1.0, v.op("fadd", z, 2.0))
    series = _polynomial(
        v, v.call("fmuladd", t, 3.2, -0.6), _erf_series(_PRECISIONS[v.bits].erf_terms)
    )
    first = v.negate(_exp_minus_one(v, v.negate(v.op("fmul", x, x))))
    rest = v.op("fmul", v.op("fmul", series, t), z)
    return v.call("copysign", v.call("fmuladd", v.op("fsub", 1.0, first), rest, first), x)


def _sine(v: Vectors, x: str, shift: float) -> str:
    """``sin(x + shift · π)``."""
    p = _PRECISIONS[v.bits]
    rest, k = _reduce(v, x, _PI[v.bits], shift)
    rest = v.as_floats(v.int_op("xor", v.as_ints(rest), v.int_op("shl", k, v.bits - 1)))
    rest = reduce_exactly(v, x, shift, p.largest_angle, rest)
    series = [(-1) ** n / math.factorial(2 * n + 1) for n in range(p.sine_terms)]
    return v.op("fmul", rest, _polynomial(v, v.op("fmul", rest, rest), series))


def power(v: Vectors, x: str, exponent: float) -> str:
    if abs(exponent) == 0.5:
        return v.call("sqrt", x) if exponent > 0 else v.op("fdiv", 1.0, v.call("sqrt", x))
    if not exponent.is_integer():
        return exp(v, v.op("fmul", log(v, x), exponent))
    if exponent < 0:
        return power(v, v.op("fdiv", 1.0, x), -exponent)
    result = x
    for bit in f"{int(exponent):b}"[1:]:
        result = v.op("fmul", result, result)
        result = v.op("fmul", result, x) if bit == "1" else result
    return result


def relu(v: Vectors, x: str) -> str:
    return v.select(v.compare("olt", x, 0.0), 0.0, x)


def beats(v: Vectors, challenger: str, holder: str, relation: str = "ogt") -> str:
    """Where the challenger is larger, or is NaN, which must not be lost."""
    ahead, broken = v.compare(relation, challenger, holder), v.compare("uno", challenger, 0.0)
    return v.f.pure(f"or {v.flags} {ahead}, {broken}")


def noise(v: Vectors, key: str, count: str) -> str:
    words = v.of("i32")
    key, count = (
        v.cast("fptosi", v.type, x, words)
        for x in (v.op("fmul", key, 2.0**NOISE_BITS), v.op("fadd", count, 1.0))
    )
    spread = (v.int_op("mul", x, by, 32) for x, by in zip((key, count), NOISE_SPREAD, strict=True))
    word = v.int_op("xor", next(spread), next(spread), 32)
    for shift, multiplier in NOISE_ROUNDS:
        mixed = v.int_op("xor", word, v.int_op("lshr", word, shift, 32), 32)
        word = v.int_op("mul", mixed, multiplier, 32)
    top = v.int_op("lshr", word, 32 - NOISE_BITS, 32)
    return v.op("fmul", v.cast("sitofp", words, top, v.type), 2.0**-NOISE_BITS)


INSTRUCTIONS: dict[str, Callable[..., str]] = {
    "add": lambda v, a, b: v.op("fadd", a, b),
    "subtract": lambda v, a, b: v.op("fsub", a, b),
    "multiply": lambda v, a, b: v.op("fmul", a, b),
    "divide": lambda v, a, b: v.op("fdiv", a, b),
    "negative": lambda v, x: v.negate(x),
    "sqrt": lambda v, x: v.call("sqrt", x),
    "abs": lambda v, x: v.call("fabs", x),
    "maximum": lambda v, a, b: v.select(beats(v, b, a), b, a),
    "minimum": lambda v, a, b: v.select(beats(v, b, a, "olt"), b, a),
    "sin": lambda v, x: _sine(v, x, 0.0),
    "cos": lambda v, x: _sine(v, x, 0.5),
    "exp": exp,
    "log": log,
    "tanh": tanh,
    "sigmoid": sigmoid,
    "softplus": softplus,
    "erf": erf,
    "relu": relu,
    "noise": noise,
}
