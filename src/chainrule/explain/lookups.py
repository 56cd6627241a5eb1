"""Indices that come from the data: which inputs hold them, and how to keep them as they are."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..equations import Equation, Expr, Index, Lookup, Read, Tensor, Term, needed_for
from ..equations.expressions import rewrite
from ..nn.graphs.graph import Graph


def index_ranges(graph: Graph) -> dict[Tensor, int]:
    """Each given tensor that indices are made from, and how many places they choose among."""
    # Places that are counted from a mask are valid whatever the data is.
    equations = [e for e in graph.equations if e.target not in graph.masks.values()]
    ranges: dict[Tensor, int] = {}
    for lookup in graph.lookups:
        if lookup.tensor not in graph.unforeseen:
            for tensor in given_behind(graph, [lookup.tensor], equations):
                ranges[tensor] = min(ranges.get(tensor, lookup.size), lookup.size)
    return ranges


def given_behind(
    graph: Graph, tensors: Iterable[Tensor], equations: Iterable[Equation]
) -> list[Tensor]:
    """The inputs and targets that these tensors are computed from."""
    used = set(tensors)
    used.update(*(equation.inputs for equation in needed_for(used, list(equations))))
    return [tensor for tensor in graph.given if tensor in used]


def with_lookups(term: Term, change: Callable[[Read], Read]) -> Term:
    """The term, with ``change`` made to each element that it uses as an index."""

    def changed(index: Index) -> Index:
        if not index.lookups:
            return index
        ((lookup, step),) = index.lookups
        read = change(Read(lookup.tensor, lookup.at))
        return Index(lookups=((Lookup(read.tensor, read.at, lookup.size), step),))

    def rule(node: Expr) -> Expr | None:
        return Read(node.tensor, tuple(map(changed, node.at))) if isinstance(node, Read) else None

    if not term.lookups:
        return term
    return replace(term, at=tuple(map(changed, term.at)), body=rewrite(term.body, rule))
