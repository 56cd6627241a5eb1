"""How large a network may be. Past these, it is refused before any memory is taken."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from ..equations import Equation

MAX_LAYERS = 2_000
MAX_NESTING = 32
MAX_PARAMETERS = 2**31 - 1
MAX_VALUES = 2**30  # that the layers compute for one sample
MAX_TERMS = 2**40  # that they add up or compare for one sample


class Budget:
    """Keeps count of what a network's equations ask for."""

    def __init__(self) -> None:
        self._values = self._terms = 0

    def spend(self, equations: Iterable[Equation]) -> None:
        for equation in equations:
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
