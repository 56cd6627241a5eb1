"""Holding a network to the limits as its layers are added."""

from __future__ import annotations

from math import prod

from ..equations import Equation, Tensor
from ..equations.limits import MAX_LAYERS, MAX_NESTING, MAX_PARAMETERS, MAX_TERMS, MAX_VALUES


class Budget:
    """Keeps count of what a network's equations ask for."""

    def __init__(self) -> None:
        self._stored = self._values = self._terms = 0

    def store(self, tensor: Tensor) -> None:
        self._stored += tensor.size
        if self._stored > MAX_PARAMETERS:
            raise ValueError(f"a network has at most {MAX_PARAMETERS:,} parameters")

    def compute(self, equation: Equation) -> None:
        self._values += equation.target.size
        self._terms += sum(prod(var.size for var in term.vars) for term in equation.terms)
        if self._values > MAX_VALUES or self._terms > MAX_TERMS:
            raise ValueError(
                f"one sample would take {self._values:,} values and {self._terms:,} operations; "
                f"the limits are {MAX_VALUES:,} and {MAX_TERMS:,}"
            )


def check_layers(count: int, depth: int) -> None:
    if count > MAX_LAYERS or depth > MAX_NESTING:
        raise ValueError(f"a network has at most {MAX_LAYERS:,} layers, {MAX_NESTING} deep")
