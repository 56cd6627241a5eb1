"""The memory that compiled code works in, and the checked way to call it on several threads."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..compiler.abi import SOURCE_WORDS, SPARE_TICKS, Word
from ..compiler.executable import Buffer, Executable
from ..equations import Tensor
from .resources import allowed_memory, yield_address
from .sources import address_of, is_strided
from .store import Store, aligned_zeros
from .thread_pool import run_on_threads

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64)
CALL_CYCLES = 1e8  # by the plan's estimate; Ctrl-C is answered between calls
SMALL_BYTES = 16_000  # ``apply`` reuses its input and output arrays up to this size


@dataclass(frozen=True)
class RunResult:
    records: Array  # for each epoch touched, each record summed over that epoch's samples
    diverged: int | None  # the first step of the call whose loss was not finite


class Workspace:
    """For one caller at a time. It keeps alive every array whose address it hands over."""

    def __init__(self, executable: Executable, stores: Sequence[Store]) -> None:
        self.executable, self.binary = executable, executable.binary
        self.program, self.threads = executable.program, self.binary.threads
        layouts = tuple((store.tensors, store.dtype) for store in stores)
        if layouts != tuple((tensors, self.program.dtype) for tensors in self.program.stores):
            raise ValueError("these stores are not the ones that the program was compiled for")
        shared, local = self.binary.shared_size, self.binary.local_size * self.threads
        needed = (shared + local) * self.program.itemsize
        if needed > allowed_memory():
            raise MemoryError(
                f"a batch of {executable.batch} needs {needed / 1e9:.1f} GB of memory and there is "
                f"{allowed_memory() / 1e9:.1f} GB; use a smaller batch, or fewer threads"
            )
        self._forms = [
            (Word.SOURCES + n * SOURCE_WORDS, np.dtype(s.dtype), s.tensor.shape, s.strided)
            for n, s in enumerate(self.program.sources)
        ]
        self._call_steps = max(1, int(CALL_CYCLES / self.binary.cycles))
        self.stores = tuple(stores)
        self._shared = aligned_zeros(shared, self.program.dtype)
        self._local = aligned_zeros(local, self.program.dtype)
        self._block = aligned_zeros(
            Word.SOURCES + SOURCE_WORDS * len(self.program.sources), "int64"
        )
        self.words = self._block.data  # a memoryview is quicker than an array, one item at a time
        self.address: int = self._block.ctypes.data
        self._small: tuple[Array, Array] | None = None  # where ``apply`` last read and wrote
        self._held: dict[int, object] = {}
        self._versions: list[object] = []
        self._failure: BaseException | None = None
        self.exchange_by(None)
        self._set_address(Word.SHARED, self._shared)
        self._set_address(Word.LOCAL, self._local)
        self.words[Word.YIELD] = yield_address()
        for number, store in enumerate(stores):
            self.words[Word.STORES + number] = store.address
        self.ticks = np.zeros((self.threads, len(self.binary.tasks) + SPARE_TICKS), np.int64)
        self._set_address(Word.TICKS, self.ticks)

    def feed(
        self,
        arrays: Sequence[Array],
        batch: int,
        *,
        rows: Array | None = None,
        shuffle: bool = False,
        seed: int = 0,
        part: tuple[int, int] = (0, 1),
    ) -> list[Array]:
        """Set the samples: the ``rows`` of ``arrays``, or all. Returns the arrays for the results.

        ``rows`` may be 2-D, with the order for each epoch. ``part`` is (this process's rank, the
        number of processes) when they share each batch.
        """
        available, words = len(arrays[0]), self.words
        for number, array in zip(range(len(self._forms)), arrays, strict=True):
            self._set_source(number, array, available)
        if rows is not None:
            rows = np.array(rows, np.int64, order="C", ndmin=1)  # a copy stays as it was checked
            if not rows.size or rows.ndim > 2 or rows.min() < 0 or rows.max() >= available:
                raise IndexError(f"rows must be a list of numbers from 0 to {available - 1}")
        samples, slots = available if rows is None else rows.shape[-1], -(-batch // part[1])
        if samples < 1 or not 1 <= slots <= self.executable.batch or not 0 <= part[0] < part[1]:
            raise ValueError(f"cannot take batches of {batch} from {samples} samples")
        self._set_address(Word.ROWS, rows)
        self._epochs = len(rows) if rows is not None and rows.ndim == 2 else math.inf
        words[Word.ROWS_STRIDE] = 8 * samples if self._epochs < math.inf else 0
        self._set_address(Word.ORDER, np.empty(samples, np.int64) if shuffle else None)
        words[Word.SAMPLES], words[Word.BATCH], words[Word.SEED] = samples, batch, seed
        words[Word.FIRST_SLOT], words[Word.SLOTS] = part[0] * slots, slots
        words[Word.ORDERED_EPOCH] = -1
        self.steps_per_epoch = -(-samples // batch)
        shapes = [(samples, *result.shape) for result in self.program.results if result.batched]
        results = [np.empty(shape, self.program.dtype) for shape in shapes]
        for number, result in enumerate(results):
            self._set_address(Word.RESULTS + number, result)
        return results

    def augment(self, flip: bool, shift: int) -> None:
        self.words[Word.FLIP], self.words[Word.SHIFT] = int(flip), shift

    def run(self, step: int, steps: int, settings: Array | None = None) -> RunResult:
        """Take ``steps`` steps from ``step``, which counts through the epochs from 0.

        ``settings`` has a row for each step and a column for each of ``program.settings``.
        """
        words, program = self.words, self.program
        if program.settings:
            settings = np.ascontiguousarray(settings, program.dtype)
            if settings.shape != (steps, len(program.settings)):
                raise ValueError("the settings need a row for each step")
            self._set_address(Word.SETTINGS, settings)
        epoch, batch = divmod(step, self.steps_per_epoch)
        last_epoch = (step + steps - 1) // self.steps_per_epoch
        if step < 0 or last_epoch >= self._epochs:
            raise ValueError(f"there are no rows for epoch {last_epoch}")
        records = np.zeros((last_epoch - epoch + 1, len(program.records)))
        self._set_address(Word.RECORDS, records)
        words[Word.EPOCH], words[Word.START] = epoch, batch * words[Word.BATCH]
        words[Word.STEPS], words[Word.DIVERGED] = steps, 0
        self._call()
        if steps:
            words[Word.ORDERED_EPOCH] = last_epoch
        diverged = words[Word.DIVERGED]
        return RunResult(records, diverged - 1 if diverged else None)

    def apply(self, array: Array) -> Array | None:
        """The result for each row, or None if one is not finite: the fast path of prediction.

        The program must have one source, one result and no settings. Do not mix it with ``feed``.
        """
        if self._small and array.shape == self._small[0].shape:
            self._small[0][...] = array  # quicker than finding two addresses
            return self._small[1].copy() if self._call() else None
        words, batch, samples = self.words, self.executable.batch, len(array)
        (result,) = self.program.results
        answers = np.empty((samples, *result.shape), self.program.dtype)
        small = 0 < samples <= batch and array.nbytes + answers.nbytes <= SMALL_BYTES
        array, self._small = array.copy() if small else array, None
        self._set_source(0, array, samples)
        self._set_address(Word.RESULTS, answers)
        words[Word.SAMPLES], words[Word.BATCH], words[Word.SLOTS] = samples, batch, batch
        clean, start = True, 0
        while clean and start < samples:
            steps = min(self._call_steps, -((start - samples) // batch))
            words[Word.START], words[Word.STEPS] = start, steps
            clean, start = self._call(), start + steps * batch
        if small:
            self._small, answers = (array, answers), answers.copy()
        self._held[Word.SOURCES] = self._held[Word.RESULTS] = None
        return answers if clean else None

    def _call(self) -> bool:
        """Run the native loop. False if a sample was not finite."""
        words = self.words
        versions = [store.version for store in self.stores]
        words[Word.PREPARE], words[Word.NOT_FINITE] = versions != self._versions, 0
        try:
            if self.threads == 1:
                self.executable.code.run(self.address, 0)
            else:
                run_on_threads(self.executable.code, words, self.address, self.threads, self)
            self._versions = versions
        finally:
            if self.program.updates:
                for store in self.stores:
                    store.edit()
        if self._failure:
            failure, self._failure = self._failure, None
            raise failure
        return not words[Word.NOT_FINITE]

    def release(self) -> None:
        """Let go of the caller's arrays. The next call must be ``feed``."""
        self.words[Word.STEPS] = self.steps_per_epoch = 0
        for word in list(self._held):
            if word >= Word.RESULTS or word in (Word.ROWS, Word.ORDER):
                self._set_address(word, None)

    def result(self, tensor: Tensor) -> Array:
        """A copy of an unbatched result, as the last step left it."""
        buffer = self.binary.results[tensor.name]
        return self._view(buffer)[: tensor.size].reshape(tensor.shape).copy()

    def _set_source(self, number: int, array: Array, rows: int) -> None:
        first, dtype, shape, strided = self._forms[number]
        if array.dtype != dtype or array.shape != (rows, *shape) or is_strided(array) > strided:
            name = self.program.sources[number].tensor.name
            raise ValueError(f"this is not the {name} that was compiled for")
        self._set_address(first, array)
        for word, stride in enumerate(array.strides[:4], first + 1):
            self.words[word] = stride

    def _view(self, buffer: Buffer) -> Array:
        return self._shared[buffer.offset : buffer.offset + buffer.size]

    def _set_address(self, word: int, array: Array | None) -> None:
        self._held[word] = array
        self.words[word] = 0 if array is None else address_of(array)

    def exchange_by(self, add_up: Callable[[list[Array]], None] | None) -> None:
        """``add_up`` replaces each array, in place, by its sum over all processes."""
        if not self.program.exchanged:
            return

        def exchange(task: int) -> None:
            try:  # an exception cannot pass through native code, so it waits here
                if add_up and not self._failure:
                    add_up([self._view(buffer) for buffer in self.binary.exchanges[task]])
            except BaseException as error:
                self._failure = error

        callback = self._held[Word.EXCHANGE] = _CALLBACK(exchange)
        self.words[Word.EXCHANGE] = ctypes.cast(callback, ctypes.c_void_p).value or 0
