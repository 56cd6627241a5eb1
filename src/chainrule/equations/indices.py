"""Index variables, and the indices made from them: ``2i + u - 1``, or ``x[t]`` from the data."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any, NamedTuple


class Var(NamedTuple):
    """A variable that takes the values 0 to ``size - 1``."""

    name: str
    size: int


class Lookup(NamedTuple):
    """An index that comes from the data: ``tensor[at]``, a whole number from 0 to ``size - 1``."""

    tensor: Any  # a Tensor
    at: tuple[Index, ...]
    size: int


@dataclass(frozen=True, slots=True)
class Index:
    """A sum of variables with whole coefficients, plus a whole offset.

    In an equation, an index with a lookup is that lookup alone. Flat addresses add them up too.
    """

    terms: tuple[tuple[Var, int], ...] = ()
    offset: int = 0
    lookups: tuple[tuple[Lookup, int], ...] = ()

    @staticmethod
    def of(value: Index | Var | int) -> Index:
        if isinstance(value, Index):
            return value
        if isinstance(value, Var):
            return Index(((value, 1),))
        try:
            return Index((), operator.index(value))
        except TypeError:
            raise TypeError(
                "an index is made of index variables and whole numbers, not "
                f"{type(value).__name__}; to calculate with an index i, write position(i)"
            ) from None

    @staticmethod
    def combine(parts: Iterable[tuple[Index, int]], offset: int = 0) -> Index:
        """The sum of ``index * factor``, with terms in one order so that equals compare equal."""
        coefficients: dict[Var, int] = {}
        lookups: tuple[tuple[Lookup, int], ...] = ()
        for index, factor in parts:
            offset += index.offset * factor
            if index.lookups:
                lookups += tuple((lookup, step * factor) for lookup, step in index.lookups)
            for var, coefficient in index.terms:
                coefficients[var] = coefficients.get(var, 0) + coefficient * factor
        terms = [term for term in coefficients.items() if term[1]]
        return Index(tuple(sorted(terms, key=lambda term: (-term[1], term[0]))), offset, lookups)

    def __add__(self, other: Index | int) -> Index:
        if not isinstance(other, Index | Var | Real):
            return NotImplemented  # a formula, which will take this index as a number
        return Index.combine([(self, 1), (Index.of(other), 1)])

    def __sub__(self, other: Index | int) -> Index:
        return -(-self + other)

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __mul__(self, factor: int) -> Index:
        if not isinstance(factor, Index | Var | Real):
            return NotImplemented
        if Index.of(factor).terms:
            raise TypeError("an index may be multiplied by a whole number, not by another index")
        return Index.combine([(self, Index.of(factor).offset)])

    def __neg__(self) -> Index:
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def vars(self) -> tuple[Var, ...]:
        return vars_of([self]) if self.lookups else tuple(var for var, _ in self.terms)

    @property
    def plain(self) -> Var | None:
        """The variable, if this index is one variable and nothing more."""
        if self.offset == 0 and len(self.terms) == 1 and self.terms[0][1] == 1:
            return None if self.lookups else self.terms[0][0]
        return None

    @property
    def lowest(self) -> int:
        terms = self.terms + self.lookups
        return self.offset + sum(min(0, step * (var.size - 1)) for var, step in terms)

    @property
    def highest(self) -> int:
        terms = self.terms + self.lookups
        return self.offset + sum(max(0, step * (var.size - 1)) for var, step in terms)

    def within(self, size: int) -> bool:
        return self.lowest >= 0 and self.highest < size

    def coefficient(self, var: Var) -> int:
        for candidate, coefficient in self.terms:
            if candidate == var:
                return coefficient
        return 0

    def substitute(self, values: Mapping[Var, Index]) -> Index:
        if self.lookups:
            lookups = tuple(
                (lookup._replace(at=tuple(index.substitute(values) for index in lookup.at)), step)
                for lookup, step in self.lookups
            )
            return Index(self.terms, self.offset).substitute(values) + Index(lookups=lookups)
        if not any(var in values for var, _ in self.terms):
            return self
        parts = ((values.get(var) or Index.of(var), step) for var, step in self.terms)
        return Index.combine(parts, self.offset)

    def value(self, values: Mapping[Var, int]) -> int:
        """The index at one point. A lookup, or a variable that is not given, counts as 0."""
        return self.offset + sum(step * values.get(var, 0) for var, step in self.terms)


def vars_of(indices: Iterable[Index]) -> tuple[Var, ...]:
    """Every variable in the indices, once, in order of appearance."""
    found: dict[Var, int] = {}
    for index in indices:
        found.update(index.terms)
        for lookup, _ in index.lookups:
            found.update(dict.fromkeys(vars_of(lookup.at), 0))
    return tuple(found)


def lookups_in(indices: Iterable[Index]) -> tuple[Lookup, ...]:
    return tuple(lookup for index in indices for lookup, _ in index.lookups)


def flat_index(indices: Sequence[Index | Var], shape: Sequence[int]) -> Index:
    """The position of an element when the last axis runs fastest."""
    return Index.combine(
        (Index.of(index), prod(shape[axis + 1 :])) for axis, index in enumerate(indices)
    )


def is_one_to_one(indices: Sequence[Index]) -> bool:
    """Whether different values of the variables are sure to name different elements."""
    determined: set[Var] = set()
    for index in indices:
        if index.lookups:
            return False
        reach = 0
        for var, step in sorted(index.terms, key=lambda term: abs(term[1])):
            if var.size > 1 and abs(step) <= reach:
                break
            reach += abs(step) * (var.size - 1)
        else:
            determined.update(index.vars)
    return determined == set(vars_of(indices))


def covers(indices: Sequence[Index], shape: Sequence[int]) -> bool:
    """Whether the indices name every element of a tensor of this shape exactly once."""
    return (
        prod(var.size for var in vars_of(indices)) == prod(shape)
        and all(index.within(size) for index, size in zip(indices, shape, strict=True))
        and is_one_to_one(indices)
    )
