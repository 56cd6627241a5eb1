"""From a file to a network with its weights."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto

from ...equations import Shape
from ...io import ModelFileError
from ...io.disk import FilePath
from ...nn.architecture import Architecture
from ...nn.heads import ACTIVATIONS, missing_head
from ...nn.layers import Rescale
from ...nn.losses import LOSSES, Loss, as_loss
from ...runtime.parameters import Parameters
from ...runtime.weights import Weights
from ..carried import LAYERS, carried
from ..layers import LogSoftmax
from ..metadata import CHANNELS_LAST, CLASSES, LAYOUT, LOSS, Label, classes_from
from .assembly import assemble, each_step
from .ends import Input, output_chain
from .file import Tensors, parse
from .flow import ImportedLayer
from .graph import DOMAINS, Interpreter, check_opset
from .node import Context


def read(
    path: FilePath,
    loss: str | Loss | None = None,
    input_shape: int | Sequence[int] | None = None,
    channels_first: bool | None = None,
) -> Weights:
    """The network in an ONNX file. See ``chainrule.from_onnx``."""
    model, tensors, wanted = parse(path), Tensors(path), None if loss is None else as_loss(loss)
    try:
        if LAYERS in (metadata := _metadata(model)):
            return carried(metadata, wanted)
        with np.errstate(all="ignore"):  # what is not finite is refused at the end
            found = _interpret(model, tensors, input_shape, channels_first)
            return _weights(found, wanted or LOSSES.get(_metadata(model).get(LOSS, "")), tensors)
    except (ValueError, TypeError, IndexError) as error:
        cause = "".join(c if c.isprintable() else " " for c in str(error)[:500])
        raise ModelFileError(f"cannot import {os.fspath(path)}: {cause}") from None


def read_metadata(path: FilePath) -> dict[str, str]:
    return _metadata(parse(path))


def read_classes(path: FilePath) -> list[Label] | None:
    """The labels that the file was exported with, if any."""
    return classes_from(read_metadata(path).get(CLASSES, ""))


def _metadata(model: ModelProto) -> dict[str, str]:
    entries = ((entry.key, entry.value) for entry in model.metadata_props)
    return {k: v for k, v in entries if isinstance(k, str) and isinstance(v, str)}  # or not UTF-8


@dataclass(frozen=True)
class _Found:
    steps: list[ImportedLayer]
    input_shape: Shape
    dtype: str


def _interpret(
    model: ModelProto,
    tensors: Tensors,
    shape: int | Sequence[int] | None,
    channels_first: bool | None,
) -> _Found:
    opset = next((entry.version for entry in model.opset_import if entry.domain in DOMAINS), 0)
    check_opset(opset)
    given = Input.of(model.graph)
    interpreter = Interpreter(model.graph, Context(tensors, opset, given.dtype, given.batch))
    given.check_type(interpreter.nodes)
    stated = _metadata(model).get(LAYOUT) == CHANNELS_LAST and not channels_first
    if channels_first is None:
        channels_first = not stated and given.has_channels_first(interpreter.nodes)
    x = given.flow(channels_first, shape)
    y = interpreter.run(given.name, x)
    chain = output_chain(y, None if stated else x.rank * channels_first)
    return _Found(chain.since(None), x.chain.shape, given.dtype)


def _weights(found: _Found, loss: Loss | None, tensors: Tensors) -> Weights:
    # Branches that cross repeat their common steps, so these are counted as often as they occur.
    stored = ((*s.parameters, *s.statistics, *s.constants.values()) for s in each_step(found.steps))
    tensors.spend(sum(array.size for arrays in stored for array in arrays))
    steps = _ending_for(loss, assemble(found.steps)) or [ImportedLayer(Rescale(1))]
    layers = [step.layer for step in steps]
    weights = Weights(Architecture(layers, found.input_shape, loss, found.dtype))
    parameters = [array for step in each_step(steps) for array in step.parameters]
    statistics = [array for step in each_step(steps) for array in step.statistics]
    Parameters(weights, weights.tensors).update(
        dict(zip(weights.arrays, parameters + statistics, strict=True))
    )
    return weights


def _ending_for(loss: Loss | None, steps: list[ImportedLayer]) -> list[ImportedLayer]:
    """PyTorch's classifiers end in logits, and leave the last activation to their loss."""
    if loss is None:
        return steps
    if steps and steps[-1].layer == LogSoftmax():
        return (
            [*steps[:-1], ImportedLayer(ACTIVATIONS["classes"])]
            if loss.targets == "classes"
            else steps
        )
    head = missing_head([step.layer for step in steps], ACTIVATIONS.get(loss.targets))
    return [*steps, *map(ImportedLayer, head)]
