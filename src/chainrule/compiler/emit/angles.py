"""Takes the multiples of π out of an angle of any size, exactly (Payne and Hanek, 1983).

A float is a whole number times a power of two. So ``x / π``, modulo 2, needs only a window of the
bits of ``1 / π``: those before it add even numbers, and those after it add too little to matter.
"""

from __future__ import annotations

import math
from functools import cache

from .vectors import Vectors

_BITS = 1200  # of 1 / π: enough for a window of 192 at the largest exponent


def reduce_exactly(v: Vectors, x: str, shift: float, limit: float, otherwise: str) -> str:
    """An angle within ±π/2 that has the sine of ``x + shift · π``, in lanes beyond ``limit``."""
    f, one, double = v.f, v.with_width(1), Vectors(v.f, "float64", 1)
    f.module.declarations["reduce_angle"] = _function()
    far = v.compare("ogt", v.call("fabs", x), limit)
    some = f.pure(f"icmp ne i{v.width} {v.cast('bitcast', v.flags, far, f'i{v.width}')}, 0")
    with f.loop(0, f.choose(some, v.width, 0), 1, [(v.type, otherwise)], rarely=True) as lane:
        angle = f.pure(f"extractelement {v.type} {x}, i64 {lane.counter}")
        if v.bits < 64:
            angle = one.cast("fpext", v.element, angle, double.element)
        angle = f.pure(f"call double @reduce_angle(double {angle}, i192 {int(shift * 2**191)})")
        if v.bits < 64:
            angle = one.cast("fptrunc", double.element, angle, v.element)
        place = f"{v.type} {lane.values[0]}, {v.element} {angle}, i64 {lane.counter}"
        lane.values = [v.select(far, f.pure(f"insertelement {place}"), otherwise)]
    return lane.values[0]


@cache
def _function() -> str:
    """``turns`` is ``x / π + shift`` modulo 2, with 191 bits after the point."""
    return f"""
define internal double @reduce_angle(double %x, i192 %shift) nounwind {{
  %bits = bitcast double %x to i64
  %top = lshr i64 %bits, 52
  %exponent = and i64 %top, 2047
  %fraction = and i64 %bits, {2**52 - 1}
  %mantissa = or i64 %fraction, {2**52}
  %negated = sub i64 0, %mantissa
  %negative = icmp slt i64 %bits, 0
  %signed = select i1 %negative, i64 %negated, i64 %mantissa
  %whole = sext i64 %signed to i192
  %unused = sub i64 {_BITS + 1075 - 191}, %exponent
  %places = zext i64 %unused to i2048
  %shifted = lshr i2048 {_inverse_pi()}, %places
  %window = trunc i2048 %shifted to i192
  %product = mul i192 %whole, %window
  %turns = add i192 %product, %shift
  ; Beyond a quarter of a circle either way, mirror it: sin(π - a) = sin(a).
  %ahead = add i192 %turns, {2**190}
  %beyond = icmp slt i192 %ahead, 0
  %mirrored = sub i192 {-(2**191)}, %turns
  %near = select i1 %beyond, i192 %mirrored, i192 %turns
  ; Three pieces of 53 bits or fewer, which become floats exactly.
  %first = ashr i192 %near, 139
  %second = lshr i192 %near, 87
  %third = lshr i192 %near, 35
  %a = trunc i192 %first to i64
  %b = trunc i192 %second to i52
  %c = trunc i192 %third to i52
  %high = sitofp i64 %a to double
  %middle = uitofp i52 %b to double
  %low = uitofp i52 %c to double
  %raised = fmul double %high, {2.0**52:.1f}
  %upper = fadd double %raised, %middle
  %again = fmul double %upper, {2.0**52:.1f}
  %all = fadd double %again, %low
  %angle = fmul double %all, {math.pi * 2.0**-156!r}
  %nan_if_infinite = fsub double %x, %x
  %result = fadd double %angle, %nan_if_infinite
  ret double %result
}}"""


def _inverse_pi() -> int:
    """``2^_BITS / π``, by Machin's formula."""
    one = 1 << _BITS + 32

    def arctan_of_inverse(n: int) -> int:
        terms = (one // (odd * n**odd) for odd in range(1, _BITS // 2, 2))
        return sum(-term if k % 2 else term for k, term in enumerate(terms))

    return (one << _BITS) // (16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239))
