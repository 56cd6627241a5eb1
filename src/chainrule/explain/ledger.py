"""What a trace holds: every tensor's numbers, and the equation that each one came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..equations import Equation, Tensor, Term
from ..equations.batch import FRACTION
from ..equations.evaluator import Floats
from ..equations.matrix_form import matrix_form
from ..equations.tidying import tidied
from .elements import chain_form, unbatched, with_sample_index


class Ledger:
    """Here nothing is batched: the sample is an index, and is left out if there is only one."""

    def __init__(
        self, equations: Sequence[Equation], values: Mapping[str, Floats], samples: int
    ) -> None:
        self.samples = samples
        self.as_written = {e.target.name: tidied(e) for e in equations}
        self.equations = {
            name: with_sample_index(equation, samples) for name, equation in self.as_written.items()
        }
        found = {t.name: t for e in equations for t in (*e.inputs, e.target)}
        self.batched = {name for name, tensor in found.items() if tensor.batched} - {FRACTION.name}
        self.tensors: dict[str, Tensor] = {}
        self.arrays: dict[str, Floats] = {}
        for name, tensor in found.items():
            self.tensors[name] = plain = unbatched(tensor, samples)
            numbers = np.array(tensor.table) if tensor.table else values[name]
            self.arrays[name] = numbers.reshape(-1)[: plain.size].reshape(plain.shape)
        self._from_gradients: set[str] = set()
        for name, equation in self.equations.items():
            inputs = (tensor.name for tensor in equation.inputs)
            if equation.target.gradient or self._from_gradients.intersection(inputs):
                self._from_gradients.add(name)

    def has_sample_axis(self, name: str) -> bool:
        return self.samples > 1 and name in self.batched

    def is_backward(self, name: str) -> bool:
        """Whether this is a gradient, or is computed from one."""
        return name in self._from_gradients

    def chain_form(self, name: str) -> Equation | None:
        return chain_form(self.equations[name], self._from_gradients)

    def matrix_form(self, name: str) -> Equation | None:
        equation = self.as_written[name]
        form = matrix_form(equation)
        if form is None or self.samples > 1:
            return form
        # One sample needs no sum over the samples.
        terms = tuple(Term((), term.body, ()) for term in form.terms)
        return Equation(replace(equation.target, batched=True), terms)
