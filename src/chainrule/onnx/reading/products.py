"""Sums of products of tensors that depend on the input, as in attention."""

from __future__ import annotations

import re
from collections.abc import Sequence
from reprlib import repr as brief

from ..layers import Einsum
from .flow import BatchPlace, Flow, ImportedLayer, Lineup
from .node import Node, Operator
from .view import View

_LETTERS = "hgfedcbaz"  # for the axes before a matrix's, from the nearest


def matrix_product(node: Node) -> Flow:
    flows = node.rows(0), node.rows(1)
    if min(flow.rank for flow in flows) < 2:
        raise ValueError("a product with a vector is not supported")
    a, b = (_LETTERS[: flow.rank - 2][::-1] for flow in flows)
    return _einsum(node, flows, (a + "tk", b + "ku"), max(a, b, key=len) + "tu")


def _stated(node: Node) -> Flow:
    equation = node.attribute("equation").replace(" ", "")
    if not (found := re.fullmatch("([a-zA-Z]+(?:,[a-zA-Z]+)?)->([a-zA-Z]+)", equation)):
        raise ValueError(f"equation={brief(equation)} is not supported")
    flows = [node.rows(place) for place in range(len(node.inputs))]
    return _einsum(node, flows, found[1].split(","), found[2])


def _sum(node: Node) -> Flow:
    x = node.rows()
    axes, keeps = reduced_axes(node)
    letters = _LETTERS[: x.rank]
    y = _einsum(node, [x], [letters], "".join(a for n, a in enumerate(letters) if n not in axes))
    shape = tuple(1 if n in axes else size for n, size in enumerate(x.shape))
    return y.reshaped(shape, x.batch.axis) if keeps else y


def reduced_axes(node: Node) -> tuple[list[int], bool]:
    """The axes of a Reduce operator, and whether they are kept, with size 1."""
    x, axes = node.rows(), node.integers(1, "axes") or []
    if not node.attribute("noop_with_empty_axes", 0):
        axes = axes or list(range(x.rank))
    return sorted({node.axis(axis, x) for axis in axes}), bool(node.attribute("keepdims", 1))


def _einsum(node: Node, flows: Sequence[Flow], inputs: Sequence[str], output: str) -> Flow:
    """Each factor stays in the order that the network has it in."""
    sizes: dict[str, int] = {}
    links, letters, batches = [], [], set()
    for flow, axes in zip(flows, inputs, strict=True):
        for axis, size in zip(axes, flow.shape, strict=True):
            if size > 1 and sizes.setdefault(axis, size) != size:
                raise ValueError(f"the shapes {[flow.shape for flow in flows]} do not fit")
        batches.add((axes[flow.batch.axis], flow.batch.inner, flow.shape[flow.batch.axis]))
        lineup = Lineup.of([flow])
        links += lineup.links
        # An axis of size 1 is repeated, so it gets a letter that the other factor lacks.
        spare = (
            a
            for a in "ijlmnopqrsvwxyABCDEFGHIJKLMNOPQRSTUVWXYZ"
            if a not in "".join([*inputs, *letters])
        )
        letters.append(
            "".join(axes[n] if flow.shape[n] > 1 else next(spare, "") for n in lineup.axes)
        )
    (batch, inner, _), *others = sorted(batches)
    if node.context.batch != 1 and (others or batch not in output):
        raise ValueError("it mixes the samples of a batch, which is not supported")
    if any(len(set(axes)) < len(axes) for axes in (*inputs, output)) or not output:
        raise ValueError("a diagonal, or a sum over every axis, is not supported")
    kept = "".join(axis for axis in output if axis in sizes)
    link = links[0].then(ImportedLayer(Einsum(tuple(letters), kept)), *links[1:])
    view = View.plain(tuple(sizes.get(axis, 1) for axis in output))
    return Flow(link, view, BatchPlace(max(0, output.find(batch)), inner))


OPERATORS: dict[str, Operator] = {"Einsum": _stated, "ReduceSum": _sum}
