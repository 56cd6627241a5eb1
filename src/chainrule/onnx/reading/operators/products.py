"""Sums of products of tensors that depend on the input, as in attention."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from reprlib import repr as brief

from ....arrays import Array
from ...layers import Einsum
from ..flow import BatchPlace, Flow, ImportedLayer, Lineup
from ..node import Node, Operator
from ..view import View

_LETTERS = "hgfedcbaz"  # for the axes before a matrix's, from the nearest


def matrix_product(node: Node) -> Flow:
    flows = node.rows(0), node.rows(1)
    if min(flow.rank for flow in flows) < 2:
        raise ValueError("a product with a vector is not supported")
    a, b = (_LETTERS[: flow.rank - 2][::-1] for flow in flows)
    return _einsum(node, flows, (a + "tk", b + "ku"), max(a, b, key=len) + "tu")


def _stated(node: Node) -> Flow:
    equation = node.attribute("equation").replace(" ", "")
    if not (found := re.fullmatch("([a-zA-Z]{1,9}(?:,[a-zA-Z]{1,9})?)->([a-zA-Z]{1,9})", equation)):
        raise ValueError(f"equation={brief(equation)} is not supported")
    inputs = found[1].split(",")
    if len(inputs) != len(node.inputs):
        raise ValueError(f"its equation is for {len(inputs)} inputs")
    if not isinstance(node.inputs[-1], Flow):
        return _einsum(node, [node.rows()], inputs, found[2], node.floats(1))
    return _einsum(node, list(map(node.rows, range(len(inputs)))), inputs, found[2])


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


def _einsum(
    node: Node, flows: Sequence[Flow], inputs: Sequence[str], output: str, W: Array | None = None
) -> Flow:
    """Each factor stays in the order that the network has it in. ``W`` is a last, constant one."""
    shapes = [flow.shape for flow in flows] + ([] if W is None else [W.shape])
    long = {
        pair
        for factor in zip(inputs, shapes, strict=True)
        for pair in zip(*factor, strict=True)
        if pair[1] != 1
    }
    if len(sizes := dict(long)) < len(long):
        raise ValueError(f"the shapes {shapes} do not fit")
    if any(len(set(axes)) < len(axes) for axes in (*inputs, output)) or not output:
        raise ValueError("a diagonal, or a sum over every axis, is not supported")
    factors = list(zip(flows, inputs, strict=False))
    places = {(axes[f.batch.axis], f.batch.inner, f.shape[f.batch.axis]) for f, axes in factors}
    (batch, inner, _), *others = sorted(places)
    if node.context.batch != 1 and (
        others or batch not in output or batch in "".join(inputs[len(flows) :])
    ):
        raise ValueError("it mixes the samples of a batch, which is not supported")

    # An axis of size 1 is repeated, so it gets a letter that the other factor lacks.
    spare = (letter for letter in string.ascii_letters if letter not in "".join(inputs))
    lineups = [Lineup.of([flow]) for flow in flows]
    kept = [*(lineup.axes for lineup in lineups), *(range(len(s)) for s in shapes[len(flows) :])]
    letters = tuple(
        "".join(axes[n] if shape[n] > 1 else next(spare) for n in own)
        for axes, shape, own in zip(inputs, shapes, kept, strict=True)
    )
    layer = Einsum(letters, "".join(a for a in output if a in sizes), () if W is None else W.shape)
    first, *rest = (lineup.links[0] for lineup in lineups)
    link = first.then(ImportedLayer(layer, () if W is None else (W,)), *rest)
    view = View.plain(tuple(sizes.get(axis, 1) for axis in output))
    return Flow(link, view, BatchPlace(max(0, output.find(batch)), inner))


OPERATORS: dict[str, Operator] = {"Einsum": _stated, "ReduceSum": _sum}
