"""A model around a network that was saved with no encoding, so that it can be used on files."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..data.encoding.array_inputs import ArrayInputs
from ..data.encoding.targets import Classes, Quantities, TargetEncoding
from ..data.wording import option
from ..network import Network
from ..nn.heads import ACTIVATIONS, missing_head, predicts
from ..nn.layers import Rescale
from .model import Model

# For each way to scale pixels: the value of white, and each channel's centre and scale.
PIXELS: dict[str, tuple[float, tuple[float, ...], tuple[float, ...]]] = {
    "0-255": (255, (), ()),
    "0-1": (1, (), ()),
    "imagenet": (1, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}


def usual_pixels(network: Network) -> str:
    return "0-255" if isinstance(network.layers[0], Rescale) else "0-1"


def wrap(
    network: Network,
    column: str | None,
    labels: Sequence[object] | None,
    pixels: str | None,
    task: str | None,
) -> Model:
    """Arrays are taken by value, unless ``pixels`` says how to scale them."""
    shape = network.input_shape
    white, centre, scale = PIXELS[pixels or usual_pixels(network)]
    if pixels:  # then arrays hold pixels too, and are scaled as files are
        channels, unit = shape[-1], 255 / white
        centre = tuple(unit * value for value in centre or (0.0,) * channels)
        scale, white = tuple(unit * value for value in scale or (1.0,) * channels), 255
        if len(centre) != channels:
            raise ValueError(f"{option('pixels', pixels)} is for colour images, not {shape}")
    outputs = math.prod(network.output_shape)
    classifies = len(network.output_shape) == 1 and predicts(network.layers) != "values"
    target: TargetEncoding
    if classifies and task != "regression":
        target = Classes(column, tuple(map(str, labels or range(max(2, outputs)))))
    else:
        target = Quantities(column, (0.0,) * outputs, (1.0,) * outputs, standardised=False)
    return Model(network, ArrayInputs(shape, centre, scale, white), target)


def with_softmax(network: Network) -> Network:
    """The network with probabilities as its output. PyTorch's classifiers end in logits."""
    activation = ACTIVATIONS["binary" if network.output_shape == (1,) else "classes"]
    head = missing_head(network.layers, activation)
    return network.with_head(head, keep=len(network.layers))[0] if head else network
