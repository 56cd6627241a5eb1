"""Which tensors may serve as indices: those that can be checked before anything runs."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

import numpy as np

from ..equations import Equation, Lookup, Tensor
from ..equations.batch import COUNT, FRACTION, KEY, SLOT


class IndexSources:
    """An index is computed from the data alone, or is the position of a maximum."""

    def __init__(self) -> None:
        self.unforeseen = {COUNT, FRACTION, KEY, SLOT}  # and all that weights or these lead to
        self._positions: dict[Tensor, int] = {}  # each is below this number

    def add(self, equation: Equation) -> None:
        for lookup in (lookup for term in equation.terms for lookup in term.lookups):
            tensor = lookup.tensor
            if tensor in self.unforeseen and self._positions.get(tensor, 2**63) > lookup.size:
                raise ValueError(
                    f"it uses {tensor.name} as an index, but that depends on weights, statistics "
                    f"or chance, and might not be a whole number from 0 to {lookup.size - 1}; an "
                    "index must come from the data, or from position_of_largest"
                )
        across_samples = not equation.target.batched and any(t.batched for t in equation.terms)
        if across_samples or not self.unforeseen.isdisjoint(equation.inputs):
            self.unforeseen.add(equation.target)
        if equation.kind == "argmax":
            self._positions[equation.target] = prod(var.size for var in equation.terms[0].summed)


def check_exact(lookups: Iterable[Lookup], dtype: str) -> None:
    """Indices are held as floating-point numbers, which count exactly only so far."""
    most = 2 ** (np.finfo(dtype).nmant + 1)
    for lookup in lookups:
        if lookup.size > most:
            raise ValueError(
                f"{lookup.tensor.name} selects one of {lookup.size:,} places, but {dtype} tells "
                f'only {most:,} whole numbers apart; pass dtype="float64"'
            )
