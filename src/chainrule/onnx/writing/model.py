"""The whole file: the graph, its inputs and outputs, and its metadata."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from onnx import ModelProto, TensorProto, checker, helper

from ...equations import Equation, Shape, evaluate
from ...equations.equation import in_blocks
from ...io.disk import FilePath, atomic_write
from ...nn.graphs.architecture import Architecture
from ...nn.graphs.graph import Graph
from ...nn.graphs.wiring import suffixes
from ...nn.layer import Placed, describe
from ...nn.layers import Conv1D
from ...nn.losses import LOSSES
from ...runtime.weights import Weights
from ..carried import to_carry
from ..metadata import CHANNELS_LAST, CLASSES, LAYOUT, LOSS, classes_text
from .builder import Builder, Value
from .built_in import has_operators, operands, write_layer
from .equations import EquationWriter
from .recurrence import RecurrenceWriter

INPUT, OUTPUT, BATCH = "input", "output", "batch"


def export(
    weights: Weights,
    path: FilePath,
    classes: Iterable[object] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> str:
    """Write the network as it predicts, in float32, and return a line on what the file takes."""
    net, properties = weights.architecture, {LAYOUT: CHANNELS_LAST}
    losses = [next((n for n, known in LOSSES.items() if known == loss), "") for loss in net.losses]
    if any(losses):
        properties[LOSS] = ",".join(losses)
    if classes is not None:
        properties[CLASSES] = classes_text(classes, net.output_shape)
    try:
        model = to_proto(weights)
    except ValueError as error:
        raise ValueError(f"cannot export {os.fspath(path)}: {error}") from None
    helper.set_model_props(model, properties | to_carry(weights) | dict(metadata or {}))
    atomic_write(path, model.SerializeToString())
    return model.doc_string


def to_proto(weights: Weights) -> ModelProto:
    net = weights.architecture
    if 4 * weights.flat.size > checker.MAXIMUM_PROTOBUF - (1 << 24):
        raise ValueError("its weights do not fit in the 2 GB of an ONNX file")
    inputs, outputs = _named(INPUT, net.input_shapes), _named(OUTPUT, net.output_shapes)
    graph = _graph(weights, list(inputs), list(outputs))
    given, made = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, [BATCH, *ends[n]]) for n in ends]
        for ends in (inputs, outputs)
    )
    takes = ", ".join(
        _tensor_text(n, shape) + _axes_text(net, shape) for n, shape in inputs.items()
    )
    gives = ", ".join(_tensor_text(name, shape) for name, shape in outputs.items())
    opsets = [helper.make_opsetid("", graph.opset)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", given, made, graph.initializers),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),  # older runtimes refuse a newer one
        producer_name="chainrule",
        doc_string=f"It takes {takes}, and gives {gives}.",
    )


def _named(stem: str, shapes: Sequence[Shape]) -> dict[str, Shape]:
    """``input``, or ``input_1``, ``input_2`` and so on."""
    return {stem + end: shape for end, shape in zip(suffixes(len(shapes)), shapes, strict=True)}


def _graph(weights: Weights, inputs: list[str], outputs: list[str]) -> Builder:
    forward, graph = weights.architecture.forward, Builder(inputs[0])
    values = {x: Value.of(name, x.shape) for x, name in zip(forward.inputs, inputs, strict=True)}
    steps = _steps(forward)
    plain = [equation for step in steps if isinstance(step, list) for equation in step]
    read = {tensor.name for equation in plain for tensor in equation.inputs}
    known = evaluate([], {name: a for name, a in weights.arrays.items() if name in read})
    for step in steps:
        if isinstance(step, Placed):
            given = [values[tensor] for tensor in operands(step, forward.masks)]
            values[step.output] = write_layer(graph, step, weights, given)
            continue
        first, writer = step[0], EquationWriter(graph, values, known)
        try:
            if first.recurrence:
                values |= RecurrenceWriter(writer, first.recurrence, step).write()
            elif first.target.batched:
                values[first.target] = writer.write(first)
            elif any(term.batched for term in first.terms):
                raise ValueError("its prediction for one sample depends on the others")
            else:
                known = evaluate(step, known)
        except ValueError as error:
            owner = next(p.layer for p in forward.placed if first in p.equations)
            raise ValueError(f"{describe(owner)}: {error}") from None
    for y, name in zip(forward.outputs, outputs, strict=True):
        made = graph.last(values[y])
        if outputs[1:] or not graph.nodes or graph.nodes[-1].output != [made]:
            graph.node("Identity", made)
        graph.nodes[-1].output[0] = name
    return graph


def _steps(forward: Graph) -> list[Placed | list[Equation]]:
    """What the outputs need, in order: built-in layers whole, and others equation by equation."""
    whole = {p.output: p for p in forward.placed if has_operators(p, forward.masks)}
    needed = set(forward.outputs)
    steps: list[Placed | list[Equation]] = []
    for block in reversed(in_blocks(forward.equations)):
        wanted = [equation.target for equation in block if equation.target in needed]
        placed = whole.get(wanted[0]) if len(wanted) == 1 else None
        if placed and all(equation in placed.equations for equation in block):
            steps.append(placed)
            needed.update(operands(placed, forward.masks))
        elif wanted:
            steps.append(block)
            needed.update(tensor for equation in block for tensor in equation.inputs)
    return steps[::-1]


def _tensor_text(name: str, shape: Shape) -> str:
    return f'"{name}", float32 of shape ({", ".join([BATCH, *map(str, shape)])})'


def _axes_text(net: Architecture, shape: Shape) -> str:
    signal = any(isinstance(p.layer, Conv1D) for p in net.forward.placed)
    axes = {3: "height, width, channels", 2: "length, channels" * signal}.get(len(shape))
    return f" = ({BATCH}, {axes})" if axes else ""
