"""Instructions on SIMD vectors of one width and precision."""

from __future__ import annotations

import struct
from collections.abc import Iterable

import numpy as np

from .builder import Function, Int


class Vectors:
    def __init__(self, f: Function, dtype: str, width: int) -> None:
        self.f, self.dtype, self.width = f, dtype, width
        self.bits = 32 if dtype == "float32" else 64
        self.element = "float" if self.bits == 32 else "double"
        self.type = self.of(self.element)
        self.ints, self.flags = self.of(f"i{self.bits}"), self.of("i1")

    def of(self, element: str) -> str:
        return f"<{self.width} x {element}>"

    def with_width(self, width: int) -> Vectors:
        return Vectors(self.f, self.dtype, width)

    def constant(self, number: float) -> str:
        with np.errstate(over="ignore"):
            rounded = float(np.dtype(self.dtype).type(number))
        return f"splat ({self.element} 0x{struct.pack('>d', rounded).hex()})"

    def whole(self, number: int, bits: int | None = None) -> str:
        bits = bits or self.bits
        return f"splat (i{bits} {(number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)})"

    def op(self, name: str, a: str | float, b: str | float) -> str:
        """``contract`` lets LLVM fuse a multiplication with the addition that follows it."""
        return self.f.pure(f"{name} contract {self.type} {self._name(a)}, {self._name(b)}")

    def call(self, name: str, *args: str | float) -> str:
        typed = (f"{self.type} {self._name(arg)}" for arg in args)
        return self.f.pure(self.f.intrinsic(self.type, f"llvm.{name}.{self._suffix}", *typed))

    def negate(self, x: str) -> str:
        return self.f.pure(f"fneg contract {self.type} {x}")

    def compare(self, relation: str, a: str | float, b: str | float) -> str:
        return self.f.pure(f"fcmp {relation} {self.type} {self._name(a)}, {self._name(b)}")

    def select(self, flags: str, a: str | float, b: str | float) -> str:
        choices = f"{self.type} {self._name(a)}, {self.type} {self._name(b)}"
        return self.f.pure(f"select {self.flags} {flags}, {choices}")

    def int_op(self, name: str, a: str, b: str | int, bits: int | None = None) -> str:
        second = self.whole(b, bits) if isinstance(b, int) else b
        return self.f.pure(f"{name} {self.of(f'i{bits or self.bits}')} {a}, {second}")

    def cast(self, name: str, source: str, value: str, result: str) -> str:
        return self.f.pure(f"{name} {source} {value} to {result}")

    def as_ints(self, x: str) -> str:
        return self.cast("bitcast", self.type, x, self.ints)

    def as_floats(self, x: str) -> str:
        return self.cast("bitcast", self.ints, x, self.type)

    def shuffle(self, a: str, b: str, picks: Iterable[int]) -> str:
        """Lanes picked from ``a`` followed by ``b``; as many as there are picks."""
        mask = [f"i32 {pick}" for pick in picks]
        pair = f"{self.type} {a}, {self.type} {b}"
        return self.f.pure(f"shufflevector {pair}, <{len(mask)} x i32> <{', '.join(mask)}>")

    def resize(self, x: str, width: int) -> str:
        """The first lanes, with zeros after them if the new vector is wider."""
        if width == self.width:
            return x
        return self.shuffle(x, "zeroinitializer", (min(lane, self.width) for lane in range(width)))

    def broadcast(self, scalar: str) -> str:
        first = self.f.pure(f"insertelement {self.type} poison, {self.element} {scalar}, i64 0")
        return self.shuffle(first, "poison", [0] * self.width)

    def count_from(self, first: Int, step: int) -> str:
        """``first, first + step, ...`` as floats."""
        if isinstance(first, int):
            start = self.constant(first)
        else:
            start = self.broadcast(self.f.pure(f"sitofp i64 {first} to {self.element}"))
        if not step:
            return start
        steps = (self.constant(step * lane)[len("splat (") : -1] for lane in range(self.width))
        return self.op("fadd", start, f"<{', '.join(steps)}>")

    def lane_sum(self, x: str) -> str:
        """A vector of width 1."""
        if self.width == 1:
            return x
        name, args = (
            f"llvm.vector.reduce.fadd.{self._suffix}",
            (f"{self.element} -0.0", f"{self.type} {x}"),
        )
        total = self.f.pure(self.f.intrinsic(self.element, name, *args, flags="reassoc"))
        return self.with_width(1).broadcast(total)

    def load(self, pointer: str, stride: int = 1, full_width: int = 0) -> str:
        """A short vector is cut from a ``full_width`` one: buffers are padded at their end."""
        f, align = self.f, self.bits // 8
        if stride == 0 or self.width == 1:
            return self.broadcast(f.value(f"load {self.element}, ptr {pointer}"))
        if stride == 1:
            wide = self.with_width(max(self.width, full_width))
            return wide.resize(
                f.value(f"load {wide.type}, ptr {pointer}, align {align}"), self.width
            )
        vector = "poison"
        for lane in range(self.width):
            scalar = f.value(f"load {self.element}, ptr {self.at(pointer, lane * stride)}")
            vector = f.pure(
                f"insertelement {self.type} {vector}, {self.element} {scalar}, i64 {lane}"
            )
        return vector

    def store(self, x: str, pointer: str, stride: int = 1) -> None:
        if stride == 1 or self.width == 1:
            self.f.do(f"store {self.type} {x}, ptr {pointer}, align {self.bits // 8}")
            return
        for lane in range(self.width):
            scalar = self.f.pure(f"extractelement {self.type} {x}, i64 {lane}")
            self.f.do(f"store {self.element} {scalar}, ptr {self.at(pointer, lane * stride)}")

    def at(self, pointer: str, count: Int) -> str:
        return self.f.offset(self.element, pointer, count)

    @property
    def _suffix(self) -> str:
        return f"v{self.width}f{self.bits}"

    def _name(self, value: str | float) -> str:
        return value if isinstance(value, str) else self.constant(value)
