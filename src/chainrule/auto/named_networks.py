"""The networks that are known by name, and the shape of sample that some layers need."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..nn import layers as nn
from ..nn.layer import Layer
from .layer_spec import parse_layers
from .pretrained_spec import asked_for

MANY_IMAGES = 10_000  # from which "cnn" is wider, and ends so:
DEEPER_END = "conv 64 3 same, batchnorm, relu, flatten, dropout 0.2, dense 128, relu"

# The axes of the samples that a layer takes. None: any will do.
_AXES: dict[type[Layer], int | None] = {
    nn.Conv1D: 2, nn.MaxPool1D: 2, nn.AvgPool1D: 2,
    nn.Conv2D: 3, nn.MaxPool2D: 3, nn.AvgPool2D: 3, nn.Upsample2D: 3,
    nn.RNN: 2, nn.LSTM: 2, nn.GRU: 2, nn.Attention: 2, nn.TransformerBlock: 2,
    nn.ConvTranspose2D: 3, nn.Flatten: None, nn.Reshape: None,
}  # fmt: skip


def _halvings(sides: Sequence[int]) -> int:
    """Poolings that bring the longest side below 8, while the shortest lasts."""
    return max(1, min(int(math.log2(max(sides) / 4)), int(math.log2(min(sides))), 6))


def _cnn(shape: Sequence[int], samples: int) -> str:
    if samples >= MANY_IMAGES:  # pooling first leaves batch norm a quarter of the work
        stages = [min(32 + 16 * n, 64) for n in range(_halvings(shape[:2]))]
        body = (f"conv {n} 3 same, maxpool 2, batchnorm, relu" for n in stages)
        return f"{', '.join(body)}, {DEEPER_END}"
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


def named_spec(name: str, shape: Sequence[int], samples: int) -> str:
    axes, body = NAMED[name]
    if axes not in (None, len(shape)):
        kind = "images" if axes == 3 else "signals"
        raise ValueError(f"{name} is for {kind}, and these samples have shape {shape}; try mlp")
    spec = body if isinstance(body, str) else body(shape, samples)
    return f"flatten, {spec}" if name == "mlp" and len(shape) > 1 else spec


def sample_axes(wanted: str | Sequence[Layer] | None) -> int | None:
    """2 if the layers are for signals, and 3 if they are for images."""
    if asked_for(wanted):
        return 3
    if isinstance(wanted, str) and len(wanted.split()) == 1:
        return NAMED.get(wanted.strip().lower(), (None,))[0]
    for layer in _as_layers(wanted):
        if isinstance(layer, nn.Residual):
            return sample_axes(layer.layers)
        if type(layer) in _AXES:
            return _AXES[type(layer)]
    return None


def takes_raw_values(wanted: str | Sequence[Layer] | None) -> bool:
    """Whether the first layer looks for exact values, which scaling would change."""
    return any(isinstance(layer, nn.Embedding | nn.Masking) for layer in _as_layers(wanted)[:1])


def _as_layers(wanted: str | Sequence[Layer] | None) -> Sequence[Layer]:
    if isinstance(wanted, str):
        return parse_layers(wanted) if len(wanted.split()) > 1 and not asked_for(wanted) else ()
    return wanted or ()
