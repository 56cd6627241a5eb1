"""Operators that only move, repeat or pad values."""

from __future__ import annotations

from dataclasses import replace
from math import prod

import numpy as np
from onnx import TensorProto

from ....arrays import Array
from ....equations import equal
from ....nn.layers import Dropout, Upsample2D
from ...layers import Interpolate, Pointwise, Z, ZeroPad
from ..file import type_name
from ..flow import Flow, ImportedLayer, Lineup
from ..node import Batch, Node, Operator, Value, from_front, shortest
from ..view import View, axis_last
from .constants import LONGEST_SHAPE
from .windows import short

# Ways of finding the nearest pixel that, for a whole scale, repeat each pixel as often.
_ROUNDING = ("round_prefer_floor", "round_prefer_ceil")
_REPEATING = {
    "asymmetric": ("floor",),
    "tf_half_pixel_for_nn": ("floor",),
    "half_pixel": _ROUNDING,
    "half_pixel_symmetric": _ROUNDING,
    "pytorch_half_pixel": _ROUNDING,
}
_PRIME = 2**61 - 1  # stands for a free batch size, as no other size is a multiple of it


def _shape(node: Node) -> Array:
    x, batch = node.rows(), node.context.batch or Batch()
    sizes = [batch * size if n == x.batch.axis else size for n, size in enumerate(x.shape)]
    sizes = sizes[node.attribute("start", 0) : node.attribute("end")]
    return np.array(sizes, object if any(isinstance(size, Batch) for size in sizes) else np.int64)


def _reshape(node: Node) -> Flow:
    x, batch, copies = node.rows(), node.context.batch or _PRIME, not node.attribute("allowzero", 0)
    wanted = node.array(1).ravel().tolist()
    if len(wanted) > LONGEST_SHAPE:
        raise ValueError(f"its shape has over {LONGEST_SHAPE} axes")
    given = [size * batch if n == x.batch.axis else size for n, size in enumerate(x.shape)]
    sizes = [size.times * batch if isinstance(size, Batch) else int(size) for size in wanted]
    sizes = [given[n] if size == 0 and copies else size for n, size in enumerate(sizes)]
    if not sizes or sizes.count(-1) > 1 or any(size != -1 and size < 1 for size in sizes):
        raise ValueError(f"its shape {wanted[:9]} is impossible")
    sizes = [prod(given) // abs(prod(sizes)) if size == -1 else size for size in sizes]
    if prod(sizes) != prod(given):
        raise ValueError(f"its shape {wanted[:9]} does not keep the batch, or fit a sample")
    after = x.after_batch
    axes = [
        n
        for n in range(len(sizes))
        if after % prod(sizes[n + 1 :]) == 0 and prod(sizes[n:]) % (after * batch) == 0
    ]
    if not axes and batch > 1:
        raise ValueError(f"its shape {wanted[:9]} does not keep the batch on one axis")
    axis = min(axes, key=lambda n: sizes[n] != batch, default=0)
    sizes[axis] //= batch
    return x.reshaped(tuple(sizes), axis)


def _flatten(node: Node) -> Flow:
    x, axis = node.rows(), node.attribute("axis", 1)
    axis = axis if axis == x.rank else from_front(axis, x.rank)
    return x.reshaped((prod(x.shape[:axis]), prod(x.shape[axis:])), int(x.batch.axis >= axis))


def _squeeze(node: Node) -> Flow:
    x, axes = node.rows(), node.integers(1, "axes")
    if axes is None:
        axes = [n for n, size in enumerate(_shape(node)) if size == 1]
    return x.without({node.axis(axis, x) for axis in axes})


def _unsqueeze(node: Node) -> Flow:
    x, axes = node.rows(), node.integers(1, "axes") or []
    if len(axes) > LONGEST_SHAPE:
        raise ValueError(f"its output has over {LONGEST_SHAPE} axes")
    sizes, batch_axis = list(x.shape), x.batch.axis
    for axis in sorted(from_front(axis, x.rank + len(axes)) for axis in axes):
        sizes.insert(axis, 1)
        batch_axis += axis <= batch_axis
    return x.reshaped(tuple(sizes), batch_axis)


def _transpose(node: Node) -> Flow:
    x = node.rows()
    order = tuple(node.attribute("perm", range(x.rank)[::-1]))
    if sorted(order) != list(range(x.rank)):
        raise ValueError(f"perm={list(order)} is no order of {x.rank} axes")
    return x.transposed(order)


def _cast(node: Node) -> Flow:
    node.ignore("saturate", "round_mode")  # both are for 8-bit floats
    code = node.attribute("to")
    if code in (TensorProto.INT32, TensorProto.INT64):
        return replace(node.rows(), is_index=True)
    if code == TensorProto.BOOL:
        return node.rows().then(ImportedLayer(Pointwise(1 - equal(Z, 0))))
    if code != {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}[node.context.dtype]:
        raise ValueError(f"to={type_name(code)} is not supported in a {node.context.dtype} network")
    return node.rows()


def _cast_like(node: Node) -> Value:
    node.ignore("saturate", "round_mode")
    value, model = node.inputs
    if not isinstance(model, Flow) and node.array(1).dtype != node.context.dtype:
        raise ValueError(f"a cast to {node.array(1).dtype} is not supported")
    return value if isinstance(value, Flow) else node.floats(0)


def _dropout(node: Node) -> Flow:
    """Dropout does nothing in prediction, but is kept for further training."""
    node.ignore("seed")
    if node.given(2) and node.array(2).any():
        raise ValueError("training_mode is not supported; export the network in evaluation mode")
    rate = shortest(node.floats(1).flat[0]) if node.given(1) else node.attribute("ratio", 0.5)
    return node.rows().then(ImportedLayer(Dropout(rate)))


def _pad(node: Node) -> Flow:
    x, pads = node.rows(), node.integers(1, "pads") or []
    node.attribute("mode", "constant", among=["constant"])
    node.attribute("value", 0, among=[0])
    if node.given(2) and node.array(2).any():
        raise ValueError("a constant_value other than 0 is not supported")
    axes = node.integers(3) or range(x.rank)
    if len(pads) != 2 * len(axes) or min(pads) < 0:
        raise ValueError(f"pads={pads[:16]} is not supported")
    margins = [(0, 0)] * x.rank
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if before or after:
            margins[node.axis(axis, x)] = before, after
    if not any(pads):
        return x
    lineup = Lineup.of([x], [axis for axis, margin in enumerate(margins) if any(margin)])
    step = ImportedLayer(ZeroPad(tuple(margins[axis] for axis in lineup.axes)))
    return lineup.then(step, x, tuple(n + sum(m) for n, m in zip(x.shape, margins, strict=True)))


def _expand(node: Node) -> Flow:
    x, wanted = node.flow(), node.array(1).ravel().tolist()
    rows, *sizes = [1] * (x.rank - len(wanted)) + wanted
    if len(wanted) > x.rank or rows not in (1, node.context.batch or Batch()):
        raise ValueError(f"its shape {wanted[:9]} does not keep the batch on the first axis")
    pairs = zip(sizes, x.shape[1:], strict=True)
    return _repeated(node, [1, *(1 if size == length else size for size, length in pairs)])


def _repeated(node: Node, repeats: list[int]) -> Flow:
    """Keras upsamples by repeating along a new axis of size 1."""
    x = node.flow()
    if len(repeats) != x.rank:
        raise ValueError(f"it has {len(repeats)} repeats for {x.rank} axes")
    for axis, times in enumerate(repeats):
        if times == 1:
            continue
        before, after = x.shape[1 : node.axis(axis, x)], x.shape[axis + 1 :]
        if x.shape[axis] != 1 or not axis:
            raise ValueError("repeats along the batch or an axis longer than 1 are not supported")
        if (len(before), len(after)) in ((1, 2), (2, 1)):
            image, size = before + after, (times, 1) if len(before) == 1 else (1, times)
        else:
            image, size = (prod(before), 1, prod(after)), (times, 1)
        link = x.arranged(tuple(range(x.rank)), image).then(ImportedLayer(Upsample2D(size)))
        x = Flow(link, View.plain((1, *before, times, *after)))
    return x


def _resize(node: Node) -> Flow:
    x = node.flow()
    modes = ["nearest", "linear"] if node.opset >= 11 else ["nearest"]
    linear, way = node.attribute("mode", "nearest", among=modes) == "linear", ""
    node.attribute("keep_aspect_ratio_policy", "stretch", among=["stretch"])
    # These are for shrinking, cubic curves and cropping.
    node.ignore("antialias", "cubic_coeff_a", "exclude_outside", "extrapolation_value")
    if linear:
        ways = "half_pixel", "pytorch_half_pixel", "align_corners"
        way = node.attribute("coordinate_transformation_mode", ways[0], among=ways)
        node.ignore("nearest_mode")
    elif node.opset >= 11:
        way = node.attribute("coordinate_transformation_mode", "half_pixel", among=_REPEATING)
        node.attribute("nearest_mode", "round_prefer_floor", among=_REPEATING[way])
    scales = _scales(node, x)
    # Keras resizes channels-last.
    orders = [axis_last(axis, x.rank) for axis in (1, x.rank - 1) if x.rank in (3, 4)]
    order = next((order for order in orders if scales[0] == scales[order[-1]] == 1), None)
    if order is None or not all(scale >= 1 and scale % 1 == 0 for scale in scales):
        raise ValueError(f"scales={scales} is not supported, only whole ones over an image")
    image = (1, *(x.shape[axis] for axis in order[1:]))[-3:]
    size = (1, *(int(scales[axis]) for axis in order[1:-1]))[-2:]
    layer = Interpolate(size, way == "align_corners") if linear else Upsample2D(short(size))
    link = x.arranged(order, image).then(ImportedLayer(layer))
    return x.like(link, order, tuple(n * int(s) for n, s in zip(x.shape, scales, strict=True)))


def _scales(node: Node, x: Flow) -> list[float]:
    axes, scales = node.attribute("axes", range(x.rank)), [1.0] * x.rank
    if "scales" in node.unread:
        given = node.attribute("scales")
    elif node.given(3):
        lengths = [node.context.batch or 1, *x.shape[1:]]
        sizes = zip(axes, node.array(3).tolist(), strict=True)
        given = [
            1.0 if (axis, size) == (0, Batch()) else size / lengths[axis] for axis, size in sizes
        ]
    else:
        given = node.floats(2 if node.opset >= 11 else 1, len(axes)).tolist()
    for axis, scale in zip(axes, given, strict=True):
        scales[axis] = scale
    return scales


OPERATORS: dict[str, Operator] = {
    "Cast": _cast,
    "CastLike": _cast_like,
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": _flatten,
    "Identity": Node.rows,
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "Shape": _shape,
    "Squeeze": _squeeze,
    "Tile": lambda node: _repeated(node, node.integers(1) or []),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
    "Upsample": _resize,
}
