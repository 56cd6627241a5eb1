"""A growing ONNX graph, which moves the channel axis only where an operator needs it moved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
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
    def __init__(self, input_name: str = "input") -> None:
        self.input = input_name  # any tensor that has the batch on its first axis
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.opset = OPSET
        self._numbers = count(1)
        self._named: dict[str, list[TensorProto]] = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.several(operator, inputs, 1, **attributes)[0]

    def several(
        self, operator: str, inputs: Sequence[str], outputs: int, **attributes: Any
    ) -> list[str]:
        """A node with several outputs."""
        name = self.new_name(operator)
        names = [name, *(f"{name}_{n}" for n in range(2, outputs + 1))]
        self.nodes.append(helper.make_node(operator, inputs, names, name, **attributes))
        return names

    def new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def need(self, opset: int) -> None:
        self.opset = max(self.opset, opset)

    def floats(self, values: ArrayLike, name: str = "") -> str:
        with np.errstate(over="ignore"):
            rounded = np.asarray(values, np.float32, order="C")
        if name and not np.isfinite(rounded).all():
            raise ValueError(f"the values of {name} are not all finite in float32")
        return self.constant(rounded, name)

    def integers(self, values: ArrayLike) -> str:
        return self.constant(np.asarray(values, np.int64))

    def constant(self, values: ArrayLike, name: str = "") -> str:
        """Shared weights are stored once, unless their uses lay them out differently."""
        tensor, earlier = numpy_helper.from_array(np.asarray(values)), self._named.get(name, [])
        for other in earlier:
            if (other.dims, other.raw_data) == (tensor.dims, tensor.raw_data):
                return other.name
        tensor.name = name if name and not earlier else self.new_name(name or "constant")
        if name:
            self._named[name] = [*earlier, tensor]
        self.initializers.append(tensor)
        return tensor.name

    def for_each_sample(self, name: str, shape: Sequence[int]) -> str:
        """A tensor repeated along its axes of size 1, to fill the batch and ``shape``."""
        batch = self.node("Gather", self.node("Shape", self.input), self.integers([0]))
        return self.node("Expand", name, self.node("Concat", batch, self.integers(shape), axis=0))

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
    return not shape or shape[-1] == 1 or prod(shape[:-1]) == 1
