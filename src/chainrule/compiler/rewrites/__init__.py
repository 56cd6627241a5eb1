"""Forward equations rewritten as others that give the same results with less work.

They run before the chain rule, so the backward pass gets the same savings.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...equations import Equation, Tensor, needed_for
from .cropping import crop_unread
from .rectify_late import rectify_after_maximum
from .winograd import safe_convolutions, use_winograd

__all__ = ["apply_rewrites"]


def apply_rewrites(
    equations: Sequence[Equation], results: Collection[Tensor], batch: int, learning: bool
) -> list[Equation]:
    """Cheaper equations for the same ``results``. If ``learning``, weights change at each step."""
    equations = needed_for(results, equations)
    fixed = set(results)  # these stay as they are, as does all that a stated gradient uses
    for equation in equations:
        for stated in equation.backward or ():
            fixed.update((equation.target, *equation.inputs, *stated.inputs))
        fixed.update(lookup.tensor for term in equation.terms for lookup in term.lookups)
        if equation.recurrence:
            fixed.update((equation.target, *equation.inputs))
    allowed = safe_convolutions(equations)  # before cropping, which can leave padding on one side
    allowed -= {equation.target.name for equation in equations if equation.recurrence}
    equations = crop_unread(rectify_after_maximum(equations, fixed), fixed)
    return use_winograd(equations, allowed, batch, learning)
