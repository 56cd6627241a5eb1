"""Operators on constants and shapes, which exporters leave in the graph. NumPy works them out."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from onnx import helper

from ....arrays import Array
from ..file import TYPES, type_name
from ..node import USES_BATCH, Batch, Node, Operator

LONGEST_SHAPE = 64


def evaluate(node: Node) -> Array:
    with np.errstate(all="ignore"):
        result = np.asarray(OPERATORS[node.operator](node))
    if result.dtype != object:
        return result
    sizes = [value for value in result.flat[:LONGEST_SHAPE] if not isinstance(value, Batch)]
    if result.size > LONGEST_SHAPE or any(abs(size) >= 2**63 for size in sizes):
        raise ValueError(USES_BATCH)
    if len(sizes) < result.size:
        return result
    return result.astype(np.float32 if any(isinstance(n, float) for n in sizes) else np.int64)


def _constant(node: Node) -> Array:
    for name, dtype in (("float", np.float32), ("int", np.int64)):
        for attribute in {f"value_{name}", f"value_{name}s"} & node.unread.keys():
            return np.array(node.attribute(attribute), dtype)
    return np.asarray(node.attribute("value", ()))


def _cast(node: Node) -> Array:
    node.ignore("saturate", "round_mode")  # both are for 8-bit floats
    array, code = node.array(0), node.attribute("to")
    if code not in TYPES:
        raise ValueError(f"to={type_name(code)} is not supported")
    dtype = helper.tensor_dtype_to_np_dtype(code)
    if array.dtype != object:
        return array.astype(dtype)
    cast = [n if isinstance(n, Batch) else np.array(n).astype(dtype).item() for n in array.flat]
    return np.array(cast, object).reshape(array.shape)


def _filled(node: Node, value: Array, shape: tuple[int, ...]) -> Array:
    node.context.tensors.spend(prod(shape := np.broadcast_shapes(value.shape, shape)))
    return np.broadcast_to(value, shape)


def _constant_of_shape(node: Node) -> Array:
    value = node.attribute("value", np.zeros(1, np.float32))
    return _filled(node, value.reshape(()), tuple(node.integers(0) or ()))


def _gather(node: Node) -> Array:
    data, places, axis = node.array(0), node.array(1), node.attribute("axis", 0)
    node.context.tensors.spend(data.size // max(1, data.shape[axis]) * places.size)
    return np.asarray(np.take(data, places, axis))


def slices(node: Node, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """What a Slice node takes of each axis."""
    starts, ends = node.integers(1, "starts") or [], node.integers(2, "ends") or []
    axes, steps = node.integers(3, "axes"), node.integers(4) or [1] * len(starts)
    parts = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps, strict=True):
        parts[axis] = slice(max(start, -shape[axis]), end, step)
    return tuple(parts)


def _reshape(node: Node) -> Array:
    data, copies = node.array(0), not node.attribute("allowzero", 0)
    sizes = enumerate(node.integers(1) or ())
    return data.reshape([data.shape[n] if size == 0 and copies else size for n, size in sizes])


def _concat(node: Node) -> Array:
    return np.concatenate([node.array(n) for n in range(len(node.inputs))], node.attribute("axis"))


def _reduce_prod(node: Node) -> Array:
    data, axes = node.array(0), tuple(node.integers(1, "axes") or ()) or None
    node.attribute("noop_with_empty_axes", 0, among=[0])
    return np.asarray(data.prod(axes, data.dtype, keepdims=bool(node.attribute("keepdims", 1))))


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    return np.asarray((a - np.fmod(a, b)) // b)  # whole numbers are rounded towards zero


def _equal(a: Array, b: Array) -> Array:
    """Compare shapes. PyTorch's exporter tests them for -1, which a batch size never is."""
    if object in (a.dtype, b.dtype) and not (np.all(a == -1) or np.all(b == -1)):
        raise ValueError(USES_BATCH)
    return np.asarray(a == b)


def _shape(node: Node) -> Array:
    sizes = node.array(0).shape[node.attribute("start", 0) : node.attribute("end")]
    return np.array(sizes, np.int64)


def _each(function: Callable[..., Any]) -> Operator:
    def operator(node: Node) -> Array:
        arrays = [node.array(place) for place in range(len(node.inputs))]
        node.context.tensors.spend(prod(np.broadcast_shapes(*(a.shape for a in arrays))))
        try:
            return np.asarray(function(*arrays))
        except (TypeError, AttributeError):  # NumPy's two ways of saying that Batch lacks it
            raise ValueError(USES_BATCH) from None

    return operator


def _axes(node: Node) -> Any:
    axes = node.integers(1, "axes")
    return None if axes is None else tuple(axes)


OPERATORS: dict[str, Operator] = {
    "Add": _each(np.add),
    "Cast": _cast,
    "CastLike": lambda node: node.array(0).astype(node.array(1).dtype),
    "Ceil": _each(np.ceil),
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Div": _each(_divide),
    "Equal": _each(_equal),
    "Expand": lambda node: _filled(node, node.array(0), tuple(node.integers(1) or ())),
    "Floor": _each(np.floor),
    "Gather": _gather,
    "Identity": lambda node: node.array(0),
    "Mod": lambda node: _each(np.fmod if node.attribute("fmod", 0) else np.mod)(node),
    "Mul": _each(np.multiply),
    "Neg": _each(np.negative),
    "Reciprocal": _each(np.reciprocal),
    "ReduceProd": _reduce_prod,
    "Reshape": _reshape,
    "Shape": _shape,
    "Slice": lambda node: node.array(0)[slices(node, node.array(0).shape)],
    "Sqrt": _each(np.sqrt),
    "Squeeze": lambda node: node.array(0).squeeze(_axes(node)),
    "Sub": _each(np.subtract),
    "Transpose": lambda node: node.array(0).transpose(node.attribute("perm")),
    "Unsqueeze": lambda node: np.expand_dims(node.array(0), _axes(node)),
    "Where": _each(np.where),
}
