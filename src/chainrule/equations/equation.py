"""An equation: one tensor, given as a sum of terms or as a maximum."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

from .expressions import Expr, Gradient, Read, Reduction, Shape, Tensor, factors, reads
from .indices import Index, Var, flat_index, vars_of

LOSS = "L"  # what gradients call the loss that a network is trained on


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
    def batched(self) -> bool:
        return any(read.tensor.batched for read in reads(self.body))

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
    """

    target: Tensor
    terms: tuple[Term, ...]
    kind: Reduction = "sum"
    backward: tuple[Equation, ...] | None = None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(dict.fromkeys(read.tensor for term in self.terms for read in reads(term.body)))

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


def needed_for(results: Iterable[Tensor], equations: Sequence[Equation]) -> list[Equation]:
    """The equations that the results depend on, in their order."""
    check_defined_once(equations)
    needed = set(results)
    kept = []
    for equation in reversed(equations):
        if equation.target in needed:
            kept.append(equation)
            needed.update(equation.inputs)
            needed.update(tensor for stated in equation.backward or () for tensor in stated.inputs)
    return kept[::-1]
