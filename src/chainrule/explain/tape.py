"""Every tensor's numbers, and the equation that it came from, for reading element by element."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..equations import Equation, Index, Read, Tensor, Term, Var, depending_on
from ..equations.batch import FRACTION
from ..equations.display.matrix_form import matrix_form
from ..equations.display.printing import SAMPLE
from ..equations.display.tidying import is_gradient, tidied
from ..equations.equation import LOSS
from ..equations.evaluator import Floats
from ..equations.expressions import Apply, factors, reads, rewrite
from ..equations.indices import vars_of
from .lookups import with_lookups
from .points import Place

Subscript: TypeAlias = int | Sequence[int] | None


class Tape:
    """The sample is an index like any other, and is left out if there is only one."""

    def __init__(
        self, equations: Sequence[Equation], values: Mapping[str, Floats], samples: int
    ) -> None:
        self.samples = samples
        self.as_written = {e.target.name: tidied(e) for e in equations}
        self.equations = {
            name: _with_sample_index(e, samples) for name, e in self.as_written.items()
        }
        found = {t.name: t for e in equations for t in (*e.inputs, e.target)}
        self.batched = {name for name, tensor in found.items() if tensor.batched} - {FRACTION.name}
        self.tensors: dict[str, Tensor] = {}
        self.arrays: dict[str, Floats] = {}
        for name, tensor in found.items():
            self.tensors[name] = plain = _unbatched(tensor, samples)
            numbers = np.array(tensor.table) if tensor.table else values[name]
            self.arrays[name] = numbers.reshape(-1)[: plain.size].reshape(plain.shape)
        gradients = (tensor for tensor in self.tensors.values() if tensor.gradient)
        onward = depending_on(gradients, list(self.equations.values()))
        self._from_gradients = {tensor.name for tensor in onward}

    def place(self, name: str, index: Subscript) -> Place:
        """A user's index, checked. With none, the element that is furthest from zero."""
        array = self.arrays[name]
        if index is None:
            return tuple(map(int, np.unravel_index(np.abs(array).argmax(), array.shape)))
        try:
            place = tuple(map(operator.index, np.atleast_1d(np.array(index, dtype=object))))
        except TypeError:
            raise TypeError(f"an index is made of whole numbers, not {index!r}") from None
        shape = (1,) * (self.samples == 1 and name in self.batched) + array.shape
        sizes = shape if len(place) == len(shape) else array.shape
        inside = all(-n <= i < n for i, n in zip(place, sizes, strict=False))
        if len(place) != len(sizes) or not inside:
            raise IndexError(f"{name} has shape {shape}, which has no element {place}")
        return tuple(i % n for i, n in zip(place, sizes, strict=True))[len(sizes) - array.ndim :]

    def has_sample_axis(self, name: str) -> bool:
        return self.samples > 1 and name in self.batched

    def is_backward(self, name: str) -> bool:
        """Whether this is a gradient, or is computed from one."""
        return name in self._from_gradients

    def chain_form(self, name: str) -> Equation | None:
        """A gradient with its local derivatives as symbols: ``∂L/∂Z[o] · ∂Z[o]/∂W[o, i]``.

        A backward pass that a layer states itself need not have this form.
        """
        equation = self.equations[name]
        if not equation.terms or not equation.target.gradient:
            return None
        terms, through = [], set()
        for term in equation.terms:
            arriving = [read for read in reads(term.body) if self.is_backward(read.tensor.name)]
            if len(arriving) != 1 or not is_gradient(read := arriving[0]) or read.tensor in through:
                return None
            if read not in factors(term.body) or not _one_path_each(term, read):
                return None
            through.add(read.tensor)
            ends = Read(_forward(read.tensor), read.at), Read(_forward(equation.target), term.at)
            terms.append(replace(term, body=Apply("multiply", (read, Apply("partial", ends)))))
        return replace(equation, terms=tuple(terms))

    def matrix_form(self, name: str) -> Equation | None:
        equation = self.as_written[name]
        form = matrix_form(equation)
        if form is None or self.samples > 1:
            return form
        # One sample needs no sum over the samples.
        terms = tuple(Term((), term.body, ()) for term in form.terms)
        return Equation(replace(equation.target, batched=True), terms)


def _unbatched(tensor: Tensor, samples: int) -> Tensor:
    """With several samples, they become the first axis. One sample needs no index."""
    has_axis = tensor.batched and samples > 1 and tensor != FRACTION
    # A derivative that a layer or the loss uses is a value of the forward pass.
    role = tensor.gradient if tensor.gradient and tensor.gradient.loss == LOSS else None
    shape = (samples,) * has_axis + tensor.shape
    return replace(tensor, shape=shape, batched=False, gradient=role)


def _with_sample_index(equation: Equation, samples: int) -> Equation:
    letter, taken = SAMPLE, {var.name for term in equation.terms for var in term.vars}
    while letter in taken:
        letter += "′"
    n = Var(letter, samples)

    def indexed(read: Read) -> Read:
        tensor = _unbatched(read.tensor, samples)
        return Read(tensor, (Index.of(n),) * (len(tensor.shape) - len(read.at)) + read.at)

    target, terms = _unbatched(equation.target, samples), []
    for term in equation.terms:
        at = (Index.of(n),) * (len(target.shape) - len(term.at)) + term.at
        body = rewrite(term.body, lambda node: indexed(node) if isinstance(node, Read) else None)
        over_samples = samples > 1 and (term.batched or equation.target.batched)
        terms.append(with_lookups(Term(at, body, (n,) * over_samples + term.vars), indexed))
    return Equation(target, tuple(terms), equation.kind, recurrence=equation.recurrence)


def _one_path_each(term: Term, arriving: Read) -> bool:
    """Whether every value of the summed variables goes through an element of its own."""
    return all(var.size == 1 or var in vars_of(arriving.at) for var in term.summed)


def _forward(gradient: Tensor) -> Tensor:
    assert gradient.gradient
    return Tensor(gradient.gradient.by.name, gradient.shape)
