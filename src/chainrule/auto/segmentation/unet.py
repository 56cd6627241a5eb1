"""The default network for masks, and its hyperparameters."""

from __future__ import annotations

import numpy as np

from ...data.wording import option
from ...equations import Shape
from ...network import Network
from ...nn.graphs.symbols import Input, Symbol, concat
from ...nn.layers import BatchNorm, Conv2D, ConvTranspose2D, MaxPool2D, ReLU, Rescale, Softmax
from ...training.config import Augment
from ..defaults.hyperparameters import Hyperparameters
from ..defaults.networks import rescaling
from ..defaults.start import Start
from ..options import TrainOptions
from ..splits.preparing import Splits
from .crops import steps_per_epoch

NAME = "unet"
WIDTHS = (16, 24, 48, 64)  # filters at full size, at a half, and so on
BATCH, LR = 8, 1e-2
LEAST_STEPS, MOST_STEPS = 200, 2000


def unet(shape: Shape, classes: int, rescale: Rescale, seed: int) -> Network:
    """The way down finds what is there. Skip connections hand the detail to the way up."""

    def convolve(x: Symbol, filters: int) -> Symbol:
        return ReLU()(BatchNorm()(Conv2D(filters, 3, padding="same", bias=False)(x)))

    image = Input(shape)
    x, skips = convolve(rescale(image), WIDTHS[0]), []
    for filters in WIDTHS[1:]:
        skips.append(x)
        x = convolve(convolve(MaxPool2D(2)(x), filters), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        x = convolve(concat([ConvTranspose2D(filters, 2, stride=2)(x), skip]), filters)
    return Network.from_graph(image, Softmax()(Conv2D(classes, 1)(x)), seed=seed)


def start_unet(data: Splits, options: TrainOptions) -> Start:
    if options.layers not in (None, NAME) or options.shift:
        raise ValueError(
            f"masks are learned by {option('layers', NAME)}, on crops from all over each image; "
            f"leave out {option('shift' if options.shift else 'layers')}"
        )
    images, shape = data.train.x[data.train.rows], data.inputs.shape
    some = [image[::3, ::3].ravel() for image in images[:: 1 + len(images) // 50]]
    network = unet(shape, data.target.size, rescaling(np.concatenate(some)), options.seed)
    return Start(network, data, unet_hyperparameters(data, options))


def unet_hyperparameters(data: Splits, options: TrainOptions) -> Hyperparameters:
    images, shape = data.train.x[data.train.rows], data.inputs.shape
    batch = options.batch_size or BATCH
    tiles = sum(image.size for image in images) / np.prod(shape)
    steps = min(max(45 * tiles**0.5, LEAST_STEPS), MOST_STEPS) * BATCH / batch
    return Hyperparameters(
        NAME,
        options.epochs or max(1, round(steps / steps_per_epoch(images, shape, batch))),
        batch,
        options.lr or LR,
        0.05 if options.weight_decay is None else options.weight_decay,
        Augment(flip=True) if options.flip else None,
        validation_share=min(0.1, 100 / len(images)),
        keeps_best=False,
        is_light=False,
    )
