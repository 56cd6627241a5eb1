"""The whole file: the encoding, the network, and the way back to labels or units."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, ValueInfoProto, compose, helper, version_converter

from ...data.encoding.array_inputs import ArrayInputs
from ...data.encoding.columns import Category, Column, Date
from ...data.encoding.masks import Masks
from ...data.encoding.table_inputs import Inputs, TableInputs
from ...data.encoding.tags import Tags
from ...data.encoding.targets import Classes, Quantities, TargetEncoding
from ...data.tables.units import CLOCKS
from ...data.wording import listed
from ...io.disk import FilePath, atomic_write
from ...onnx.metadata import CLASSES, RAW, classes_text
from ...onnx.writing.model import BATCH, INPUT, to_proto
from ...runtime.weights import Weights
from . import dates
from .cells import encoded, standardised
from .graph import DOUBLE, FLOAT, PREFIX, WHOLE, Nodes, Wire

PREDICTION, PROBABILITIES = "prediction", "probabilities"
_LABEL_TYPES = {
    "text": TensorProto.STRING,
    "whole": WHOLE,
    "real": DOUBLE,
    "truth": TensorProto.BOOL,
}


def export_raw(weights: Weights, inputs: Inputs, target: TargetEncoding, path: FilePath) -> str:
    """Write the file, and return a few lines on what it takes and gives."""
    if isinstance(target, Masks):
        raise ValueError("a model of masks has no raw form; its plain export takes a tile")
    network, op = to_proto(weights), Nodes()
    if any(isinstance(column, Date) for column in getattr(inputs, "columns", ())):
        network = version_converter.convert_version(network, dates.OPSET)
    inner = compose.add_prefix_graph(network.graph, f"{PREFIX}network/")

    samples, takes = _samples(op, inputs)
    op.name(samples, inner.input[0].name)
    op.nodes += inner.node
    output = op("Flatten", Wire(op, inner.output[0].name))
    if isinstance(target, Classes):
        gives = _labels(output, target, weights.architecture.output_shape == (1,))
    else:
        gives = _tags(output, target) if isinstance(target, Tags) else _quantities(output, target)
    for name in (given.name for given in takes):
        if name in (made.name for made in gives) or name.startswith(PREFIX):
            raise ValueError(f"the file needs the name {name!r} itself; rename that column")

    opsets = [*network.opset_import]
    opsets += [helper.make_opsetid("ai.onnx.ml", 2)] * any(node.domain for node in op.nodes)
    told = f"It takes {_described(takes)}.\nIt gives {_described(gives)}."
    model = helper.make_model(
        helper.make_graph(op.nodes, "model", takes, gives, [*op.initializers, *inner.initializer]),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="chainrule",
        doc_string=told,
    )
    metadata = {RAW: "true"}
    if not isinstance(target, Quantities):
        labels = target.values() if isinstance(target, Classes) else target.labels
        metadata[CLASSES] = classes_text(labels, (target.size,))
    helper.set_model_props(model, metadata)
    atomic_write(path, model.SerializeToString())
    return told


def _port(name: str, kind: int, shape: tuple[int, ...], meaning: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, [BATCH, *shape], meaning)


def _described(ports: list[ValueInfoProto]) -> str:
    return listed((f"{port.name} ({port.doc_string})" for port in ports), 40)


def _samples(op: Nodes, inputs: TableInputs | ArrayInputs) -> tuple[Wire, list[ValueInfoProto]]:
    if isinstance(inputs, TableInputs):
        return encoded(op, inputs), list(map(_column, inputs.columns))
    given, meaning = Wire(op, INPUT), f"float32, {'×'.join((BATCH, *map(str, inputs.shape)))}"
    if inputs.centre:
        given = standardised(given.to(DOUBLE), inputs.centre, inputs.scale).to(FLOAT)
    elif inputs.is_image and not inputs.deep:
        meaning += f", white being {inputs.white:g}"
    return given, [_port(INPUT, FLOAT, inputs.shape, meaning)]


def _column(column: Column) -> ValueInfoProto:
    if isinstance(column, Category | Date):
        meaning = "text" if isinstance(column, Category) else "text like 2024-01-31 13:45:00"
        return _port(column.name, TensorProto.STRING, (1,), meaning)
    unit = "seconds" if column.spelling.unit in CLOCKS else column.spelling.unit
    return _port(column.name, FLOAT, (1,), "float32" + f" in {unit}" * bool(unit))


def _labels(output: Wire, target: Classes, is_binary: bool) -> list[ValueInfoProto]:
    op = output.nodes
    chances = (
        op("Concat", op("Sub", np.float32(1), output), output, axis=1) if is_binary else output
    )
    if target.threshold is None:
        chosen = op("ArgMax", chances, axis=1, keepdims=0)
    else:
        enough = op("GreaterOrEqual", chances[target.rare], np.float32(target.threshold))
        chosen = enough.where(target.rare, 1 - target.rare)
    op.name(op("Gather", target.values(), chosen), PREDICTION)
    op.name(chances, PROBABILITIES)
    return [
        _port(PREDICTION, _LABEL_TYPES[target.type], (), "the label"),
        _port(PROBABILITIES, FLOAT, (target.size,), f"of {listed(target.labels)}"),
    ]


def _tags(output: Wire, target: Tags) -> list[ValueInfoProto]:
    op, shape = output.nodes, (target.size,)
    op.name(op("GreaterOrEqual", output, np.float32(0.5)), PREDICTION)
    op.name(output, PROBABILITIES)
    return [
        _port(PREDICTION, TensorProto.BOOL, shape, "whether it has each tag"),
        _port(PROBABILITIES, FLOAT, shape, f"of {listed(target.labels)}"),
    ]


def _quantities(output: Wire, target: Quantities) -> list[ValueInfoProto]:
    op, values = output.nodes, output.to(DOUBLE)
    if target.standardised:
        values = values * np.array(target.scale, float) + np.array(target.centre, float)
    values = op("Max", values, target.floored(np.full(target.size, -np.inf))).to(FLOAT)
    op.name(values[0] if target.size == 1 else values, PREDICTION)
    shape = (target.size,) * (target.size > 1)
    return [
        _port(PREDICTION, FLOAT, shape, f"{listed(target.columns) or 'the target'}, as in training")
    ]
