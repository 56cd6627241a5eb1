"""Which axes of each tensor are drawn down and across. The equations' indices decide."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ...equations import Equation, Read, Tensor, Term
from ...equations.expressions import factors
from ..passes import Passes


class Axes:
    """Tensors are named as in the forward pass: a gradient is drawn like its tensor."""

    def __init__(self, trace: Passes) -> None:
        sequences = _sequences(trace)
        self.sequences = {tensor.name for tensor in sequences}  # a row for each step
        reads = [(e, read) for e in trace.forward for term in e.terms for read in term.reads]
        self.tables = {r.tensor.name for _, r in reads if r.at and r.at[0].lookups}
        # The weights of a sequence are a stack of matrices, one for each gate or head.
        self._stacks = {
            name: axis
            for e in trace.forward
            for term in e.terms
            if e.target in sequences
            for name, axis in _stacks([Read(e.target, term.at), *term.reads], sequences)
        }
        values = [*trace.graph.inputs, *(layer.output for layer in trace.layers)]
        shapes = [tensor.shape for tensor in values if tensor not in sequences]
        weights = (t for t in trace.graph.parameters if t.name not in self._stacks)
        slides = any(len(tensor.shape) == 3 for tensor in weights)
        long = any(len(shape) == 2 and shape[0] > 2 * shape[1] for shape in shapes)
        # Whether other tensors with two axes are signals, (length, channels), or small images.
        self._signals = (slides or long) and all(len(shape) < 3 for shape in shapes)

    def plane(self, name: str, shape: tuple[int, ...], batched: bool) -> list[int | None]:
        """The axes that are drawn down and across. The others choose among such planes."""
        rank = len(shape)
        if name in self.sequences and rank > 1:
            return [0, rank - 1]
        if name in self._stacks:
            return [axis for axis in range(3) if axis != self._stacks[name]]
        if rank == (2 if batched else 3) and (self._signals or not batched):
            return [None, rank - 2]  # a signal, or its filter, is one row for each channel
        return list(range(rank)) if rank < 3 else [rank - 3, rank - 2]

    def rows(self, name: str, shape: tuple[int, ...]) -> str | None:
        """What the first axis counts, if the page numbers it and shows a part of it at a time."""
        if name in self.sequences:
            return "step"
        return "row" if name in self.tables and len(shape) < 3 else None


def _stacks(reads: list[Read], sequences: set[Tensor]) -> Iterator[tuple[str, int]]:
    """Weights with three axes, each with the one that is also the middle axis of a sequence."""
    middles = {read.at[1] for read in reads if read.tensor in sequences and len(read.at) == 3}
    for read in reads:
        if len(read.at) == 3 and not read.tensor.batched:
            yield from ((read.tensor.name, a) for a in range(3) if read.at[a] in middles)


def _sequences(trace: Passes) -> set[Tensor]:
    """The tensors that have steps on axis 0, and all that are in step with them."""
    in_step: dict[Tensor, set[Tensor]] = defaultdict(set)
    for equation in trace.forward:
        for term in equation.terms:
            for read in term.reads:
                step = term.at[0].plain if term.at else None
                same = step and read.at and read.at[0].terms == ((step, 1),)
                if same and read.tensor.batched and equation.target.batched:
                    in_step[read.tensor].add(equation.target)
                    in_step[equation.target].add(read.tensor)
    found: set[Tensor] = set()
    pending = [*trace.graph.masks, *(t for e in trace.forward for t in _plainly_sequences(e))]
    while pending:
        if (tensor := pending.pop()) not in found and tensor.shape[0] > 1:
            found.add(tensor)
            pending += in_step[tensor]
    return found


def _plainly_sequences(equation: Equation) -> Iterator[Tensor]:
    """A recurrence, the rows that a list of indices selects, and steps that meet other steps."""
    target = equation.target
    if equation.recurrence:
        yield target
    for term in equation.terms if target.batched and len(target.shape) > 1 else ():
        if any(lookup.at == term.at[:1] for lookup in term.lookups):
            yield target
        yield from meeting(term)


def meeting(term: Term) -> list[Tensor]:
    """The tensors in a sum of products of one's steps with another's, as in attention."""
    parts = [f for f in factors(term.body) if isinstance(f, Read) and f.tensor.batched]
    parts = [part for part in parts if len(part.at) > 1]
    meet = term.summed and len({part.at[0] for part in parts}) > 1
    return [part.tensor for part in parts] if meet else []
