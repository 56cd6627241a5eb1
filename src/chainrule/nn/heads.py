"""A network's head: the last layers, which make its output suit its targets."""

from __future__ import annotations

from collections.abc import Sequence

from ..equations import Shape
from .layer import Layer
from .layers import Dense, Ensemble, Flatten, Shared, Sigmoid, Softmax
from .layers.residual import as_layers
from .losses import Targets

ACTIVATIONS: dict[Targets, Layer] = {"classes": Softmax(), "binary": Sigmoid()}
USUAL_LOSSES: dict[Targets, str] = {
    "classes": "cross_entropy",
    "binary": "binary_cross_entropy",
    "values": "mse",
}


def predicts(layers: Sequence[Layer]) -> Targets:
    """The kind of targets that the last of these layers is made for."""
    last = layers[-1] if layers else None
    if isinstance(last, Shared | Ensemble):
        return predicts(as_layers(last.layers))
    return next((targets for targets, layer in ACTIVATIONS.items() if layer == last), "values")


def missing_head(
    layers: Sequence[Layer], activation: Layer | None, outputs: int | None = None, shape: Shape = ()
) -> list[Layer]:
    """What to put after layers that give ``shape``, to end in ``Dense(outputs)``, ``activation``.

    Without ``outputs`` the layers already give the right number, and any probabilities will do.
    """
    head = [activation] if activation else []
    if outputs is None:
        return head if predicts(layers) == "values" else []
    if layers and shape == (outputs,):
        if layers[-1] == activation:
            return []
        if isinstance(layers[-1], Dense):
            return head
    flatten = [Flatten()] if len(shape) != 1 else []
    return [*flatten, Dense(outputs), *head]
