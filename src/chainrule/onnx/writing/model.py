"""The whole file: the graph, its input and output, and its metadata."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from onnx import ModelProto, TensorProto, checker, helper

from ...equations import Equation, Shape, Tensor, evaluate
from ...io.disk import FilePath, atomic_write
from ...nn.architecture import Architecture
from ...nn.graph import Graph
from ...nn.layer import Placed, describe
from ...nn.layers import Conv1D, Residual
from ...nn.losses import LOSSES
from ...runtime.weights import Weights
from ..carried import to_carry
from ..metadata import CHANNELS_LAST, CLASSES, LAYOUT, LOSS, classes_text
from .builder import Builder, Value
from .built_in import has_operators, write_layer, write_sum
from .equations import EquationWriter

INPUT, OUTPUT, BATCH = "input", "output", "batch"


def export(
    weights: Weights,
    path: FilePath,
    classes: Iterable[object] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> str:
    """Write the network as it predicts, in float32, and return a line on what the file takes."""
    net, properties = weights.architecture, {LAYOUT: CHANNELS_LAST}
    if name := next((name for name, loss in LOSSES.items() if loss == net.loss), None):
        properties[LOSS] = name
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
    graph = _graph(weights)
    given, made = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, *shape])
        for name, shape in ((INPUT, net.input_shape), (OUTPUT, net.output_shape))
    )
    opsets = [helper.make_opsetid("", graph.opset)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", [given], [made], graph.initializers),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),  # older runtimes refuse a newer one
        producer_name="chainrule",
        doc_string=f"It takes {_tensor_text(INPUT, net.input_shape)}{_axes_text(net)}, "
        f"and gives {_tensor_text(OUTPUT, net.output_shape)}.",
    )


def _graph(weights: Weights) -> Builder:
    forward, graph = weights.architecture.forward, Builder()
    values = {forward.input: Value.of(INPUT, forward.input.shape)}
    steps = _steps(forward)
    plain = [step for step in steps if isinstance(step, Equation)]
    read = {tensor.name for equation in plain for tensor in equation.inputs}
    known = evaluate([], {name: a for name, a in weights.arrays.items() if name in read})
    for step in steps:
        if isinstance(step, Equation):
            try:
                if step.target.batched:
                    values[step.target] = EquationWriter(graph, values, known).write(step)
                elif any(term.batched for term in step.terms):
                    raise ValueError("its prediction for one sample depends on the others")
                else:
                    known = evaluate([step], known)
            except ValueError as error:
                owner = next(p.layer for p in forward.placed if step in p.equations)
                raise ValueError(f"{describe(owner)}: {error}") from None
        elif isinstance(step.layer, Residual):
            branches = _inputs(step)
            values[step.output] = write_sum(graph, values[branches[0]], values[branches[-1]])
        else:
            values[step.output] = write_layer(graph, step, weights, values[step.input])
    if graph.last(values[forward.output]) == INPUT:
        graph.node("Identity", INPUT)
    graph.nodes[-1].output[0] = OUTPUT
    return graph


def _steps(forward: Graph) -> list[Placed | Equation]:
    """What the output needs, in order: built-in layers whole, and others equation by equation."""
    whole = {p.output: p for p in forward.placed if has_operators(p)}
    needed, steps = {forward.output}, []
    for equation in reversed(forward.equations):
        if equation.target in needed:
            steps.append(step := whole.get(equation.target, equation))
            needed.update(step.inputs if isinstance(step, Equation) else _inputs(step))
    return steps[::-1]


def _inputs(placed: Placed) -> tuple[Tensor, ...]:
    return placed.equations[-1].inputs if isinstance(placed.layer, Residual) else (placed.input,)


def _tensor_text(name: str, shape: Shape) -> str:
    return f'"{name}", float32 of shape ({", ".join([BATCH, *map(str, shape)])})'


def _axes_text(net: Architecture) -> str:
    signal = any(isinstance(p.layer, Conv1D) for p in net.forward.placed)
    axes = {3: "height, width, channels", 2: "length, channels" * signal}.get(len(net.input_shape))
    return f" = ({BATCH}, {axes})" if axes else ""
