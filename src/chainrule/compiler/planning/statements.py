"""A statement: one term of an equation, which a single loop nest can run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

from ...caching import cached_property
from ...equations import Expr, Index, Lookup, Read, Recurrence, Tensor, Var
from ...equations.expressions import (
    Apply,
    Reduction,
    index_reads,
    reads,
    substitute,
    walk,
)
from ...equations.indices import covers, is_one_to_one, lookups_in, vars_of

# Instructions for one vector, roughly; any other function takes one.
COSTS = {
    "divide": 6, "sqrt": 9, "power": 2, "noise": 14, "exp": 14, "log": 24, "sigmoid": 22,
    "tanh": 24, "softplus": 44, "erf": 34, "sin": 22, "cos": 22,
}  # fmt: skip
# Rounding errors grow with the length of a sum, so a long one is taken in blocks of so many terms.
SUM_BLOCK = 256


@dataclass(frozen=True)
class Statement:
    """``target[at]`` is the sum, maximum or argmax of ``body`` over the variables not in ``at``."""

    target: Tensor
    at: tuple[Index, ...]
    body: Expr
    vars: tuple[Var, ...]
    kind: Reduction = "sum"
    rank: Index = field(default_factory=Index)  # the window position, for an argmax
    adds: bool = False  # it adds to what the target holds, which must first be cleared
    carries: bool = False  # it adds so often that its target has two halves: see emit/carry.py
    per_sample: bool = False  # it runs once for each sample
    recurrence: Recurrence | None = None  # it runs a step at a time, and ``at[0]`` is the step

    @cached_property
    def reads(self) -> tuple[Read, ...]:
        """What it reads from memory; the entries of a table go into the code."""
        values = tuple(read for read in reads(self.body) if read.tensor.table is None)
        return values + index_reads(self.at)

    @cached_property
    def current_reads(self) -> tuple[Read, ...]:
        """Without those of earlier steps, which no statement of this step can affect."""
        loop = self.recurrence
        return tuple(read for read in self.reads if not loop or loop.lag(self.at[0], read) < 1)

    @cached_property
    def lookups(self) -> tuple[Lookup, ...]:
        return lookups_in([*self.at, *(index for read in self.reads for index in read.at)])

    @property
    def scatters(self) -> bool:
        """Whether the data says where it writes."""
        return bool(lookups_in(self.at))

    @cached_property
    def reduced(self) -> tuple[Var, ...]:
        free = vars_of(self.at)
        return tuple(var for var in self.vars if var not in free)

    @cached_property
    def table_vars(self) -> tuple[Var, ...]:
        return vars_of(i for read in reads(self.body) if read.tensor.table for i in read.at)

    @cached_property
    def cost(self) -> int:
        parts = {node for node in walk(self.body) if isinstance(node, Apply)}
        return max(1, sum(COSTS.get(part.function, 1) for part in parts))

    @property
    def points(self) -> int:
        return prod(var.size for var in self.vars)

    @property
    def sums_batch(self) -> bool:
        return not self.per_sample and any(read.tensor.batched for read in self.reads)

    @property
    def fills_target(self) -> bool:
        return not self.adds and covers(self.at, self.target.shape)

    @property
    def is_formula(self) -> bool:
        """Whether it is ``T[i, j] = f(i, j)``, with nothing summed."""
        return (
            self.kind == "sum"
            and not self.reduced
            and not self.sums_batch
            and self.fills_target
            and all(index.plain or index == Index() for index in self.at)
        )

    def reads_once(self, read: Read) -> bool:
        """Whether no element is read a second time, by another point or another sample."""
        batched = self.per_sample or self.sums_batch
        return (
            read.tensor.batched == batched
            and len(vars_of(read.at)) == len(self.vars)
            and is_one_to_one(read.at)
        )

    def substitute(self, values: Mapping[Var, Index]) -> Statement:
        return replace(
            self,
            at=tuple(index.substitute(values) for index in self.at),
            body=substitute(self.body, values),
            vars=substitute_vars(self.vars, values),
            rank=self.rank.substitute(values) if self.rank.terms else self.rank,
        )


def substitute_vars(variables: tuple[Var, ...], values: Mapping[Var, Index]) -> tuple[Var, ...]:
    return vars_of(values.get(var) or Index.of(var) for var in variables)


def copy(target: Tensor, source: Tensor) -> Statement:
    at = every_element(target)
    return Statement(target, at, Read(source, at), vars_of(at), per_sample=target.batched)


def every_element(tensor: Tensor) -> tuple[Index, ...]:
    axes = enumerate(tensor.shape)
    return tuple(Index.of(Var(f"{tensor.name}.{a}", size) if size > 1 else 0) for a, size in axes)
