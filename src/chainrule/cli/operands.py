"""The MODEL and DATA of a command."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields, replace

from ..auto import Model, load
from ..auto.model import is_onnx
from ..auto.wrapping import around, usual_pixels, with_softmax
from ..data import Images, Reading, Source, read
from ..network import Network
from .printing import tell


def open_model(arguments: Namespace) -> Model | Network:
    if arguments.input_shape and not is_onnx(arguments.model):
        raise ValueError("--input-shape is only for ONNX files that leave their sizes free")
    return load(arguments.model, input_shape=arguments.input_shape)


def model_and_data(arguments: Namespace) -> tuple[Model, Source]:
    found = open_model(arguments)
    reading = Reading(**{field.name: getattr(arguments, field.name) for field in fields(Reading)})
    source = read(arguments.data, reading)
    if isinstance(found, Model):
        if arguments.pixels or arguments.task:
            raise ValueError(
                f"{arguments.model} knows its encoding, so takes no --pixels or --task"
            )
        if arguments.target:
            found.target = replace(found.target, column=arguments.target)
        return found, source
    labels = None
    if is_onnx(arguments.model):
        from ..onnx import read_classes

        labels = read_classes(arguments.model)
    # Several outputs for an image are logits, unless the user says otherwise.
    logits = len(found.input_shape) == 3 and len(found.output_shape) == 1 < found.output_shape[0]
    if (arguments.task or ("classification" if labels or logits else None)) == "classification":
        found = with_softmax(found)
    if isinstance(source, Images):
        if not arguments.pixels:
            tell(f"Note: pixels are given to the network as {usual_pixels(found)} (--pixels)")
        folders = sorted(set(source.labels()) - {""})
        named = not all(folder.isdecimal() for folder in folders)
        if labels is None and named and found.output_shape == (len(folders),):
            tell("Note: the network has no labels, so its classes are the folders, in sorted order")
            labels = list(folders)
    return around(found, arguments.target, labels, arguments.pixels, arguments.task), source
