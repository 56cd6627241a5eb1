"""A growing ONNX graph, which moves the channel axis only where an operator needs it moved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ...equations import Shape

OPSET = 13  # from 2020. The operators used here mean the same up to 17, which LayerNorm needs.


@dataclass(frozen=True)
class Value:
    """One of the network's tensors in the graph. Shapes are a sample's, channels last."""

    name: str
    shape: Shape
    held: Shape  # its shape in the graph: a reshape waits until it is needed
    channels_first: bool = False  # in the graph, the last axis of ``held`` comes first

    @staticmethod
    def of(name: str, shape: Shape, channels_first: bool = False) -> Value:
        return Value(name, shape, shape, channels_first)


class Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.opset = OPSET

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes) + 1}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def floats(self, values: ArrayLike, name: str = "") -> str:
        with np.errstate(over="ignore"):
            rounded = np.asarray(values, np.float32, order="C")
        if name and not np.isfinite(rounded).all():
            raise ValueError(f"the values of {name} are not all finite in float32")
        return self.constant(rounded, name)

    def integers(self, values: ArrayLike) -> str:
        return self.constant(np.asarray(values, np.int64))

    def constant(self, values: ArrayLike, name: str = "") -> str:
        name = name or f"constant_{len(self.initializers) + 1}"
        self.initializers.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def reshape(self, name: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", name, self.integers([0, *shape]))  # 0 keeps the batch

    def last(self, value: Value, shape: Shape | None = None) -> str:
        """The value as the network has it, or in another ``shape`` of the same size."""
        name, held, shape = value.name, value.held, value.shape if shape is None else shape
        if value.channels_first and not _same_either_way(held):
            name = self.node("Transpose", name, perm=[0, *range(2, len(held) + 1), 1])
        elif value.channels_first:
            held = _first(held)
        return name if held == shape else self.reshape(name, shape)

    def first(self, value: Value, shape: Shape | None = None) -> str:
        """The value with its last axis right after the batch, as convolution takes it."""
        shape = shape or value.shape
        if value.channels_first and value.held == shape:
            return value.name
        if _same_either_way(shape):
            return self.last(value, _first(shape))
        order = [0, len(shape), *range(1, len(shape))]
        return self.node("Transpose", self.last(value, shape), perm=order)


def _first(shape: Shape) -> Shape:
    return (shape[-1], *shape[:-1])


def _same_either_way(shape: Shape) -> bool:
    return shape[-1] == 1 or prod(shape[:-1]) == 1
