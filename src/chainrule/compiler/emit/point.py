"""The value of a formula at one point of a tile."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from ...equations import Expr, Index, Lookup, Read, Tensor, Var, flat_index
from ...equations.expressions import Apply, Const, Position
from .arithmetic import INSTRUCTIONS, RELATIONS, power
from .builder import Int
from .frame import Frame
from .vectors import Vectors

Point: TypeAlias = Mapping[Var, int]  # how far each variable is past its loop's counter
Address: TypeAlias = tuple[Tensor, Index, int]  # a buffer, what the loops add, and an offset


class Formulas:
    """Emits formulas inside the loops whose counters it is given. It loads no element twice."""

    def __init__(self, frame: Frame, counters: Mapping[Var, Int], lane: Var | None) -> None:
        self.frame, self.counters, self.lane = frame, counters, lane
        # Vectors that are loaded or just computed, by their address and width.
        self.registers: dict[tuple[Address, int], str] = {}

    def address(self, buffer: Tensor, index: Index, point: Point) -> Address:
        return buffer, self._moving(index, point), index.value(point)

    def _moving(self, index: Index, point: Point) -> Index:
        lookups = tuple(
            (lookup._replace(at=(self._moving(at, point) + at.value(point),)), step)
            for lookup, step in index.lookups
            for at in lookup.at
        )
        return Index(tuple(term for term in index.terms if term[0] in self.counters), 0, lookups)

    def pointer(self, address: Address) -> str:
        buffer, moving, offset = address
        start = self.frame.v.at(self.frame.base(buffer), self.whole(moving))
        return self.frame.v.at(start, offset)

    def stride(self, index: Index) -> int:
        return index.coefficient(self.lane) if self.lane else 0

    def whole(self, index: Index, point: Point | None = None) -> Int:
        f = self.frame.f
        total: Int = 0
        for var, counter in self.counters.items():  # outer loops first, so their part is shared
            if step := index.coefficient(var):
                total = f.calc("add", total, f.calc("mul", counter, step))
        for lookup, step in index.lookups:
            total = f.calc("add", total, f.calc("mul", self._looked_up(lookup), step))
        return f.calc("add", total, index.value(point or {}))

    def _looked_up(self, lookup: Lookup) -> Int:
        """The nearest whole number in range, whatever is stored, even NaN."""
        f, one = self.frame.f, self.frame.v.with_width(1)
        pointer = self.pointer(self.address(lookup.tensor, lookup.at[0], {}))
        number, wide = f.pure(f"load {one.type}, ptr {pointer}, align 4"), Vectors(f, "float64", 1)
        if one.bits < 64:
            number = one.cast("fpext", one.type, number, wide.type)
        number = wide.select(wide.compare("ogt", number, 0), number, 0)
        number = wide.select(wide.compare("olt", number, lookup.size - 1), number, lookup.size - 1)
        nearest = f.pure(f"extractelement {wide.type} {wide.op('fadd', number, 0.5)}, i64 0")
        return f.pure(f"fptosi double {nearest} to i64")

    def value(self, v: Vectors, expr: Expr, point: Point) -> str:
        match expr:
            case Const(number):
                return v.constant(number)
            case Position(index):
                return v.count_from(self.whole(index, point), self.stride(index))
            case Read(tensor, at) if tensor.table:
                return v.constant(tensor.table[flat_index(at, tensor.shape).value(point)])
            case Read(buffer, (index,)):
                return self._load(v, self.address(buffer, index, point), self.stride(index))
            case Apply("multiply", (x, Apply(test) as flag) | (Apply(test) as flag, x)) if (
                test in RELATIONS
            ):
                return v.select(self._flags(v, flag, point), self.value(v, x, point), 0.0)
            case Apply("where", (Read(Tensor(table=tuple(entries), shape=shape), at), a, b)):
                return self.value(v, a if entries[flat_index(at, shape).value(point)] else b, point)
            case Apply("where", (condition, a, b)):
                choices = self.value(v, a, point), self.value(v, b, point)
                return v.select(self._flags(v, condition, point), *choices)
            case Apply("power", (x, Const(exponent))):
                return power(v, self.value(v, x, point), exponent)
            case Apply(function, _) if function in RELATIONS:
                return v.select(self._flags(v, expr, point), 1.0, 0.0)
            case Apply(function, args):
                return INSTRUCTIONS[function](v, *(self.value(v, arg, point) for arg in args))
        raise TypeError(f"{expr} is not part of a kernel")

    def add_to(self, v: Vectors, total: str | None, expr: Expr, point: Point) -> str | None:
        """``total + expr``, where None stands for an empty sum."""
        if isinstance(expr, Apply) and expr.function == "multiply":
            a, b = expr.args
            for table, other in ((a, b), (b, a)):
                if isinstance(table, Read) and (entries := table.tensor.table):
                    entry = entries[flat_index(table.at, table.tensor.shape).value(point)]
                    if entry in (0, 1, -1):  # transforms are full of these, and they are free
                        return self.add_to(v, total, entry * other, point) if entry else total
            if total and not any(isinstance(x, Apply) and x.function in RELATIONS for x in (a, b)):
                return v.call("fmuladd", self.value(v, a, point), self.value(v, b, point), total)
        value = self.value(v, expr, point)
        return v.op("fadd", total, value) if total else value

    def _load(self, v: Vectors, address: Address, stride: int) -> str:
        if (address, v.width) not in self.registers:
            value = v.load(self.pointer(address), stride, self.frame.v.width)
            self.registers[address, v.width] = value
        return self.registers[address, v.width]

    def _flags(self, v: Vectors, expr: Expr, point: Point) -> str:
        if isinstance(expr, Apply) and expr.function in RELATIONS:
            return v.compare(
                RELATIONS[expr.function], *(self.value(v, x, point) for x in expr.args)
            )
        return v.compare("une", self.value(v, expr, point), 0.0)
