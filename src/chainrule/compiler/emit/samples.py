"""Samples in and out: the shuffle, gathering a batch from the caller's arrays, and results."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..abi import SOURCE_WORDS, Word
from ..planning.tasks import Deliver, Gather
from ..program import Source
from ..target import LINE_BYTES
from .builder import Function, Int
from .frame import Frame
from .nest import in_tiles
from .vectors import Vectors

PREFETCHED_LINES = 16
_GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)


@dataclass(frozen=True)
class Batch:
    epoch: str
    start: str  # its first place in the epoch's order
    count: Int
    order: str  # the address of that order, or 0 if the rows are taken as they come


def word_at(f: Function, word: int) -> str:
    return f.offset("i64", "%arguments", int(word))


def argument(f: Function, word: int, kind: str = "i64") -> str:
    return f.pure(f"load {kind}, ptr {word_at(f, word)}")


def _splitmix(f: Function, stream: Int, count: Int) -> Int:
    """The ``count``-th output of Steele, Lea and Flood's SplitMix64 from the state ``stream``."""
    x = f.calc("add", stream, f.pure(f"mul i64 {f.calc('add', count, 1)}, {_GOLDEN}"))
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = f.calc("mul", f.calc("xor", x, f.calc("lshr", x, shift)), multiplier - (1 << 64))
    return f.calc("xor", x, f.calc("lshr", x, 31))


def _below(f: Function, random: Int, limit: Int) -> Int:
    """The high word of their product: a number from 0 to ``limit - 1``."""
    a, b = (f.pure(f"zext i64 {x} to i128") for x in (random, limit))
    product = f.pure(f"mul i128 {a}, {b}")
    return f.pure(f"trunc i128 {f.pure(f'lshr i128 {product}, 64')} to i64")


def _lookup(f: Function, table: str, place: Int) -> str:
    """``table[place]``, or ``place`` itself if the table's address is 0."""
    missing = f.test("eq", table, 0)
    entry = f.offset("i64", f.pure(f"inttoptr i64 {table} to ptr"), place)
    harmless = f.pure(f"select i1 {missing}, ptr %arguments, ptr {entry}")
    return f.choose(missing, place, f.value(f"load i64, ptr {harmless}"))


def emit_shuffle(f: Function, epoch: str) -> None:
    """Fisher and Yates's shuffle, inside-out, so that it depends on seed and epoch alone."""
    order, rows = argument(f, Word.ORDER, "ptr"), argument(f, Word.ROWS)
    stream = _splitmix(f, argument(f, Word.SEED), f.calc("mul", epoch, 2))
    with f.loop(0, argument(f, Word.SAMPLES)) as loop:
        place = _below(f, _splitmix(f, stream, loop.counter), f.calc("add", loop.counter, 1))
        chosen = f.offset("i64", order, place)
        displaced = f.value(f"load i64, ptr {chosen}")
        f.do(f"store i64 {displaced}, ptr {f.offset('i64', order, loop.counter)}")
        f.do(f"store i64 {_lookup(f, rows, loop.counter)}, ptr {chosen}")


def _slots(frame: Frame, batch: Batch, local: Int) -> tuple[Int, str]:
    """The place in the whole batch of this buffer's ``local``-th sample, and whether it exists."""
    f, strategy = frame.f, frame.plan.strategy
    if frame.private:
        local = f.calc("add", local, f.calc("mul", frame.chunk, strategy.group * strategy.lanes))
    slot = f.calc("add", local, argument(f, Word.FIRST_SLOT))
    ours, filled = f.test("slt", local, argument(f, Word.SLOTS)), f.test("slt", slot, batch.count)
    return slot, f.pure(f"and i1 {ours}, {filled}")


def _own_samples(frame: Frame) -> tuple[Int, Int]:
    strategy = frame.plan.strategy
    return frame.share(strategy.block(frame.private).size * strategy.lanes)


def emit_gather(frame: Frame, task: Gather, batch: Batch) -> None:
    """Copy a batch in. An empty slot gets the first sample, to stay finite, and a weight of 0."""
    f, one, sources = frame.f, frame.v.with_width(1), frame.plan.program.sources
    share = one.op("fdiv", 1.0, one.count_from(batch.count, 0))
    last = f.calc("sub", argument(f, Word.SAMPLES), 1)
    with f.loop(*_own_samples(frame)) as loop:
        slot, present = _slots(frame, batch, loop.counter)
        place = f.calc("add", batch.start, f.choose(present, slot, 0))
        coming = f.calc("smin", f.calc("add", place, batch.count), last)
        row, next_row = _lookup(f, batch.order, place), _lookup(f, batch.order, coming)
        *targets, fraction, slot_number = (
            one.at(frame.base(buffer), f.calc("mul", loop.counter, stride))
            for buffer, stride in zip(task.writes, task.row_strides, strict=True)
        )
        one.store(
            f.pure(f"select i1 {present}, {one.type} {share}, {one.type} zeroinitializer"), fraction
        )
        one.store(one.count_from(slot, 0), slot_number)
        for number, (source, target) in enumerate(zip(sources, targets, strict=True)):
            words = Word.SOURCES + number * SOURCE_WORDS
            origin, ahead = (
                f.offset("i8", argument(f, words, "ptr"), f.calc("mul", r, argument(f, words + 1)))
                for r in (row, next_row)
            )
            _prefetch(f, ahead, source.tensor.size * np.dtype(source.dtype).itemsize)
            if source.strided or source.augmented:
                stream = _splitmix(
                    f, argument(f, Word.SEED), f.calc("add", f.calc("mul", batch.epoch, 2), 1)
                )
                _copy_cells(frame, source, words + 2, origin, target, _splitmix(f, stream, place))
            else:
                _copy_run(frame, source, origin, target, source.tensor.size)


def _prefetch(f: Function, pointer: str, size: int) -> None:
    """The next step's row is somewhere else in memory; ask for it now."""
    for line in range(min(PREFETCHED_LINES, -(-size // LINE_BYTES))):
        f.prefetch(f.offset("i8", pointer, LINE_BYTES * line), nearness=2)


def _copy_run(frame: Frame, source: Source, origin: str, target: str, size: int) -> None:
    f, itemsize = frame.f, np.dtype(source.dtype).itemsize

    def piece(first: Int, width: int) -> None:
        v = frame.v.with_width(width)
        v.store(
            _converted(v, source, f.offset("i8", origin, f.calc("mul", first, itemsize))),
            v.at(target, first),
        )

    in_tiles(f, size, frame.v.width, 0, size, piece)


def _copy_cells(
    frame: Frame, source: Source, stride_words: int, origin: str, target: str, random: Int
) -> None:
    """Cell by cell, by any strides. A shifted image repeats its edge into the gap."""
    f, one = frame.f, frame.v.with_width(1)
    shape = (*source.tensor.shape, 1, 1, 1)[:3]
    moves: list[Int] = [0, 0, 0]
    mirrored = "false"
    if source.augmented:
        reach = argument(f, Word.SHIFT)
        choices = f.calc("add", f.calc("mul", reach, 2), 1)
        moves[:2] = (
            f.calc("sub", _below(f, _splitmix(f, random, n), choices), reach) for n in (0, 1)
        )
        mirrored = f.test("ne", f.calc("and", random, argument(f, Word.FLIP)), 0)

    def copy(axis: int, pointer: str, position: Int) -> None:
        if axis == 3:
            one.store(_converted(one, source, pointer), one.at(target, position))
            return
        with f.loop(0, shape[axis]) as loop:
            cell = loop.counter
            if moves[axis] != 0:
                cell = (
                    f.choose(mirrored, f.calc("sub", shape[1] - 1, cell), cell)
                    if axis == 1
                    else cell
                )
                cell = f.calc(
                    "smin", f.calc("smax", f.calc("add", cell, moves[axis]), 0), shape[axis] - 1
                )
            inner = f.offset("i8", pointer, f.calc("mul", cell, strides[axis]))
            copy(axis + 1, inner, f.calc("add", f.calc("mul", position, shape[axis]), loop.counter))

    strides = [argument(f, stride_words + axis) for axis in range(3)]
    copy(0, origin, 0)


def _converted(v: Vectors, source: Source, pointer: str) -> str:
    """Exactly ``v.width`` of the caller's numbers, as floats. Any not finite are reported."""
    f, dtype = v.f, np.dtype(source.dtype)
    bits = 8 * dtype.itemsize
    stored = v.of(f"i{bits}")
    value = f.value(f"load {stored}, ptr {pointer}, align 1")
    if not dtype.isnative:
        value = f.pure(f.intrinsic(stored, f"llvm.bswap.v{v.width}i{bits}", f"{stored} {value}"))
    if dtype.kind == "b":
        return v.select(f.pure(f"icmp ne {stored} {value}, zeroinitializer"), 1.0, 0.0)
    if dtype.kind != "f":
        return v.cast("uitofp" if dtype.kind == "u" else "sitofp", stored, value, v.type)
    own = Vectors(f, "float64" if bits == 64 else "float32", v.width)
    value = _from_half(own, value) if bits == 16 else own.as_floats(value)
    if own.bits != v.bits:
        value = v.cast("fpext" if own.bits < v.bits else "fptrunc", own.type, value, v.type)
    broken = v.cast(
        "bitcast", v.flags, v.compare("uge", v.call("fabs", value), math.inf), f"i{v.width}"
    )
    with f.when(f.pure(f"icmp ne i{v.width} {broken}, 0"), rarely=True):
        f.do(f"store i64 1, ptr {word_at(f, Word.NOT_FINITE)}")
    return value


def _from_half(v: Vectors, halves: str) -> str:
    """float16 to float32, by bit operations: not every processor has an instruction for it."""
    word = v.cast("sext", v.of("i16"), halves, v.ints)
    size = v.int_op("and", word, 0x7FFF)
    count = v.cast("sitofp", v.ints, size, v.type)
    value = v.as_floats(v.int_op("add", v.int_op("shl", size, 13), (127 - 15) << 23))
    value = v.select(v.compare("olt", count, 0x400), v.op("fmul", count, 2.0**-24), value)
    value = v.select(v.compare("oge", count, 0x7C00), math.inf, value)
    return v.call("copysign", value, v.as_floats(word))


def emit_deliver(frame: Frame, task: Deliver, batch: Batch) -> None:
    f, v, program = frame.f, frame.v, frame.plan.program
    number = [result for result in program.results if result.batched].index(task.result)
    array, size = argument(f, Word.RESULTS + number, "ptr"), task.result.size
    with f.loop(*_own_samples(frame)) as loop:
        slot, present = _slots(frame, batch, loop.counter)
        with f.when(present):
            target = v.at(array, f.calc("mul", f.calc("add", batch.start, slot), size))
            origin = v.at(frame.base(task.reads[0]), f.calc("mul", loop.counter, task.row_stride))
            arguments = (
                f"ptr {target}",
                f"ptr {origin}",
                f"i64 {size * program.itemsize}",
                "i1 false",
            )
            f.do(f.intrinsic("void", "llvm.memcpy.p0.p0.i64", *arguments))
