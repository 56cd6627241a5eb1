"""The proof that generated code stays in its buffers. Nothing is emitted without it.

Every index is affine in variables of known range, so its least and greatest values are exact.
An index from the data counts as such a variable: the code clamps it to its range as it is read.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...equations import Index, Read, Tensor, Var, flat_index
from ...equations.expressions import reads
from .memory import LOCAL, Memory
from .strategy import Strategy
from .tasks import Deliver, Gather, Nest, Stage, Task, Transpose


class OutOfBounds(AssertionError):
    """A fault in the compiler, caught before it could run."""


def prove_in_bounds(stages: Sequence[Stage], memory: Memory, strategy: Strategy) -> None:
    for buffer, place in memory.places.items():
        if place.offset < 0 or place.offset + place.size > memory.sizes[place.region]:
            raise OutOfBounds(f"{buffer.name} lies outside {place.region}")
    for stage in stages:
        samples = strategy.block(stage.private).size * strategy.lanes
        for task in stage.leaves:
            for buffer, index in _accesses(task, samples):
                if buffer.table:
                    size = buffer.size
                else:
                    place = memory.places[buffer]
                    size = place.size
                    if stage.private and buffer.batched and place.region != LOCAL:
                        chunk = Index.of(Var("chunk", strategy.chunks))
                        index += chunk * (strategy.group * buffer.size)
                if not index.within(size):
                    raise OutOfBounds(
                        f"{task.label}: {buffer.name} has {size} elements but is used from "
                        f"{index.lowest} to {index.highest}"
                    )


def _accesses(task: Task, samples: int) -> Iterator[tuple[Tensor, Index]]:
    def box(*axes: tuple[int, int]) -> Index:
        parts = ((Index.of(Var(str(n), size)), step) for n, (size, step) in enumerate(axes))
        return Index.combine(parts)

    if isinstance(task, Nest):
        used: list[Read] = list(task.kernel.inputs())
        used += [Read(s.target, s.at) for s in task.kernel.statements if s.target in task.writes]
        yield from ((read.tensor, read.at[0]) for read in used)
        for read in (r for s in task.kernel.statements for r in reads(s.body) if r.tensor.table):
            yield read.tensor, flat_index(read.at, read.tensor.shape)
    elif isinstance(task, Transpose):
        t = task.shape
        for buffer, (outer, middle), sizes in (
            (task.reads[0], t.source_strides, (t.rows, t.columns)),
            (task.writes[0], t.target_strides, (t.columns, t.rows)),
        ):
            yield buffer, box((t.outer, outer), (sizes[0], middle), (sizes[1], 1))
    elif isinstance(task, Gather):
        for buffer, stride in zip(task.writes, task.row_strides, strict=True):
            yield buffer, box((samples, stride), (stride, 1))
    elif isinstance(task, Deliver):
        yield task.reads[0], box((samples, task.row_stride), (task.result.size, 1))
