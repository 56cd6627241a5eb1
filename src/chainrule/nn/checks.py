"""Checks on the numbers that users give to layers and optimizers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def whole(what: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number(what: str, value: object, least: float = -math.inf, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{what} must be a finite number, not {value!r}")
    if not least <= float(value) < below:
        upper = "" if below == math.inf else f" and below {below:g}"
        raise ValueError(f"{what} must be at least {least:g}{upper}, not {value!r}")
    return float(value)


def positive(what: str, value: object) -> float:
    if number(what, value) <= 0:
        raise ValueError(f"{what} must be above 0, not {value!r}")
    return number(what, value)


def share(what: str, value: object) -> float:
    if not 0 <= number(what, value) <= 1:
        raise ValueError(f"{what} must be from 0 to 1, not {value!r}")
    return number(what, value)


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{what} must be True or False, not {value!r}")
    return bool(value)


def only(what: str, values: Sequence[T]) -> T:
    """What belongs to a network's one input or output."""
    if len(values) != 1:
        raise ValueError(f"this is for a network with one {what}, not with {len(values)}")
    return values[0]


def tensor_name(name: object) -> str:
    """Refuse a name that could collide with a derived one: ``new W1``, ``∂L/∂W1``, ``m(W1)``."""
    if not isinstance(name, str) or not name.isprintable() or set(name) & set(" /("):
        raise ValueError(f"a tensor's name is a text with no space, slash or bracket, not {name!r}")
    return name


def settle(options: Any) -> None:
    """Turn NumPy's numbers and lists in a frozen dataclass into Python's numbers and tuples.

    It then computes, compares and prints the same before and after it has been in a file.
    """
    for field in fields(options):
        object.__setattr__(options, field.name, _plain(getattr(options, field.name)))


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return float(value) if isinstance(value, Real) and not isinstance(value, Integral) else value


def per_axis(what: str, value: object, axes: int, least: int = 1) -> tuple[int, ...]:
    """One whole number for each axis, from a number or from one for each."""
    values = tuple(value) if isinstance(value, tuple | list) else (value,) * axes
    if len(values) != axes:
        raise ValueError(f"{what} must be a number or {axes} of them, not {value!r}")
    return tuple(whole(what, part, least) for part in values)
