"""Writes LLVM's text form: functions, loops, branches and whole-number arithmetic.

The code is written in its final shape, so it goes straight to LLVM's back end with no optimiser.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

Int: TypeAlias = int | str  # a known number, or the name of an i64

_FOLDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "udiv": operator.floordiv}
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'


class Module:
    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self.definitions: list[str] = []

    def __str__(self) -> str:
        return "\n".join([*self.definitions, *self.declarations.values()])


@dataclass
class Loop:
    counter: Int
    values: list[str]  # inside: as this pass begins; set them for the next. After: the last ones.


class Function:
    """One function's text, as it is written. A value is a string: its name in LLVM."""

    def __init__(self, module: Module, header: str) -> None:
        self.module = module
        self._lines = [f'define {header} nounwind "min-legal-vector-width"="512" {{', "entry:"]
        self._block = "entry"
        self._count = 0
        self._known: dict[str, str] = {}  # pure instructions whose results are at hand here

    def close(self) -> None:
        self.module.definitions.append("\n".join([*self._lines, "ret void", "}"]))

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = self._name("%v")
        self._lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """Like ``value``, but the same instruction is not computed twice."""
        if instruction not in self._known:
            self._known[instruction] = self.value(instruction)
        return self._known[instruction]

    def variable(self, kind: str) -> str:
        """A place on the stack, for a value that must not take up a register."""
        name = self._name("%v")
        self._lines[1] += f"\n{name} = alloca {kind}, align 16"
        return name

    def intrinsic(self, result: str, name: str, *args: str, flags: str = "") -> str:
        """A call of one of LLVM's own functions. Each argument is ``type value``."""
        types = (a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in args)
        self.module.declarations[name] = f"declare {result} @{name}({', '.join(types)})"
        return f"call {flags} {result} @{name}({', '.join(args)})"

    def calc(self, op: str, a: Int, b: Int) -> Int:
        if isinstance(a, int) and isinstance(b, int):
            if op in _FOLDS:
                return int(_FOLDS[op](a, b))
            if op in ("smin", "smax"):
                return min(a, b) if op == "smin" else max(a, b)
        if (op, b) in (("add", 0), ("sub", 0), ("mul", 1), ("udiv", 1)):
            return a
        if (op, a) in (("add", 0), ("mul", 1)):
            return b
        if op in ("smin", "smax"):
            return self.pure(self.intrinsic("i64", f"llvm.{op}.i64", f"i64 {a}", f"i64 {b}"))
        return self.pure(f"{op} i64 {a}, {b}")

    def test(self, relation: str, a: Int, b: Int) -> str:
        return self.pure(f"icmp {relation} i64 {a}, {b}")

    def choose(self, condition: str, a: Int, b: Int) -> str:
        return self.pure(f"select i1 {condition}, i64 {a}, i64 {b}")

    def offset(self, element: str, pointer: str, count: Int) -> str:
        if count == 0:
            return pointer
        return self.pure(f"getelementptr {element}, ptr {pointer}, i64 {count}")

    def share(self, count: Int, part: Int, parts: int) -> tuple[Int, Int]:
        """The range of ``count`` things that falls to one of ``parts``."""
        if parts == 1:
            return 0, count
        start, stop = (self.calc("mul", count, self.calc("add", part, n)) for n in (0, 1))
        return self.calc("udiv", start, parts), self.calc("udiv", stop, parts)

    def zero(self, pointer: str, size: Int) -> None:
        arguments = f"ptr {pointer}", "i8 0", f"i64 {size}", "i1 false"
        self.do(self.intrinsic("void", "llvm.memset.p0.i64", *arguments))

    def prefetch(self, pointer: str, nearness: int = 3, to_write: bool = False) -> None:
        """Prefetch a cache line: ``nearness`` is 3 for L1, and 2 for L2."""
        hints = f"ptr {pointer}", f"i32 {to_write:d}", f"i32 {nearness}", "i32 1"
        self.do(self.intrinsic("void", "llvm.prefetch.p0", *hints))

    @contextmanager
    def loop(
        self,
        start: Int,
        stop: Int,
        step: int = 1,
        carried: Sequence[tuple[str, str]] = (),
        rarely: bool = False,
    ) -> Iterator[Loop]:
        """``for counter in range(start, stop, step)``. ``carried`` is (type, first value) pairs."""
        initial = [value for _, value in carried]
        if isinstance(start, int) and isinstance(stop, int) and start < stop <= start + step:
            yield Loop(start, initial)
            return
        before, body, after = self._block, self._name("loop"), self._name("after")
        odds = _RARELY * rarely
        self.do(f"br i1 {self.test('slt', start, stop)}, label %{body}, label %{after}{odds}")
        self._open(body)
        known, header = dict(self._known), len(self._lines)
        names = [self._name("%v") for _ in range(1 + len(carried))]
        self._lines += names  # places for the phi instructions, once their sources are known
        loop = Loop(names[0], names[1:])
        yield loop
        following, last = self.value(f"add nsw i64 {loop.counter}, {step}"), self._block
        self.do(f"br i1 {self.test('slt', following, stop)}, label %{body}, label %{after}")
        entering = [("i64", str(start)), *carried]
        phis = [
            f"phi {kind} [{first}, %{before}], [{later}, %{last}]"
            for (kind, first), later in zip(entering, [following, *loop.values], strict=True)
        ]
        self._lines[header : header + len(phis)] = map("{} = {}".format, names, phis)
        self._open(after)
        self._known = known
        loop.values = [self.value(phi) for phi in phis[1:]]

    @contextmanager
    def when(self, condition: str, rarely: bool = False) -> Iterator[None]:
        body, after = self._name("then"), self._name("after")
        self.do(f"br i1 {condition}, label %{body}, label %{after}{_RARELY * rarely}")
        self._open(body)
        known = dict(self._known)
        yield
        self.do(f"br label %{after}")
        self._open(after)
        self._known = known

    def _open(self, block: str) -> None:
        self._lines.append(f"{block}:")
        self._block = block

    def _name(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"
