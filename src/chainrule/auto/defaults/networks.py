"""The network for some data: a named one, one that the user wrote, or the default."""

from __future__ import annotations

from collections.abc import Sequence

from ...data.encoding.array_inputs import ArrayInputs, some_rows
from ...data.encoding.columns import centre_and_scale
from ...data.encoding.targets import Classes
from ...data.reading import suggestion
from ...network import Network
from ...nn.architecture import Architecture
from ...nn.layer import Layer
from ...nn.layers import Dense, Rescale, Sigmoid, Softmax
from ..layer_spec import parse_layers
from ..named_networks import NAMED, named_spec
from ..splits.preparing import Prepared

MAX_PARAMETERS = 1 << 30


def build(wanted: str | Sequence[Layer] | None, data: Prepared, seed: int) -> tuple[Network, str]:
    """The network, and its layers as ``--layers`` would take them."""
    shape, target = data.inputs.shape, data.target
    classifies = isinstance(target, Classes)
    outputs = len(target.labels if isinstance(target, Classes) else target.centre)
    if wanted is None:
        wanted = (
            {2: "signal", 3: "cnn"}.get(len(shape), "mlp") if min(shape[:-1] or [0]) > 3 else "mlp"
        )
    if isinstance(wanted, str):
        named = wanted.strip().lower() in NAMED
        spec = named_spec(wanted.strip().lower(), shape, len(data.train.rows)) if named else wanted
        if not named and len(spec.split()) == 1:
            raise ValueError(f"there is no network {spec!r}; {suggestion(spec, NAMED)}")
        layers = parse_layers(spec)
    else:
        layers, spec = list(wanted), ", ".join(type(layer).__name__.lower() for layer in wanted)
    if not layers:
        raise ValueError("no layers were given")
    if not isinstance(layers[-1], Dense | Softmax | Sigmoid):
        ending = ["flatten"] * (len(_output_shape(layers, shape)) > 1) + [f"dense {outputs}"]
    else:
        ending = []
    if classifies and not isinstance(layers[-1], Softmax | Sigmoid):
        ending.append("softmax" if ending or _output_shape(layers, shape) != (1,) else "sigmoid")
    layers += parse_layers(", ".join(ending)) if ending else []
    _check_output(_output_shape(layers, shape), layers[-1], outputs, classifies)
    unscaled = isinstance(data.inputs, ArrayInputs) and not data.inputs.centre
    if unscaled and not isinstance(layers[0], Rescale):
        centre, scale = centre_and_scale(some_rows(data.train.x, data.train.rows))
        factor = float(f"{1 / scale:.3g}")
        layers.insert(0, Rescale(factor, round(-centre * factor, 2)))
    return Network(layers, shape, seed=seed), ", ".join([spec.strip(" ,"), *ending])


def _output_shape(layers: Sequence[Layer], shape: Sequence[int]) -> tuple[int, ...]:
    """The output's shape, found without making any weights."""
    architecture = Architecture(layers, shape, "mse", "float32")
    if (count := sum(tensor.size for tensor in architecture.forward.stored)) > MAX_PARAMETERS:
        raise ValueError(
            f"the layers have {count:,} parameters, and the limit is {MAX_PARAMETERS:,}"
        )
    return architecture.output_shape


def _check_output(shape: tuple[int, ...], last: Layer, outputs: int, classifies: bool) -> None:
    if not classifies and isinstance(last, Softmax | Sigmoid):
        raise ValueError(
            f"the target is a quantity, so the layers must end in 'dense {outputs}' with no "
            "activation; if it holds classes, give --task classification"
        )
    if shape != (outputs,) and not (isinstance(last, Sigmoid) and (shape, outputs) == ((1,), 2)):
        ending = f"dense {outputs}{', softmax' * classifies}"
        what = f"{outputs} classes" if classifies else f"{outputs} to predict"
        raise ValueError(f"the layers give shape {shape} but there are {what}: end in '{ending}'")
