"""Running copies of some equations side by side, each with values of its own for some tensors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .batch import KEY
from .equation import Equation, Term, gradient_of
from .expressions import Expr, Position, Read, Tensor, rewrite
from .functions import noise
from .indices import Index, Var
from .notation import as_shape


class Stack:
    """Gives the tensors in ``own``, and all that depend on them or on chance, a first axis.

    What is the same for every copy stays as it is, and so is computed once.
    """

    def __init__(self, copies: int, own: Iterable[Tensor]) -> None:
        self.copies, self.own = copies, set(own)

    def tensor(self, tensor: Tensor) -> Tensor:
        if not self._varies(tensor):
            return tensor
        if tensor.gradient:
            return gradient_of(self.tensor(tensor.gradient.by), tensor.gradient.loss)
        return replace(tensor, shape=as_shape((self.copies, *tensor.shape)))

    def equation(self, equation: Equation) -> Equation:
        """Equations must be given in their order."""
        target, inputs = equation.target, equation.inputs
        if not (self._varies(target) or KEY in inputs or any(map(self._varies, inputs))):
            return equation
        if equation.recurrence:
            raise ValueError("its members cannot hold a recurrence")
        if not target.gradient:  # the gradient by a common tensor is the sum over the copies
            self.own.add(target)
        terms = tuple(self._term(term, self._varies(target)) for term in equation.terms)
        stated = equation.backward and tuple(map(self.equation, equation.backward))
        return replace(equation, target=self.tensor(target), terms=terms, backward=stated)

    def _varies(self, tensor: Tensor) -> bool:
        return self._varies(tensor.gradient.by) if tensor.gradient else tensor in self.own

    def _term(self, term: Term, apart: bool) -> Term:
        if any(self._varies(lookup.tensor) for lookup in term.lookups):
            raise ValueError("an index cannot differ between its members")
        name = "m"
        while any(var.name == name for var in term.vars):
            name += "′"
        m = Index.of(var := Var(name, self.copies))

        def rule(node: Expr) -> Expr | None:
            if not isinstance(node, Read):
                return None
            if node.tensor == KEY:
                return noise(node, Position(m))
            varies = self._varies(node.tensor)
            return Read(self.tensor(node.tensor), (m, *node.at)) if varies else node

        at = (m, *term.at) if apart else term.at
        return Term(at, rewrite(term.body, rule), (var, *term.vars))
