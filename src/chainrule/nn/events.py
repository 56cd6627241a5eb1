"""What a layer does in its scope. The model file stores these, in order, in place of its code."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from ..equations import Equation, Tensor

Path: TypeAlias = tuple[int, ...]  # of a layer: (3, 1) is the first layer inside the third
Inputs: TypeAlias = Tensor | tuple[Tensor, ...]  # what a layer is given


class Declared(NamedTuple):
    stem: str  # the name that was asked for: "W" for W2
    tensor: Tensor
    learned: bool  # a parameter; otherwise a statistic


class Defined(NamedTuple):
    stem: str
    equation: Equation


class KeyDrawn(NamedTuple):
    key: Tensor


class Applied(NamedTuple):
    paths: tuple[Path, ...]
    input: Inputs
    output: Tensor


class Derived(NamedTuple):
    of: Tensor
    by: Tensor
    derivative: Tensor


class Updated(NamedTuple):
    statistic: Tensor
    new: Tensor


class BackwardStated(NamedTuple):
    output: Tensor
    events: tuple[Event, ...]


class Recurred(NamedTuple):
    steps: int
    reverse: bool
    events: tuple[Event, ...]


class StateDeclared(NamedTuple):
    stem: str
    state: Tensor


class Masked(NamedTuple):
    sequence: Tensor
    mask: Tensor


Event: TypeAlias = (
    Declared
    | Defined
    | KeyDrawn
    | Applied
    | Derived
    | Updated
    | BackwardStated
    | Recurred
    | StateDeclared
    | Masked
)
