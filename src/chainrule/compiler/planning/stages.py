"""From phases of kernels to stages of tasks: add the copies and clearing, and find the barriers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...equations import Tensor
from ..program import Program
from .fusion import Kernel
from .layout import ROWS
from .nests import NestPlanner
from .phases import Phase, Style
from .tasks import Clear, Deliver, Exchange, Gather, Nest, Repeat, Stage, Task, Transpose


class StageBuilder:
    def __init__(self, program: Program, phases: Sequence[Phase], planner: NestPlanner) -> None:
        self.program, self.planner, self.layout = program, planner, planner.layout
        self.styles = [phase.style for phase in phases]
        self.tasks: list[list[Task]] = [[] for _ in phases]
        self.writers: dict[Tensor, tuple[int, Task]] = {}  # for each buffer: its phase and task
        self._gather()

    def add_kernels(self, phase: int, kernels: Sequence[Kernel]) -> None:
        """All of one recurrence's kernels, or a run of others."""
        if loop := kernels[0].anchor.recurrence:
            nests = tuple(self._prepared(phase, kernel) for kernel in kernels)
            reads = tuple(buffer for nest in nests for buffer in nest.reads)
            writes = tuple(buffer for nest in nests for buffer in nest.writes)
            self._add(phase, Repeat(loop.name, reads, writes, loop, nests))
        else:
            for kernel in kernels:
                self._add(phase, self._prepared(phase, kernel))

    def _prepared(self, phase: int, kernel: Kernel) -> Nest:
        """The kernel's nest, after adding the tasks that it needs first."""
        nest, copies = self.planner.plan(kernel, self.styles[phase] is Style.PRIVATE)
        for tensor, last_axis in copies.items():
            self._add_transposed_copy(tensor, last_axis, phase)
        for statement in kernel.statements:
            clear = self.layout.partials, self.layout.kept_clear
            if not statement.fills_target and not any(statement.target in part for part in clear):
                buffer = self.layout.buffer(statement.target)
                self._add(phase, Clear(f"clear {buffer.name}", (), (buffer,)))
        return nest

    def add_exchange(self, phase: int, tensors: Iterable[Tensor]) -> None:
        if buffers := tuple(map(self.layout.buffer, tensors)):
            self._add(phase, Exchange("sum over processes", buffers, buffers))

    def finish(self) -> list[Stage]:
        for result in self.program.results:
            if result.batched:
                phase, _ = self.writers[self.layout.buffer(result)]
                rows = self.layout.buffer(result, ROWS)
                self._add_transposed_copy(result, ROWS, phase)
                stride = self.layout.row_stride(result)
                self._add(phase, Deliver(f"deliver {result.name}", (rows,), (), result, stride))
        read = {buffer for tasks in self.tasks for task in tasks for buffer in task.reads}
        stages = []
        for style, tasks in zip(self.styles, self.tasks, strict=True):
            tasks = [t for t in tasks if not isinstance(t, Transpose) or t.writes[0] in read]
            if style is Style.PRIVATE:
                stages.append(Stage(tasks, private=True))
            else:
                stages += (
                    Stage(part, prepares=style is Style.PREPARE) for part in self._split(tasks)
                )
        return [stage for stage in stages if stage.tasks]

    def _add(self, phase: int, task: Task, after: Task | None = None) -> None:
        tasks = self.tasks[phase]
        tasks.insert(tasks.index(after) + 1 if after else len(tasks), task)
        self.writers.update(dict.fromkeys(task.writes, (phase, task)))

    def _gather(self) -> None:
        layout, deep = self.layout, self.layout.strategy.deep
        phase = self.styles.index(Style.PRIVATE if deep else Style.SHARED)
        tensors = self.program.gathered
        rows = tuple(layout.buffer(tensor, ROWS) for tensor in tensors)
        self._add(phase, Gather("gather samples", (), rows, tuple(map(layout.row_stride, tensors))))
        for tensor, buffer in zip(tensors, rows, strict=True):
            if buffer != layout.buffer(tensor):
                shape = layout.transposition(tensor, ROWS, layout.strategy.block(deep)).inverse()
                label = f"transpose {tensor.name}"
                self._add(phase, Transpose(label, (buffer,), (layout.buffer(tensor),), shape))

    def _add_transposed_copy(self, tensor: Tensor, last_axis: int, phase: int) -> None:
        """Make the copy for a reader in ``phase``, in the phase where that is cheapest."""
        plain, transposed = self.layout.buffer(tensor), self.layout.buffer(tensor, last_axis)
        if transposed in self.writers:
            return
        after = None
        if tensor in self.planner.invariant:
            phase = 0
        elif not tensor.batched and self.styles[phase] is Style.PRIVATE:
            phase -= 1
        elif tensor.batched and self.styles[phase] is Style.SHARED:
            phase, after = self.writers[plain]  # while it is still in its writer's cache
        block = self.layout.strategy.block(self.styles[phase] is Style.PRIVATE)
        shape = self.layout.transposition(tensor, last_axis, block)
        task = Transpose(f"transpose {tensor.name}", (plain,), (transposed,), shape)
        self._add(phase, task, after)

    def _split(self, tasks: Sequence[Task]) -> Iterator[list[Task]]:
        """Group shared tasks so that none in a group touches what another writes."""
        if self.layout.strategy.threads == 1:
            yield from ([task] for task in tasks)
            return
        groups: list[list[Task]] = []
        written: dict[Tensor, int] = {}
        touched: dict[Tensor, int] = {}
        for task in tasks:
            conflicts = [written.get(b, -1) for b in task.reads]
            conflicts += [touched.get(b, -1) for b in task.writes]
            # Joining the latest group, and no earlier one, keeps buffers short-lived.
            number = max(len(groups) - 1, max(conflicts, default=-1) + 1)
            if number == len(groups):
                groups.append([])
            groups[number].append(task)
            written.update(dict.fromkeys(task.writes, number))
            touched.update(dict.fromkeys(task.reads + task.writes, number))
        yield from groups
