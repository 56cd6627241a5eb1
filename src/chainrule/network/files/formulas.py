"""An equation as plain data, and back, with every index, function and size checked.

A formula is a number or a list: ``["add", a, b]``, ``["read", "Z1", index, …]``,
``["position", index]``, ``["number", "-inf"]``. An index is ``[offset, {variable: coefficient}]``.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from reprlib import repr as brief
from typing import TypeAlias

from ...equations import Equation, Expr, Index, Read, Shape, Tensor, Term, Var, is_plain
from ...equations.expressions import Apply, Const, Position, apply, reads
from ...equations.functions import FUNCTIONS
from ...equations.notation import MAX_AXES, MAX_ELEMENTS, as_shape
from .plain import JSON, entry, expect

MAX_VARIABLES = 3 * MAX_AXES

Lookup: TypeAlias = Callable[[str], Tensor]


def equation_data(equation: Equation) -> dict[str, JSON]:
    """All but the target, which the caller names."""
    terms = [
        {
            "over": dict(term.vars),
            "at": list(map(_index_data, term.at)),
            "value": _formula_data(term.body),
        }
        for term in equation.terms
    ]
    return {"kind": equation.kind, "terms": terms}


def _index_data(index: Index) -> JSON:
    return [index.offset, {var.name: step for var, step in index.terms}]


def _formula_data(expr: Expr) -> JSON:
    match expr:
        case Const(value):
            return value if math.isfinite(value) else ["number", str(value)]
        case Position(index):
            return ["position", _index_data(index)]
        case Read(tensor, at):
            return ["read", tensor.name, *map(_index_data, at)]
        case Apply(function, args):
            return [function, *map(_formula_data, args)]
    raise TypeError(f"{expr} is not part of an equation")


def shape_from(data: JSON) -> Shape:
    return as_shape([expect(size, int, "a size") for size in expect(data, list, "a shape")])


def equation_from(data: JSON, target: Tensor, lookup: Lookup) -> Equation:
    """Accepts only what ``Scope.define`` and ``Scope.scatter`` could have made."""
    terms = tuple(_term(term, target, lookup) for term in entry(data, "terms", list))
    kind = data.get("kind")
    if kind not in ("sum", "max", "argmax"):
        raise ValueError(f"there is no kind of equation called {brief(kind)}")
    if kind != "sum" and not (
        len(terms) == 1
        and is_plain(terms[0].at, target.shape)
        and terms[0].batched == target.batched
    ):
        raise ValueError(f"{target.name} is not one maximum for each of its elements")
    return Equation(target, terms, kind)


def _term(data: JSON, target: Tensor, lookup: Lookup) -> Term:
    over = entry(data, "over", dict)
    if len(over) > MAX_VARIABLES or not all(map(str.isprintable, over)):
        raise ValueError(f"a term has at most {MAX_VARIABLES} indices, each with a printable name")
    variables = {name: Var(name, *shape_from([size])) for name, size in over.items()}
    place = target[tuple(_index(index, variables) for index in entry(data, "at", list))]
    body = _formula(data.get("value"), variables, lookup)
    for read in reads(body):
        spans = zip(read.at, read.tensor.shape, strict=True)
        as_shape([max(size, index.highest + 1) - min(0, index.lowest) for index, size in spans])
    return Term(place.at, body, tuple(variables.values()))


def _index(data: JSON, variables: Mapping[str, Var]) -> Index:
    match data:
        case [offset, dict(steps)] if steps.keys() <= variables.keys() and all(
            type(n) is int and abs(n) <= MAX_ELEMENTS for n in (offset, *steps.values())
        ):
            return Index.combine(((Index.of(variables[v]), n) for v, n in steps.items()), offset)
    raise ValueError(f"{brief(data)} is not an index over {', '.join(variables) or 'nothing'}")


def _formula(data: JSON, variables: Mapping[str, Var], lookup: Lookup) -> Expr:
    match data:
        case int(value) | float(value) | ["number", "inf" | "-inf" | "nan" as value]:
            return Const(float(value))
        case ["position", index]:
            return Position(_index(index, variables))
        case ["read", str(name), *at]:
            return lookup(name).padded(*(_index(index, variables) for index in at))
        case ["power", base, exponent]:
            return _formula(base, variables, lookup) ** _formula(exponent, variables, lookup)  # type: ignore[operator]
        case [str(function), *args] if function in FUNCTIONS:
            if len(args) != FUNCTIONS[function].slopes.__code__.co_argcount:
                raise ValueError(f"{function} does not take {len(args)} arguments")
            return apply(function, *(_formula(arg, variables, lookup) for arg in args))
    raise ValueError(f"{brief(data)} is not a formula")
