"""Equations split into statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from math import inf

from ...equations import Equation, Expr, Index, Read, Tensor, Term, Var, is_plain, where
from ...equations.expressions import ZERO, Apply, Position, reads
from ...equations.indices import covers, is_one_to_one, vars_of
from ...equations.limits import MAX_DEPTH
from ..program import Program
from .lookups import with_own_indices
from .recurrences import hoist_from_loops, with_inner_results
from .statements import Statement, every_element

MAX_SLICES = 8


def to_statements(program: Program) -> list[Statement]:
    """Each statement has variables of its own. Only a step may take just one value."""
    parts = [statement for equation in program.equations for statement in _split(equation)]
    parts = hoist_from_loops(with_inner_results(with_own_indices(parts), program.results))
    numbers, statements = count(), []
    for statement in parts:
        step = statement.at[0].plain if statement.recurrence else None
        fresh = {
            var: Index.of(Var(f"{var.name}.{next(numbers)}", var.size))
            if var.size > 1 or var == step
            else Index()
            for var in statement.vars
        }
        statement = statement.substitute(fresh)
        statements.append(replace(statement, adds=not is_one_to_one(statement.at)))
    return statements


def _split(equation: Equation) -> Iterator[Statement]:
    target, terms, loop = equation.target, equation.terms, equation.recurrence

    def statement(tensor: Tensor, term: Term) -> Statement:
        return Statement(
            tensor, term.at, term.body, term.vars, per_sample=tensor.batched, recurrence=loop
        )

    if equation.kind != "sum":
        (term,) = terms
        whole = replace(statement(target, term), kind=equation.kind)
        rank = term.window_position if equation.kind == "argmax" else Index()
        yield replace(whole, body=_ignoring_padding(term.body), rank=rank)
    elif len(terms) == 1 and (not loop or Read(target, terms[0].at).in_range):
        yield statement(target, terms[0])
    elif stacked := _stacked(target, terms):
        yield statement(target, stacked)
    else:
        aligned = len({term.at for term in terms}) == 1 and covers(terms[0].at, target.shape)
        at = terms[0].at if aligned else every_element(target)
        if loop and not aligned:
            at = (Index.of(Var("step", loop.steps)), *at[1:])
        body: Expr = ZERO
        for number, term in enumerate(terms, 1):
            if aligned and not term.summed and (target.batched or not term.batched):
                body += term.body
            else:
                part = replace(target, name=f"{target.name} (term {number})")
                yield statement(part, term)
                body += Read(part, at)
            if isinstance(body, Apply) and body.depth > MAX_DEPTH // 2:  # go on in a new formula
                so_far = replace(target, name=f"{target.name} (up to term {number})")
                yield statement(so_far, Term(at, body, vars_of(at)))
                body = Read(so_far, at)
        yield statement(target, Term(at, body, vars_of(at)))


def _stacked(target: Tensor, terms: Sequence[Term]) -> Term | None:
    """Terms that each fill one slice, as in ``Z[t, 0, j]`` and ``Z[t, 1, j]``, as one formula.

    A table selects the slice, so the choice is made while the code is written.
    """
    for axis, size in enumerate(target.shape):
        slices = [term.at[axis] for term in terms]
        if not 1 < size <= MAX_SLICES or set(slices) != set(map(Index.of, range(size))):
            continue
        part = Index.of(Var("slice", size))
        at, *others = {(*term.at[:axis], part, *term.at[axis + 1 :]) for term in terms}
        simple = target.batched and len(terms) == size and not any(term.summed for term in terms)
        if simple and not others and is_plain(at, target.shape):
            entries = tuple(float(row == column) for row in range(size) for column in range(size))
            identity = Tensor(f"identity({size})", (size, size), table=entries)
            body: Expr = ZERO
            for term, index in zip(terms, slices, strict=True):
                body = where(identity[part, index], term.body, body)
            return Term(at, body, vars_of(at))
    return None


def _ignoring_padding(body: Expr) -> Expr:
    for read in reads(body):
        for index, size in zip(read.at, read.tensor.shape, strict=True):
            if index.lowest < 0:
                body = where(Position(index) >= 0, body, -inf)
            if index.highest >= size:
                body = where(Position(index) < size, body, -inf)
    return body
