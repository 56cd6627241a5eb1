"""``max(relu(z)) = relu(max(z))``: apply ReLU after max pooling, to far fewer values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...equations import Equation, Read, Tensor, Term, relu
from ...equations.expressions import Apply
from ...equations.indices import vars_of


def rectify_after_maximum(
    equations: Sequence[Equation], fixed: Collection[Tensor]
) -> list[Equation]:
    """The gradient is the same too: a window with nothing positive passes none either way."""
    readers = Counter(tensor for equation in equations for tensor in equation.inputs)
    before: dict[Tensor, Tensor] = {}  # a rectified tensor, and the tensor before rectifying
    result: dict[Tensor, Equation] = {}
    for equation in equations:
        target = equation.target
        match equation:
            case Equation(_, (Term(at, Apply("relu", (Read(z, place),))),)) if (
                equation.is_pointwise
                and (place, z.shape) == (at, target.shape)
                and readers[target] == 1
                and target not in fixed
            ):
                before[target] = z
            case Equation(_, (Term(at, Read(a, place)) as term,), "max", None) if a in before:
                del result[a]
                peak = replace(target, name=f"unrectified {target.name}")
                result[peak] = Equation(peak, (replace(term, body=Read(before[a], place)),), "max")
                equation = Equation(target, (Term(at, relu(Read(peak, at)), vars_of(at)),))
        result[target] = equation
    return list(result.values())
