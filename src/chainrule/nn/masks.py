"""Padded sequences: which steps are real, and how that knowledge travels through a network.

A sequence has its steps on axis 0. Its mask has shape ``(steps,)``, and is 1 at a real step and 0
at padding. Whatever is computed from it step by step has the same mask, so most layers need to know
nothing of it. A layer that combines steps must read the mask, or padding would change its answer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..equations import Equation, Tensor


class Masks(dict[Tensor, Tensor]):
    """The mask of each tensor that has one."""

    def pass_on(self, equation: Equation) -> None:
        """The target takes the mask of the first sequence that it reads at its own step."""
        for mask, own_step in self._read_by(equation):
            if own_step:
                self.setdefault(equation.target, mask)

    def check_heeded(self, equations: Sequence[Equation]) -> None:
        """These are the equations of one layer or loss."""
        mixed = {
            mask
            for equation in equations
            for mask, own_step in self._read_by(equation)
            if equation.recurrence or not own_step
        }
        if mixed and not mixed <= {tensor for e in equations for tensor in e.inputs}:
            raise ValueError(
                "it combines the steps of a padded sequence, and would count the padding; use a "
                "layer that reads scope.masks, such as GlobalAvgPool or LSTM, or mark no padding"
            )

    def _read_by(self, equation: Equation) -> Iterator[tuple[Tensor, bool]]:
        """For each read of a sequence: its mask, and whether step ``t`` reads step ``t``."""
        target = equation.target
        for term in equation.terms if self else ():
            for read in term.reads:
                if mask := self.get(read.tensor):
                    in_step = target.batched and target.shape[:1] == mask.shape
                    yield mask, in_step and bool(term.at[0].plain) and read.at[0] == term.at[0]
