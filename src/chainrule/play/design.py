"""The choices that decide a run, the network that they give, and the same as Python."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from ..arrays import Array
from ..network import Network
from ..nn import layers as nn
from ..nn.layer import Layer, describe
from ..nn.layers.residual import as_layers
from ..nn.optimizers import SGD, Adam, AdamW, Optimizer, RMSprop
from .limits import MAX_BATCH, MAX_WORDS
from .problem import Problem

OPTIMIZERS: dict[str, Optimizer] = {
    "sgd": SGD(),
    "momentum": SGD(momentum=0.9),
    "rmsprop": RMSprop(),
    "adam": Adam(),
    "adamw": AdamW(),
}
# Each matrix or set of filters starts at factor · (its usual values) + offset.
FIRST_WEIGHTS = {"small": (0.1, 0.0), "large": (5.0, 0.0), "equal": (0.0, 0.3), "zero": (0.0, 0.0)}


class Design(Struct, frozen=True, forbid_unknown_fields=True):
    layers: Annotated[str, Meta(max_length=MAX_WORDS)] = ""
    optimizer: Literal["sgd", "momentum", "rmsprop", "adam", "adamw"] = "adam"
    lr: Annotated[float, Meta(gt=0, le=1e6)] = 0.01
    batch_size: Annotated[int, Meta(ge=1, le=MAX_BATCH)] = 32
    first: Literal["usual", "small", "large", "equal", "zero", "given"] = "usual"
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0


def optimizer_of(design: Design) -> Optimizer:
    return replace(OPTIMIZERS[design.optimizer], lr=design.lr)


def network_of(problem: Problem, design: Design, layers: list[Layer]) -> Network:
    network = Network(layers, problem.examples.x.shape[1:], problem.loss, seed=design.seed)
    network.parameters.update(_given(problem, design, network))
    if design.first in FIRST_WEIGHTS:
        factor, offset = FIRST_WEIGHTS[design.first]
        for name, w in network.parameters.items():
            if w.ndim > 1:
                network.parameters[name] = factor * w + offset
    return network


def _given(problem: Problem, design: Design, network: Network) -> dict[str, Array]:
    """Those of a lesson's weights that still fit."""
    given = problem.given if design.first == "given" else {}
    shapes = {name: w.shape for name, w in network.parameters.items()}
    return {name: w for name, w in given.items() if w.shape == shapes.get(name)}


def as_python(problem: Problem, design: Design, network: Network) -> str:
    """On the same samples it takes the same steps."""
    loss = f', loss="{problem.loss}"' * bool(problem.loss)
    own = dict.fromkeys(type(layer) for layer in network.layers if not is_built_in(layer))
    lines = [
        "import chainrule as cr",
        *(f"from {kind.__module__} import {kind.__name__}" for kind in own),
        "\nlayers = [",
        *(f"    {_written(layer)}," for layer in network.layers),
        "]",
        f"net = cr.Network(layers, {network.input_shape}{loss}, seed={design.seed})",
    ]
    for name, w in _given(problem, design, network).items():
        lines.append(textwrap.fill(f'net.parameters["{name}"] = {np.round(w, 8).tolist()}', 90))
    if design.first in FIRST_WEIGHTS:
        lines += [
            "for name, w in net.parameters.items():",
            "    if w.ndim > 1:",
            "        net.parameters[name] = {:g} * w + {:g}".format(*FIRST_WEIGHTS[design.first]),
        ]
    optimizer = f"optimizer=cr.{describe(optimizer_of(design))}"
    lines.append(f"net.fit(x, y, epochs=10, batch_size={design.batch_size}, {optimizer})")
    return "\n".join(lines)


def is_built_in(layer: Layer) -> bool:
    return hasattr(nn, type(layer).__name__)


def _written(layer: Layer) -> str:
    if not isinstance(layer, nn.Residual):
        return "cr." * is_built_in(layer) + describe(layer)
    paths = (", ".join(map(_written, as_layers(part))) for part in (layer.layers, layer.shortcut))
    return "cr.Residual([{}], [{}])".format(*paths).replace(", [])", ")")
