"""An equation: one tensor, given as a sum of terms or as a maximum."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import NamedTuple

from .expressions import Expr, Gradient, Read, Reduction, Shape, Tensor, factors, index_reads, reads
from .indices import Index, Lookup, Var, flat_index, lookups_in, vars_of

LOSS = "L"  # what gradients call the loss that a network is trained on


class Recurrence(NamedTuple):
    """Equations that are worked out in turn for each step along axis 0 of their targets."""

    name: str
    steps: int
    reverse: bool = False  # from the last step to the first

    @property
    def order(self) -> range:
        return range(self.steps)[:: -1 if self.reverse else 1]

    def lag(self, step: Index, read: Read) -> int:
        """How many steps back from ``step`` a read is, at least. Negative if it may be ahead."""
        if not read.at or read.at[0].lookups:
            return -1
        back = read.at[0] - step if self.reverse else step - read.at[0]
        return -1 if step.plain in back.vars else back.lowest


@dataclass(frozen=True, slots=True)
class Term:
    """For every value of ``vars``, add ``body`` to the target's element ``at``.

    So a variable that is missing from ``at`` is summed over, and so are the samples when the body
    is batched and the target is not. What would land outside the target is dropped.
    """

    at: tuple[Index, ...]
    body: Expr
    vars: tuple[Var, ...]

    @property
    def summed(self) -> tuple[Var, ...]:
        free = vars_of(self.at)
        return tuple(var for var in self.vars if var not in free)

    @property
    def window_position(self) -> Index:
        """Counts the summed variables' values in order: 0, 1, 2, 3 across a 2×2 window."""
        return flat_index(self.summed, [var.size for var in self.summed])

    @property
    def reads(self) -> tuple[Read, ...]:
        """Every element that it reads, as a value or as an index."""
        return reads(self.body) + index_reads(self.at)

    @property
    def lookups(self) -> tuple[Lookup, ...]:
        """Its indices that come from the data."""
        places = (index for read in reads(self.body) for index in read.at)
        return tuple(dict.fromkeys(lookups_in([*self.at, *places])))

    @property
    def batched(self) -> bool:
        return any(read.tensor.batched for read in self.reads)

    @property
    def multiply_adds(self) -> int:
        """For one sample, if this is a sum of products of tensors; otherwise 0."""
        operands = sum(isinstance(factor, Read) for factor in factors(self.body))
        return prod(var.size for var in self.vars) if operands > 1 and self.summed else 0


@dataclass(frozen=True, slots=True)
class Equation:
    """``target`` is the sum of ``terms``.

    With ``kind="max"`` there is one term, and the target is its largest value over the summed
    variables; ``"argmax"`` gives the window position of the first largest. Both pass over reads
    that fall outside their tensor.

    ``backward`` holds equations that a layer states in place of the derived ones. Those whose
    target is a gradient add to that gradient; the others are their helpers.

    The equations of a ``recurrence`` stand together, and may read earlier steps of one another's
    targets, as in ``H[t − 1, k]``. A term that does read one of them has the step as ``at[0]``.
    """

    target: Tensor
    terms: tuple[Term, ...]
    kind: Reduction = "sum"
    backward: tuple[Equation, ...] | None = None
    recurrence: Recurrence | None = None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(dict.fromkeys(read.tensor for term in self.terms for read in term.reads))

    @property
    def is_pointwise(self) -> bool:
        """Whether each element is given by one formula, with no sum."""
        return (
            len(self.terms) == 1
            and self.kind == "sum"
            and is_plain(self.terms[0].at, self.target.shape)
            and not self.terms[0].summed
            and (self.target.batched or not self.terms[0].batched)
        )


def is_plain(at: Sequence[Index], shape: Shape) -> bool:
    """Whether each axis has its own variable that runs over all of it, as in ``Z[i, j, f]``."""
    sizes = tuple(index.plain.size if index.plain else None for index in at)
    return sizes == shape and len(set(at)) == len(at)


def gradient_of(tensor: Tensor, loss: str = LOSS) -> Tensor:
    """The tensor that holds the derivative of the loss so named by each element of this one."""
    above, below = (f"({name})" if "/" in name else name for name in (loss, tensor.name))
    role = Gradient(loss, tensor)
    return Tensor(f"∂{above}/∂{below}", tensor.shape, tensor.batched, gradient=role)


def check_defined_once(equations: Iterable[Equation]) -> None:
    for name, count in Counter(equation.target.name for equation in equations).items():
        if count > 1:
            raise ValueError(f"{name} is defined twice; each tensor needs a name of its own")


def in_blocks(equations: Iterable[Equation]) -> list[list[Equation]]:
    """The equations in order: those of a recurrence together, and each other one alone."""
    return [list(block) for _, block in groupby(equations, lambda e: e.recurrence or e.target)]


def needed_for(results: Iterable[Tensor], equations: Sequence[Equation]) -> list[Equation]:
    """The equations that the results depend on, in their order."""
    check_defined_once(equations)
    needed = set(results)
    for block in reversed(in_blocks(equations)):
        # A recurrence's equations depend on later ones too, so go round until none is new.
        while found := [equation for equation in block if equation.target in needed]:
            block = [equation for equation in block if equation.target not in needed]
            for equation in found:
                needed.update(equation.inputs)
                needed.update(t for stated in equation.backward or () for t in stated.inputs)
    return [equation for equation in equations if equation.target in needed]


def depending_on(tensors: Iterable[Tensor], equations: Sequence[Equation]) -> set[Tensor]:
    """These tensors and all that is computed from them."""
    found = set(tensors)
    for block in in_blocks(equations):
        while new := {e.target for e in block if e.target not in found and found & {*e.inputs}}:
            found |= new
    return found
