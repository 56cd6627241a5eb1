"""The rules of a recurrence: a step may read only what has been worked out before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .equation import Equation, Recurrence
from .expressions import Tensor


class OpenRecurrence:
    """A recurrence whose equations are still being written."""

    def __init__(self, recurrence: Recurrence) -> None:
        self.recurrence = recurrence
        self.members: set[Tensor] = set()  # the states, and all that is computed from them
        self.undefined: set[Tensor] = set()  # the states that have no equation yet

    def declare(self, state: Tensor) -> Tensor:
        self._check_shape(state)
        self.members.add(state)
        self.undefined.add(state)
        return state

    def admit(self, equation: Equation) -> Equation:
        """The equation as part of the recurrence, unless it can be worked out beforehand."""
        target, loop = equation.target, self.recurrence
        if self.members.isdisjoint([target, *equation.inputs]):
            return equation
        self._check_shape(target)
        for term in equation.terms:
            step = term.at[0].plain
            for read in (read for read in term.reads if read.tensor in self.members):
                if not step or step.size != loop.steps:
                    raise ValueError(f"the first index of {target.name} must be the step alone")
                if loop.lag(term.at[0], read) < (read.tensor in self.undefined):
                    name, sign = read.tensor.name, "+" if loop.reverse else "-"
                    raise ValueError(
                        f"{target.name} reads a step of {name} that is not worked out yet; "
                        f"the step before is {name}.padded({step.name} {sign} 1, ...)"
                    )
        self.members.add(target)
        self.undefined.discard(target)
        return replace(equation, recurrence=loop)

    def close(self, equations: Sequence[Equation]) -> list[Equation]:
        """The equations that were written meanwhile, with those of the recurrence last."""
        if self.undefined:
            name = min(state.name for state in self.undefined)
            raise ValueError(f"the state {name} has no formula; give it one with define_state")
        return sorted(equations, key=lambda equation: equation.recurrence is not None)

    def _check_shape(self, tensor: Tensor) -> None:
        if tensor.shape[:1] != (self.recurrence.steps,) or not tensor.batched:
            raise ValueError(
                f"{tensor.name} is in a recurrence, so each sample must have one, with the "
                f"{self.recurrence.steps} steps on axis 0; its shape is {tensor.shape}"
            )
