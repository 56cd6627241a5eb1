"""The native loop that every thread runs: shuffle, then gather and compute, step after step."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from ..abi import SPARE_TICKS, Word
from ..planning import Plan
from ..planning.memory import LOCAL, SETTINGS, SHARED
from ..planning.tasks import Clear, Deliver, Exchange, Gather, Nest, Repeat, Stage, Task, Transpose
from .barrier import CALL_BARRIER, barrier_function
from .builder import Function, Int, Module
from .frame import Frame, parameters
from .nest import emit_nest
from .samples import Batch, argument, emit_deliver, emit_gather, emit_shuffle, word_at
from .transpose import emit_transpose
from .vectors import Vectors


def emit_module(plan: Plan, timed: bool = False) -> str:
    """LLVM text that defines ``void run(arguments, thread)``."""
    module, family = Module(), plan.target.family
    module.definitions += [family.swap_float_flags, barrier_function(plan.strategy.threads, family)]
    _Driver(module, plan, timed).emit()
    return str(module)


class _Driver:
    def __init__(self, module: Module, plan: Plan, timed: bool) -> None:
        self.module, self.plan, self.timed = module, plan, timed
        self.f = Function(module, "void @run(ptr %arguments, i64 %thread)")
        self.frame = Frame(self.f, plan, private=False)
        self.threads = plan.strategy.threads
        self.numbers = {task: number for number, task in enumerate(plan.tasks)}

    def emit(self) -> None:
        f, plan = self.f, self.plan
        # Nothing is touched until all threads are here, so that giving up leaves no half step.
        with f.when(f.value(CALL_BARRIER)) if self.threads > 1 else nullcontext():
            flush = plan.target.family.flush_denormals
            flags = f.value(f"call i64 @swap_float_flags(i64 -1, i64 {flush})")
            self._name_regions()
            with f.when(f.test("ne", argument(f, Word.PREPARE), 0)):
                self._stages([stage for stage in plan.stages if stage.prepares], None, "null")
            self._steps()
            f.value(f"call i64 @swap_float_flags(i64 0, i64 {flags})")
        f.close()

    def _name_regions(self) -> None:
        f, sizes = self.f, self.plan.memory.sizes
        f.do(f"%{SHARED} = load ptr, ptr {word_at(f, Word.SHARED)}")
        own = f.calc("mul", "%thread", sizes[LOCAL])
        first = argument(f, Word.LOCAL, "ptr")
        f.do(f"%{LOCAL} = getelementptr {self.frame.v.element}, ptr {first}, i64 {own}")
        for number in range(len(self.plan.program.stores)):
            f.do(f"%store{number} = load ptr, ptr {word_at(f, Word.STORES + number)}")

    def _steps(self) -> None:
        f, v, plan = self.f, self.frame.v, self.plan
        samples, size = argument(f, Word.SAMPLES), argument(f, Word.BATCH)
        shuffles = f.test("ne", argument(f, Word.ORDER), 0)
        position = [("i64", argument(f, w)) for w in (Word.EPOCH, Word.START, Word.ORDERED_EPOCH)]
        with f.loop(0, argument(f, Word.STEPS), carried=position) as step:
            epoch, start, ordered = step.values
            skipped = f.calc("mul", epoch, argument(f, Word.ROWS_STRIDE))
            rows = f.calc("add", argument(f, Word.ROWS), skipped)
            order = f.choose(shuffles, argument(f, Word.ORDER), rows)
            with f.when(f.pure(f"and i1 {shuffles}, {f.test('ne', epoch, ordered)}"), rarely=True):
                with self._one_thread(0):
                    emit_shuffle(f, epoch)
                self._barrier()
            batch = Batch(epoch, start, f.calc("smin", size, f.calc("sub", samples, start)), order)
            row = f.calc("mul", step.counter, len(plan.program.settings))
            stride = plan.memory.thread_stride
            f.zero(
                v.at(f"%{SHARED}", f.calc("mul", "%thread", stride)),
                plan.memory.partial_size * plan.program.itemsize,
            )
            settings = v.at(argument(f, Word.SETTINGS, "ptr"), row)
            self._stages([stage for stage in plan.stages if not stage.prepares], batch, settings)
            with self._one_thread(0):
                self._record(batch, step.counter)
            following = f.calc("add", start, batch.count)
            done = f.test("eq", following, samples)
            step.values = [
                f.choose(done, f.calc("add", epoch, 1), epoch),
                f.choose(done, 0, following),
                epoch,
            ]

    def _stages(self, stages: Sequence[Stage], batch: Batch | None, settings: str) -> None:
        f = self.f
        for stage in stages:
            if stage.private:
                with f.loop(
                    "%thread" if self.threads > 1 else 0, self._chunks(batch), self.threads
                ) as loop:
                    for task in stage.tasks:
                        self._task(task, Frame(f, self.plan, True, loop.counter), batch, settings)
            else:
                loads = [0.0] * self.threads  # small tasks go whole to the least busy thread
                for task in stage.tasks:
                    nests = task.nests if isinstance(task, Repeat) else (task,)
                    cycles = [n.cycles for n in nests if isinstance(n, Nest) and not n.split]
                    alone = isinstance(task, Exchange) or len(cycles) == len(nests)
                    thread = 0 if isinstance(task, Exchange) else loads.index(min(loads))
                    loads[thread] += sum(cycles) if alone else 0
                    with self._one_thread(thread) if alone else nullcontext():
                        self._task(
                            task, Frame(f, self.plan, False, self._chunks(batch)), batch, settings
                        )
            self._barrier()

    def _chunks(self, batch: Batch | None) -> Int:
        """How many chunks hold samples. The others are skipped."""
        f, strategy = self.f, self.plan.strategy
        if not batch or strategy.chunks == 1:
            return strategy.chunks
        samples = f.calc("smin", batch.count, argument(f, Word.SLOTS))
        size = strategy.group * strategy.lanes
        return f.calc("udiv", f.calc("add", samples, size - 1), size)

    def _repeat(self, task: Repeat, frame: Frame, settings: str) -> None:
        """If threads share any nest, they meet after each one."""
        f, loop = self.f, task.recurrence
        shared = any(nest.split for nest in task.nests)
        with f.loop(0, loop.steps) as done:
            step = f.calc("sub", loop.steps - 1, done.counter) if loop.reverse else done.counter
            for nest in task.nests:
                with self._one_thread(0) if shared and not nest.split else nullcontext():
                    self._task(nest, frame, None, settings, step)
                if shared:
                    self._barrier()

    def _task(
        self, task: Task, frame: Frame, batch: Batch | None, settings: str, step: Int | None = None
    ) -> None:
        if isinstance(task, Repeat):
            self._repeat(task, frame, settings)
            return
        f, number = self.f, self.numbers[task]
        with self._timing(number):
            if isinstance(task, Nest | Transpose):
                name, steps = f"task{number}", step is not None
                own = Frame.of_task(self.module, name, self.plan, frame.private, steps)
                emit_nest(own, task) if isinstance(task, Nest) else emit_transpose(own, task)
                own.f.close()
                passed = parameters(self.plan).replace(f"%{SETTINGS}", settings)
                passed = passed.replace("%chunk", str(frame.chunk)) + f", i64 {step}" * steps
                f.do(f"call void @{name}({passed})")
            elif isinstance(task, Clear):
                self._clear(task, frame)
            elif isinstance(task, Exchange):
                f.do(f"call void {argument(f, Word.EXCHANGE, 'ptr')}(i64 {number})")
            elif batch and isinstance(task, Gather):
                emit_gather(frame, task, batch)
            elif batch and isinstance(task, Deliver):
                emit_deliver(frame, task, batch)

    def _clear(self, task: Clear, frame: Frame) -> None:
        f, (buffer,) = self.f, task.writes
        blocks = self.plan.strategy.block(frame.private).size if buffer.batched else 1
        start, stop = frame.share(blocks * buffer.size)
        size = f.calc("mul", f.calc("sub", stop, start), self.plan.program.itemsize)
        f.zero(frame.v.at(frame.base(buffer), start), size)

    def _record(self, batch: Batch, step: Int) -> None:
        """Add this batch's means, weighted by its size, to its epoch's row of the records."""
        f, records = self.f, self.plan.program.records
        one = self.frame.v.with_width(1)
        double = Vectors(f, "float64", 1)
        row = f.calc("mul", f.calc("sub", batch.epoch, argument(f, Word.EPOCH)), len(records))
        for number, record in enumerate(records):
            value = one.load(self.frame.base(self.plan.buffers[record]))
            if number == 0:
                broken = one.compare("uge", one.call("fabs", value), math.inf)
                with f.when(one.cast("bitcast", one.flags, broken, "i1"), rarely=True):
                    word = word_at(f, Word.DIVERGED)
                    with f.when(f.test("eq", f.value(f"load i64, ptr {word}"), 0)):
                        f.do(f"store i64 {f.calc('add', step, 1)}, ptr {word}")
            if one.bits < 64:
                value = one.cast("fpext", one.type, value, double.type)
            cell = double.at(argument(f, Word.RECORDS, "ptr"), f.calc("add", row, number))
            weight = double.count_from(batch.count, 0)
            double.store(double.call("fmuladd", value, weight, double.load(cell)), cell)

    def _barrier(self) -> None:
        if self.threads > 1:
            with self._timing(len(self.numbers)):
                self.f.value(CALL_BARRIER)

    @contextmanager
    def _one_thread(self, thread: int) -> Iterator[None]:
        alone = self.threads == 1
        with nullcontext() if alone else self.f.when(self.f.test("eq", "%thread", thread)):
            yield

    @contextmanager
    def _timing(self, number: int) -> Iterator[None]:
        """Each thread counts ticks in a row of its own."""
        if not self.timed:
            yield
            return
        f = self.f
        now = f.intrinsic("i64", *self.plan.target.family.ticks)
        began = f.value(now)
        yield
        row = f.calc("mul", "%thread", len(self.numbers) + SPARE_TICKS)
        cell = f.offset("i64", argument(f, Word.TICKS, "ptr"), f.calc("add", row, number))
        total = f.calc("add", f.value(f"load i64, ptr {cell}"), f.calc("sub", f.value(now), began))
        f.do(f"store i64 {total}, ptr {cell}")
