"""Operators that take pieces of a tensor, or put pieces together."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from math import prod

import numpy as np

from ....arrays import Array
from ....nn import layers as nn
from ...layers import Constant, Slice, Strided
from ..flow import BatchPlace, Flow, ImportedLayer, Lineup, Link
from ..node import HUGE_BATCH, USES_BATCH, Batch, Node, Operator
from ..view import View
from .constants import slices


def _taken(x: Flow, places: Mapping[int, range | int]) -> Flow:
    """Some places on some axes. A single number takes its axis away."""
    lineup = Lineup.of([x], places)
    whole = [places.get(axis, range(size)) for axis, size in enumerate(x.shape)]
    shape = tuple(len(place) if isinstance(place, range) else 1 for place in whole)
    link = _piece(lineup.links[0], tuple(whole[axis] for axis in lineup.axes))
    y = x.like(link, lineup.order, shape)
    return y.without([axis for axis, place in places.items() if isinstance(place, int)])


def _piece(link: Link, places: tuple[range | int, ...]) -> Link:
    """PyTorch stacks the last states of a recurrence's layers, and most often only one is used."""
    first, *rest = places
    stacked = link.step and link.step.layer == nn.Concat(0) and len(link.inputs) == link.shape[0]
    if stacked and isinstance(first, int) and rest == [range(size) for size in link.shape[1:]]:
        return link.inputs[first].reshaped(link.shape[1:])
    return link.then(ImportedLayer(Slice(places)))


def _slice(node: Node) -> Flow:
    x, places = node.rows(), {}
    for axis, part in enumerate(slices(node, x.shape)):
        rows = (node.context.batch or HUGE_BATCH) if axis == x.batch.axis else 1
        whole = range(rows * x.shape[axis])
        if whole[part] != whole:
            places[node.axis(axis, x)] = whole[part]
    return _taken(x, places) if places else x


def _split(node: Node) -> list[Flow]:
    x, count = node.rows(), node.attribute("num_outputs", node.outputs, among=[node.outputs])
    axis = node.axis(node.attribute("axis", 0), x)
    length, usual = x.shape[axis], -(-x.shape[axis] // count)
    sizes = node.integers(1, "split") or [*[usual] * (count - 1), length - usual * (count - 1)]
    if len(sizes) != count or sum(sizes) != length or min(sizes) < 1:
        raise ValueError(f"it cannot cut {length} places into pieces of {sizes[:9]}")
    ends = zip(accumulate(sizes), sizes, strict=True)
    return [_taken(x, {axis: range(end - size, end)}) for end, size in ends]


def _gather(node: Node) -> Flow:
    if isinstance(indices := node.inputs[1], Flow):
        return _embedding(node, indices)
    x = node.rows()
    axis = node.axis(node.attribute("axis", 0), x)
    places, length = node.indices(1), x.shape[axis]
    if not places.size or not -length <= places.min() <= places.max() < length:
        raise ValueError(f"its indices are not all among the {length} places")
    places = np.asarray(places % length)
    shape = *x.shape[:axis], *places.shape, *x.shape[axis + 1 :]
    batch_axis = x.batch.axis + (places.ndim - 1) * (x.batch.axis > axis)
    if places.size == 1:
        return _taken(x, {axis: places.item()}).reshaped(shape, batch_axis)

    start = int(places.flat[0])
    steps = [
        int(np.diff(places, axis=n).flat[0]) if size > 1 else 0
        for n, size in enumerate(places.shape)
    ]
    if any((np.diff(places, axis=n) != step).any() for n, step in enumerate(steps)):
        raise ValueError(
            "of a tensor that is made from the input, it takes only evenly spaced places"
        )
    strides = [prod(x.shape[n + 1 :]) for n in range(x.rank)]
    start, strides[axis : axis + 1] = start * strides[axis], [s * strides[axis] for s in steps]
    sizes, long = zip(
        *(pair for pair in zip(shape, strides, strict=True) if pair[0] > 1), strict=True
    )
    row = x.arranged(tuple(range(x.rank)), (prod(x.shape),))
    link = row.then(ImportedLayer(Strided(sizes, start, long)))
    return Flow(link, View.plain(shape), x.batch._replace(axis=batch_axis))


def _embedding(node: Node, x: Flow) -> Flow:
    table = node.floats(0)
    node.attribute("axis", 0, among=[0, -table.ndim])
    E, lineup = table.reshape(len(table), -1), Lineup.of([x])
    step = ImportedLayer(nn.Embedding(*E.shape), (E,), source=node.source(0))
    shape = *x.shape, *table.shape[1:]
    return x.like(lineup.links[0].then(step), (*lineup.order, *range(x.rank, len(shape))), shape)


def _concat(node: Node) -> Flow:
    x = next(value for value in node.inputs if isinstance(value, Flow))
    axis = node.axis(node.attribute("axis"), x)
    flows = [v if isinstance(v, Flow) else _token(node, n, x) for n, v in enumerate(node.inputs)]
    if len({(f.shape[:axis], f.shape[axis + 1 :], f.rank) for f in flows}) > 1:
        raise ValueError(f"the shapes of its inputs differ on an axis other than {axis}")
    node.check_batches(flows)
    if len(flows) == 1:
        return x
    lineup = Lineup.of(flows, [axis])
    layer = nn.Concat() if axis == lineup.axes[-1] else nn.Concat(lineup.axes.index(axis))
    shape = *x.shape[:axis], sum(flow.shape[axis] for flow in flows), *x.shape[axis + 1 :]
    return lineup.then(ImportedLayer(layer), x, shape)


def _token(node: Node, place: int, x: Flow) -> Flow:
    """A constant that the file has repeated for each sample of its fixed batch."""
    values, batch, axis = node.floats(place), node.context.batch, x.batch.axis
    if batch != 1:
        if values.shape[axis] != batch or np.ptp(values, axis).any():
            raise ValueError(f"its input {place + 1} is not the same for each sample of the batch")
        values = values.take([0], axis)
    return _constant(node, values, axis, learned=True)


def for_each_sample(node: Node) -> Flow | None:
    """What Expand or ConstantOfShape gives, if the shape holds a free batch size."""
    if node.operator not in ("Expand", "ConstantOfShape"):
        return None
    if (wanted := node.array(len(node.inputs) - 1)).dtype != object:
        return None
    values = node.floats(0) if node.operator == "Expand" else node.attribute("value", np.zeros(1))
    sizes = [1] * (values.ndim - len(wanted)) + wanted.tolist()
    if [size for size in sizes if isinstance(size, Batch)] != [Batch()]:
        raise ValueError(USES_BATCH)
    sizes[axis := sizes.index(Batch())] = 1
    if (shape := np.broadcast_shapes(values.shape, tuple(sizes)))[axis] != 1:
        raise ValueError(USES_BATCH)
    node.context.tensors.spend(prod(shape))
    return _constant(node, np.broadcast_to(values, shape), axis, learned=values.size > 1)


def _constant(node: Node, values: Array, batch_axis: int, learned: bool) -> Flow:
    own = values.squeeze(batch_axis) if values.shape[batch_axis] == 1 < values.ndim else values
    stored = ((own,), ()) if learned else ((), (own,))
    step = ImportedLayer(Constant(own.shape, learned), *stored)
    link = node.context.inputs[0].link.then(step)
    return Flow(link, View.plain(values.shape), BatchPlace(batch_axis))


OPERATORS: dict[str, Operator] = {
    "Concat": _concat,
    "Gather": _gather,
    "Slice": _slice,
    "Split": _split,
}
