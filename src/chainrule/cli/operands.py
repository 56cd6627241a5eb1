"""The MODEL and DATA of a command."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields

from msgspec.structs import replace

from ..auto import Model, load
from ..auto.model import is_onnx
from ..auto.wrapping import usual_pixels, with_softmax, wrap
from ..data import Dataset, Images, Reading, read
from ..data.encoding.masks import Masks
from ..network import Network
from .printing import tell


def open_model(arguments: Namespace) -> Model | Network:
    if arguments.input_shape and not is_onnx(arguments.model):
        raise ValueError("--input-shape is only for ONNX files that leave their sizes free")
    return load(arguments.model, input_shape=arguments.input_shape)


def network_of(found: Model | Network) -> Network:
    return found.network if isinstance(found, Model) else found


def model_and_data(arguments: Namespace) -> tuple[Model, Dataset]:
    found = open_model(arguments)
    reading = Reading(**{field.name: getattr(arguments, field.name) for field in fields(Reading)})
    dataset = read(arguments.data, reading)
    if arguments.masks and not isinstance(getattr(found, "target", None), Masks):
        raise ValueError(f"{arguments.model} does not predict masks, so takes no --masks")
    if isinstance(found, Model):
        if arguments.pixels or arguments.task:
            raise ValueError(
                f"{arguments.model} knows its encoding, so takes no --pixels or --task"
            )
        if arguments.target and not isinstance(found.target, Masks):
            found.target = replace(found.target, column=arguments.target)
        return found, found.taken(dataset)
    labels = None
    if is_onnx(arguments.model):
        from ..onnx import read_classes

        labels = read_classes(arguments.model)
    # Several outputs for an image are logits, unless the user says otherwise.
    logits = len(found.input_shape) == 3 and len(found.output_shape) == 1 < found.output_shape[0]
    if (arguments.task or ("classification" if labels or logits else None)) == "classification":
        found = with_softmax(found)
    if isinstance(dataset, Images):
        if not arguments.pixels:
            tell(f"Note: pixels are given to the network as {usual_pixels(found)} (--pixels)")
        folders = sorted(set(dataset.labels()) - {""})
        named = not all(folder.isdecimal() for folder in folders)
        if labels is None and named and found.output_shape == (len(folders),):
            tell("Note: the network has no labels, so its classes are the folders, in sorted order")
            labels = list(folders)
    return wrap(found, arguments.target, labels, arguments.pixels, arguments.task), dataset
