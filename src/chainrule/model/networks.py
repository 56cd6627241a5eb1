"""The network for some data: a named one, one that the user wrote, or the default."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..data.reading import suggestion
from ..facade import Network
from ..network.architecture import Architecture
from ..nn.layer import Layer
from ..nn.layers import Dense, Rescale, Sigmoid, Softmax
from .array_inputs import ArrayInputs, some_rows
from .columns import centre_and_scale
from .layer_spec import parse_layers
from .preparing import Prepared
from .targets import Classes

MAX_PARAMETERS = 1 << 30


def _halvings(sides: Sequence[int]) -> int:
    """Poolings that bring the longest side below 8, while the shortest lasts."""
    return max(1, min(int(math.log2(max(sides) / 4)), int(math.log2(min(sides))), 6))


def _cnn(shape: Sequence[int], samples: int) -> str:
    stages = [min(16 << n, 128) for n in range(_halvings(shape[:2]))]
    body = (f"conv {n} 3 same, batchnorm, relu, maxpool 2" for n in stages)
    return f"{', '.join(body)}, flatten, dropout 0.2, dense 128, relu"


def _signal(shape: Sequence[int], samples: int) -> str:
    stages = [min(16 << n, 64) for n in range(min(4, _halvings(shape[:1])))]
    body = (f"conv1d {n} 5 same, batchnorm, relu, maxpool1d 2" for n in stages)
    return f"{', '.join(body)}, flatten, dropout 0.2, dense 64, relu"


def _mlp(shape: Sequence[int], samples: int) -> str:
    if samples < 5000:
        return "dense 128, relu, dropout 0.1, dense 64, relu, dropout 0.1"
    wide = math.prod(shape) > 256
    return (
        "dense 256, relu, dropout 0.1, dense 128, relu"
        if wide
        else "dense 128, relu, dense 64, relu"
    )


def _vgg(shape: Sequence[int], samples: int) -> str:
    convolutions = (f"conv {n} 3 same, batchnorm, relu, " for n in (32, 64, 128))
    return ", ".join(f"{2 * convolution}maxpool 2" for convolution in convolutions)


def _resnet(shape: Sequence[int], samples: int) -> str:
    blocks = (
        f"residual(conv {n} 3 stride=2 same, batchnorm, relu, conv {n} 3 same, batchnorm"
        f" | conv {n} 1 stride=2, batchnorm), relu"
        for n in (32, 64, 128)
    )
    return f"conv 16 3 same, batchnorm, relu, {', '.join(blocks)}, globalavgpool"


# All but the last layers, which follow from the target. The first number is the samples' axes.
NAMED: dict[str, tuple[int | None, Callable[[Sequence[int], int], str] | str]] = {
    "linear": (None, "flatten"),
    "mlp": (None, _mlp),
    "signal": (2, _signal),
    "cnn": (3, _cnn),
    "lenet": (
        3,
        "conv 6 5 same, relu, maxpool 2, conv 16 5, relu, maxpool 2, flatten, dense 120, relu, "
        "dense 84, relu",
    ),
    "convnet": (3, "conv 32 3, relu, maxpool 2, conv 64 3, relu, maxpool 2"),
    "vgg": (3, _vgg),
    "resnet": (3, _resnet),
}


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
        spec = _named(wanted.strip().lower(), shape, len(data.train.rows)) if named else wanted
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


def _named(name: str, shape: Sequence[int], samples: int) -> str:
    axes, body = NAMED[name]
    if axes not in (None, len(shape)):
        kind = "images" if axes == 3 else "signals"
        raise ValueError(f"{name} is for {kind}, and these samples have shape {shape}; try mlp")
    spec = body if isinstance(body, str) else body(shape, samples)
    return f"flatten, {spec}" if name == "mlp" and len(shape) > 1 else spec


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
