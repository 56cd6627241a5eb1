"""The file's input and output. Images are channels-last at both ends, whatever the file has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import repr as brief

from onnx import GraphProto, NodeProto, TensorProto

from ...equations import Shape
from ...nn.checks import whole
from ..layers import inverse
from . import pointwise, windows
from .file import TYPES, type_name
from .flow import Chain, Flow
from .view import View, axis_last

_PRECISIONS: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}
_KEEP_AXES = {"Cast", "CastLike", "Dropout", "Identity", "Pad", "Resize", "Slice", "Upsample"}
_KEEP_AXES |= pointwise.OPERATORS.keys()
_CHANNELS_FIRST = {"BatchNormalization", *(n for n in windows.OPERATORS if "Reduce" not in n)}
MOST_COLOURS = 4


@dataclass(frozen=True)
class Input:
    name: str
    code: int  # of its type
    batch: int | None
    sizes: tuple[int | None, ...]  # of a sample; None where the file leaves one free
    dtype: str  # the network's

    @staticmethod
    def of(graph: GraphProto) -> Input:
        stored = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in stored]
        for what, ends in (("inputs", inputs), ("outputs", graph.output)):
            if len(ends) != 1:
                names = brief([end.name for end in ends])
                raise ValueError(f"it has {len(ends)} {what}, {names}, and a network has one")
        given, made = inputs[0].type.tensor_type, graph.output[0].type.tensor_type.elem_type
        sizes = tuple(size.dim_value if size.dim_value > 0 else None for size in given.shape.dim)
        if given.elem_type not in TYPES:
            raise ValueError(f"its input has the unsupported type {type_name(given.elem_type)}")
        if len(sizes) < 2:
            raise ValueError("its input needs a batch axis and at least one other")
        dtype = _PRECISIONS.get(made, _PRECISIONS.get(given.elem_type, "float32"))
        return Input(inputs[0].name, given.elem_type, sizes[0], sizes[1:], dtype)

    def check_type(self, nodes: Sequence[NodeProto]) -> None:
        """Refuse arithmetic on an input that has not yet been cast to the network's type."""
        uncast = set() if _PRECISIONS.get(self.code) == self.dtype else {self.name}
        for node in nodes:
            if node.op_type in ("Cast", "Shape") or not uncast.intersection(node.input):
                continue
            if node.op_type not in ("Flatten", "Identity", "Reshape", "Transpose"):
                raise ValueError(f"{node.op_type} on {type_name(self.code)} is not supported")
            uncast.update(node.output)

    def has_channels_first(self, nodes: Sequence[NodeProto]) -> bool:
        """Guess the layout from the first operator that has one, or else from the sizes."""
        reached = {self.name}
        for node in nodes:
            if node.op_type == "Shape" or not reached.intersection(node.input):
                continue
            if node.op_type in _CHANNELS_FIRST or node.op_type == "Transpose":
                return node.op_type != "Transpose"
            if node.op_type not in _KEEP_AXES:
                break
            reached.update(node.output)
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
        return Flow(Chain(sizes), View.plain((1, *sizes))).transposed(inverse(order))


def output_chain(y: Flow, like_input: int | None) -> Chain:
    """The layers up to the output, with its channels last if it is an image.

    ``like_input`` is the rank of an input that had its channels first, or 0 if it had not.
    With None, the output is known to be channels-last.
    """
    if y.shape[0] != 1:
        raise ValueError("its output does not have one row for each sample")
    as_it_is = y.arranged(tuple(range(y.rank)))
    if y.rank < 3 or like_input is None or as_it_is is y.chain:
        return as_it_is
    turned = y.arranged(axis_last(1, y.rank))
    return turned if turned is y.chain or y.rank == like_input else as_it_is
