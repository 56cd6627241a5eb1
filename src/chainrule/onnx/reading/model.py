"""From a file to a network with its weights."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto

from ...io import ModelFileError
from ...io.disk import FilePath
from ...nn.graphs.architecture import Architecture, Losses
from ...nn.graphs.wiring import Wiring
from ...nn.heads import ACTIVATIONS, missing_head
from ...nn.layers import Rescale
from ...nn.losses import LOSSES, Loss, as_loss
from ...runtime.parameters import Parameters
from ...runtime.weights import Weights
from ..carried import LAYERS, carried
from ..layers import LogSoftmax
from ..metadata import CHANNELS_LAST, CLASSES, LAYOUT, LOSS, Label, classes_from
from .assembly import assemble, finished, in_order
from .ends import inputs_of, output_link, precision
from .file import Tensors, parse
from .flow import ImportedLayer, Link
from .graph import DOMAINS, Interpreter, check_opset, check_size
from .node import Context
from .scikit import labels_of, unwrap


def read(
    path: FilePath,
    loss: Losses = None,
    input_shape: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
    channels_first: bool | None = None,
) -> Weights:
    """The network in an ONNX file. See ``chainrule.from_onnx``."""
    model, tensors = parse(path), Tensors(path)
    given = [loss] if isinstance(loss, str | Loss | None) else loss
    losses = [None if one is None else as_loss(one) for one in given]
    try:
        if LAYERS in (metadata := _metadata(model)):
            return carried(metadata, losses[0])
        with np.errstate(all="ignore"):  # what is not finite is refused at the end
            inputs, outputs, dtype = _interpret(model, tensors, input_shape, channels_first)
            stated = [LOSSES.get(name) for name in _metadata(model).get(LOSS, "").split(",")]
            if loss is None and len(stated) == len(outputs):
                losses = stated
            return _weights(inputs, outputs, losses, dtype)
    except (ValueError, TypeError, IndexError) as error:
        cause = "".join(c if c.isprintable() else " " for c in str(error)[:500])
        raise ModelFileError(f"cannot import {os.fspath(path)}: {cause}") from None


def read_metadata(path: FilePath) -> dict[str, str]:
    return _metadata(parse(path))


def read_classes(path: FilePath) -> list[Label] | None:
    """The labels that the file was exported with, if any."""
    model = parse(path)
    return classes_from(_metadata(model).get(CLASSES, "")) or labels_of(model)


def _metadata(model: ModelProto) -> dict[str, str]:
    entries = ((entry.key, entry.value) for entry in model.metadata_props)
    return {k: v for k, v in entries if isinstance(k, str) and isinstance(v, str)}  # or not UTF-8


def _interpret(
    model: ModelProto, tensors: Tensors, shape: Any, channels_first: bool | None
) -> tuple[list[Link], list[Link], str]:
    """The network's inputs, its outputs and its precision."""
    opset = next((entry.version for entry in model.opset_import if entry.domain in DOMAINS), 0)
    check_opset(opset)
    check_size(model.graph)
    unwrap(model)
    inputs = inputs_of(model.graph)
    dtype, batch = precision(model.graph, inputs), inputs[0].batch
    shapes = [shape] * len(inputs) if shape is None or len(inputs) == 1 else shape
    if not isinstance(shapes, Sequence) or len(shapes) != len(inputs):
        raise ValueError(f"it has {len(inputs)} inputs, so input_shape must list a shape for each")
    interpreter = Interpreter(model.graph, Context(tensors, opset, dtype, batch))
    stated = _metadata(model).get(LAYOUT) == CHANNELS_LAST and not channels_first
    flows, image_rank = {}, 0
    for given, sizes in zip(inputs, shapes, strict=True):
        given.check_type(interpreter.nodes, dtype)
        first = channels_first
        if first is None:
            first = not stated and given.has_channels_first(interpreter.nodes)
        flows[given.name] = x = given.flow(first, sizes)
        image_rank = max(image_rank, x.rank * first)
    results = interpreter.run(flows)
    outputs = [output_link(y, None if stated else image_rank, batch) for y in results]
    return [x.link for x in flows.values()], outputs, dtype


def _weights(
    inputs: list[Link], outputs: list[Link], losses: list[Loss | None], dtype: str
) -> Weights:
    losses = losses * len(outputs) if len(losses) == 1 else losses
    if len(losses) != len(outputs):
        raise ValueError(f"loss must list one for each output: {len(outputs)}, not {len(losses)}")
    outputs = list(map(_ending_for, losses, assemble(outputs)))
    links = in_order(outputs)
    steps, number = finished(links), {link: n for n, link in enumerate([*inputs, *links])}
    reads = tuple(tuple(number[given] for given in link.inputs) for link in links)
    wiring = Wiring(len(inputs), reads, tuple(number[output] for output in outputs))
    layers, shapes = [step.layer for step in steps], [link.shape for link in inputs]
    weights = Weights(Architecture(layers, shapes, losses, dtype, wiring))
    parameters = [array for step in steps for array in step.parameters]
    statistics = [array for step in steps for array in step.statistics]
    Parameters(weights, weights.tensors).update(
        dict(zip(weights.arrays, parameters + statistics, strict=True))
    )
    return weights


def _ending_for(loss: Loss | None, y: Link) -> Link:
    """PyTorch's classifiers end in logits, and leave the last activation to their loss."""
    last, targets = [step.layer for step in finished([y])], loss.targets if loss else "values"
    if last != [LogSoftmax()]:
        head = missing_head(last, ACTIVATIONS.get(targets))
    elif head := [ACTIVATIONS[targets]] if targets == "classes" else []:
        y = y.inputs[0]
    for layer in head or [Rescale(1)] * (not last):
        y = y.then(ImportedLayer(layer))
    return y
