"""The file's inputs and outputs. At both ends the batch comes first, and channels last."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto

from ...equations import Shape
from ...equations.limits import MAX_OUTPUTS
from ...nn.checks import whole
from ..layers import inverse
from .file import TYPES, type_name
from .flow import Flow, Link
from .operators import pointwise, recurrent, windows
from .view import View, axis_last

_PRECISIONS: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
_KEEP_AXES = {"Cast", "CastLike", "Dropout", "Identity", "Pad", "Resize", "Slice", "Upsample"}
_KEEP_AXES |= pointwise.OPERATORS.keys()
_CHANNELS_FIRST = {"BatchNormalization", *(n for n in windows.OPERATORS if "Reduce" not in n)}
_ON_EACH_STEP = {"Concat", "Gather", "LayerNormalization", "MatMul", *_KEEP_AXES}
_MOVE_WHOLE_NUMBERS = {
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
}
MOST_COLOURS, MAX_INPUTS = 4, 64


@dataclass(frozen=True)
class Input:
    name: str
    code: int  # of its type
    batch: int | None
    sizes: tuple[int | None, ...]  # of a sample; None where the file leaves one free
    steps_first: bool  # the file has the batch on axis 1

    @staticmethod
    def of(value: ValueInfoProto, nodes: Sequence[NodeProto]) -> Input:
        given = value.type.tensor_type
        sizes = [size.dim_value if size.dim_value > 0 else None for size in given.shape.dim]
        if given.elem_type not in TYPES:
            raise ValueError(f"its input has the unsupported type {type_name(given.elem_type)}")
        if len(sizes) < 2:
            raise ValueError("its input needs a batch axis and at least one other")
        first = _first_of(value.name, nodes, _ON_EACH_STEP)
        batch = sizes.pop(steps_first := first in recurrent.OPERATORS)
        return Input(value.name, given.elem_type, batch, tuple(sizes), steps_first)

    def check_type(self, nodes: Sequence[NodeProto], dtype: str) -> None:
        """Refuse arithmetic on an input that has not yet been cast to the network's type."""
        uncast = set() if _PRECISIONS.get(self.code) == dtype else {self.name}
        for node in nodes:
            values = node.input[:1] if node.op_type == "Gather" else node.input
            if node.op_type in ("Cast", "Equal", "Shape") or not uncast.intersection(values):
                continue
            if node.op_type not in {"Gather", *_MOVE_WHOLE_NUMBERS}:
                raise ValueError(f"{node.op_type} on {type_name(self.code)} is not supported")
            uncast.update(node.output)

    def has_channels_first(self, nodes: Sequence[NodeProto]) -> bool:
        """Guess the layout from the first operator that has one, or else from the sizes."""
        operator = _first_of(self.name, nodes, _KEEP_AXES | {"Concat"})
        if operator in _CHANNELS_FIRST or operator == "Transpose":
            return operator != "Transpose"
        first, last = self.sizes[0] or MOST_COLOURS + 1, self.sizes[-1] or MOST_COLOURS + 1
        return len(self.sizes) == 3 and first <= MOST_COLOURS and first < last

    def flow(self, channels_first: bool, shape: int | Sequence[int] | None) -> Flow:
        """The input as a ``Flow``. ``shape`` is the user's ``input_shape``, channels last."""
        rank = len(self.sizes) + 1
        order = axis_last(1 if channels_first else rank - 1, rank)
        stated = [self.sizes[axis - 1] for axis in order[1:]]
        text = f"({', '.join(str(size or 'any') for size in stated)})"
        if shape is None and None in stated:
            raise ValueError(f"it takes samples of shape {text}; give their sizes as input_shape")
        given = stated if shape is None else shape if isinstance(shape, Sequence) else [shape]
        sizes: Shape = tuple(whole("a size in input_shape", size) for size in given)
        pairs = zip(stated, sizes, strict=False)
        if len(sizes) != len(stated) or any(size not in (None, ours) for size, ours in pairs):
            raise ValueError(f"it takes samples of shape {text}, not input_shape={sizes}")
        x = Flow(Link(sizes), View.plain((1, *sizes))).transposed(inverse(order))
        return x.transposed((1, 0, *range(2, rank))) if self.steps_first else x


def inputs_of(graph: GraphProto) -> list[Input]:
    stored = {tensor.name for tensor in graph.initializer}
    values = [value for value in graph.input if value.name not in stored]
    for what, ends, most in (
        ("inputs", values, MAX_INPUTS),
        ("outputs", graph.output, MAX_OUTPUTS),
    ):
        if not 1 <= len(ends) <= most:
            raise ValueError(f"it has {len(ends)} {what}, and 1 to {most} are supported")
    inputs = [Input.of(value, graph.node) for value in values]
    if len({given.batch for given in inputs}) > 1:
        raise ValueError("its inputs do not all have the same batch size")
    return inputs


def precision(graph: GraphProto, inputs: Sequence[Input]) -> str:
    """The network's: that of the first output or input that has one."""
    codes = [*(v.type.tensor_type.elem_type for v in graph.output), *(v.code for v in inputs)]
    return next((_PRECISIONS[code] for code in codes if code in _PRECISIONS), "float32")


def _first_of(name: str, nodes: Sequence[NodeProto], passed: Collection[str]) -> str:
    """The first operator that a tensor comes to, other than those that are ``passed``."""
    reached = {name}
    for node in nodes:
        if node.op_type != "Shape" and reached.intersection(node.input):
            if node.op_type not in passed:
                return node.op_type
            reached.update(node.output)
    return ""


def output_link(y: Flow, like_input: int | None, batch: int | None) -> Link:
    """An output, with its channels last if it is an image.

    ``like_input`` is the rank of an input that had its channels first, or 0 if it had not.
    With None, the output is known to be channels-last.
    """
    if batch == 1 and y.shape[y.batch.axis] != 1:  # the file has squeezed the batch away
        y = y.with_rank(y.rank + (y.shape[0] != 1))
        y = y.reshaped(y.shape, 0)
    if y.shape[y.batch.axis] != 1:
        raise ValueError("its output does not have one row for each sample")
    y = y.transposed((y.batch.axis, *(n for n in range(y.rank) if n != y.batch.axis)))
    as_it_is = y.arranged(tuple(range(y.rank)))
    if y.rank < 3 or like_input is None or as_it_is is y.link:
        return as_it_is
    turned = y.arranged(axis_last(1, y.rank))
    return turned if turned is y.link or y.rank == like_input else as_it_is
