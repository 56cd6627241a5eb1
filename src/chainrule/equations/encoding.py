"""An equation as plain data, and back, with every index, function and size checked.

A formula is a number or a list: ``["add", a, b]``, ``["read", "Z1", index, …]``,
``["position", index]``, ``["number", "-inf"]``. An index is ``[offset, {variable: coefficient}]``,
or a ``"read"`` if it comes from the data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from reprlib import repr as brief
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct, convert

from .equation import Equation, Term, is_plain
from .expressions import (
    Apply,
    Const,
    Expr,
    Position,
    Read,
    Reduction,
    Shape,
    Tensor,
    apply,
    index_reads,
)
from .functions import FUNCTIONS
from .indices import Index, Var
from .limits import MAX_ELEMENTS, MAX_VARIABLES
from .notation import as_shape, check_padding

Finder: TypeAlias = Callable[[str], Tensor]
_Whole: TypeAlias = Annotated[int, Meta(ge=-MAX_ELEMENTS, le=MAX_ELEMENTS)]
_IndexData: TypeAlias = tuple[_Whole, dict[str, _Whole]]


class _TermData(Struct):
    over: Annotated[dict[str, int], Meta(max_length=MAX_VARIABLES)]
    at: list[Any]
    value: Any


class _EquationData(Struct):
    kind: Reduction
    terms: list[_TermData]


def equation_data(equation: Equation) -> dict[str, Any]:
    """All but the target, which the caller names."""
    terms = [
        {
            "over": dict(term.vars),
            "at": list(map(_index_data, term.at)),
            "value": formula_data(term.body),
        }
        for term in equation.terms
    ]
    return {"kind": equation.kind, "terms": terms}


def _index_data(index: Index) -> Any:
    if index.lookups:
        return formula_data(index_reads([index])[0])
    return [index.offset, {var.name: step for var, step in index.terms}]


def formula_data(expr: Expr) -> Any:
    match expr:
        case Const(value):
            return value if math.isfinite(value) else ["number", str(value)]
        case Position(index):
            return ["position", _index_data(index)]
        case Read(tensor, at):
            return ["read", tensor.name, *map(_index_data, at)]
        case Apply(function, args):
            return [function, *map(formula_data, args)]
    raise TypeError(f"{expr} is not part of an equation")


def shape_from(data: Any) -> Shape:
    return as_shape(convert(data, list[int]))


def equation_from(data: Any, target: Tensor, lookup: Finder) -> Equation:
    """Accepts only what ``Scope.define`` and ``Scope.scatter`` could have made."""
    equation = convert(data, _EquationData)
    kind, terms = equation.kind, tuple(_term(term, target, lookup) for term in equation.terms)
    if kind != "sum" and not (
        len(terms) == 1
        and is_plain(terms[0].at, target.shape)
        and terms[0].batched == target.batched
    ):
        raise ValueError(f"{target.name} is not one maximum for each of its elements")
    return Equation(target, terms, kind)


def _term(data: _TermData, target: Tensor, lookup: Finder) -> Term:
    if not all(map(str.isprintable, data.over)):
        raise ValueError("an index must have a printable name")
    variables = {name: Var(name, *as_shape(size)) for name, size in data.over.items()}
    place = target[tuple(_subscript(index, variables, lookup) for index in data.at)]
    term = Term(place.at, _formula(data.value, variables, lookup), tuple(variables.values()))
    check_padding(term)
    return term


def _subscript(data: Any, variables: Mapping[str, Var], lookup: Finder) -> Index | Read:
    match data:
        case ["read", str(name), *at]:
            return lookup(name).padded(*(_index(index, variables) for index in at))
    return _index(data, variables)


def _index(data: Any, variables: Mapping[str, Var]) -> Index:
    offset, steps = convert(data, _IndexData)
    if not steps.keys() <= variables.keys():
        raise ValueError(f"{brief(data)} is not an index over {', '.join(variables) or 'nothing'}")
    return Index.combine(((Index.of(variables[v]), n) for v, n in steps.items()), offset)


def _formula(data: Any, variables: Mapping[str, Var], lookup: Finder) -> Expr:
    match data:
        case int(value) | float(value) | ["number", "inf" | "-inf" | "nan" as value]:
            return Const(float(value))
        case ["position", index]:
            return Position(_index(index, variables))
        case ["read", str(name), *at]:
            return lookup(name).padded(*(_subscript(index, variables, lookup) for index in at))
        case ["power", base, exponent]:
            return _formula(base, variables, lookup) ** _formula(exponent, variables, lookup)  # type: ignore[operator]
        case [str(function), *args] if function in FUNCTIONS:
            if len(args) != FUNCTIONS[function].slopes.__code__.co_argcount:
                raise ValueError(f"{function} does not take {len(args)} arguments")
            return apply(function, *(_formula(arg, variables, lookup) for arg in args))
    raise ValueError(f"{brief(data)} is not a formula")
