"""Networks described as plain data, so that every library builds the same one.

A layer is a list: ["dense", units], ["conv", filters, size, stride, padding, groups],
["maxpool"], ["avgpool"], ["globalpool"], ["flatten"], ["batchnorm"], ["dropout", rate],
["residual", layers], or an activation's name. Padding is a number of cells on every side.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple  # of one sample, channels last
    layers: list  # without the softmax or sigmoid that a cross-entropy implies
    loss: str
    optimizer: str
    batch: int
    dtype: str = "float32"

    def data(self, samples):
        rng, outputs = np.random.default_rng(0), [k for k in self.layers if k[0] == "dense"][-1][1]
        x = rng.standard_normal((samples, *self.shape), self.dtype)
        if self.loss == "cross_entropy":
            return x, rng.integers(outputs, size=samples)
        return x, rng.integers(2, size=(samples, outputs)).astype(self.dtype)


RELU, MAXPOOL, FLATTEN = ["relu"], ["maxpool"], ["flatten"]


def conv(filters, size, padding=0, stride=1, groups=1):
    return ["conv", filters, size, stride, padding, groups]


def dense(*widths):
    """With a ReLU between each and the next."""
    return [layer for units in widths for layer in (["dense", units], RELU)][:-1]


def _vgg():
    blocks = ([conv(f, 3, 1), ["batchnorm"], RELU] * 2 + [MAXPOOL] for f in (32, 64, 128))
    return [layer for block in blocks for layer in block] + [FLATTEN, *dense(10)]


_IMAGE, _CLASSIFY = (28, 28, 1), ("cross_entropy", "adam")
_TWO_CONV = [conv(8, 3), RELU, ["avgpool"], conv(16, 3), RELU, MAXPOOL, FLATTEN, *dense(1)]
_LENET = [conv(6, 5, 2), RELU, MAXPOOL, conv(16, 5), RELU, MAXPOOL, FLATTEN, *dense(120, 84, 10)]
_CONVNET = [conv(32, 3), RELU, MAXPOOL, conv(64, 3), RELU, MAXPOOL, FLATTEN, *dense(10)]
STANDARD = {
    case.name: case
    for case in (
        Case("toy", (2,), [["dense", 3], ["sigmoid"], ["dense", 1], ["sigmoid"]], "mse", "sgd", 4),
        Case("tabular", (30,), dense(64, 64, 2), *_CLASSIFY, 32),
        Case("mlp", (784,), dense(256, 128, 10), *_CLASSIFY, 128),
        Case("two-conv", _IMAGE, _TWO_CONV, "binary_cross_entropy", "sgd", 64),
        Case("lenet", _IMAGE, _LENET, *_CLASSIFY, 64),
        Case("convnet", _IMAGE, _CONVNET, *_CLASSIFY, 128),
        Case("vgg", (32, 32, 3), _vgg(), *_CLASSIFY, 64),
    )
}

MAX_STEP_WORK = 3e9  # multiply-adds in a forward pass over the batch, so that a run ends in minutes


def random_case(seed, number):
    """Drawn until it is small enough. Sizes are even on a logarithmic scale."""
    rng = np.random.default_rng([seed, number])
    while True:
        batch, axes = _between(rng, 1, 1024), rng.choice([0, 0, 1, 2, 2, 2])
        extent = [_between(rng, 8, 224)] * 2 if axes == 2 else [_between(rng, 32, 2048)] * axes
        shape = (*extent, int(rng.choice([1, 3])) if axes else _between(rng, 3, 2000))
        layers, work, width = _sliding(rng, shape) if axes else ([], 0, shape[0])
        for _ in range(rng.integers(0, 2) if axes else rng.integers(1, 5)):
            units = _between(rng, 3, 2000)
            layers += [["dense", units], *_followers(rng, batch > 1)]
            work, width = work + width * units, units
        classes = int(rng.choice([2, 10, 100]))
        if batch * (work + width * classes) <= MAX_STEP_WORK and width * classes < 2e7:
            dtype = "float64" if rng.random() < 0.12 else "float32"
            optimizer = str(rng.choice(["adam", "adam", "sgd"]))
            layers += dense(classes)
            return Case(f"#{number}", shape, layers, "cross_entropy", optimizer, batch, dtype)


def _between(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def _followers(rng, can_normalise):
    layers = [["batchnorm"]] if can_normalise and rng.random() < 0.3 else []
    layers.append([str(rng.choice(["relu"] * 4 + ["tanh", "gelu", "silu"]))])
    return layers + ([["dropout", 0.2]] if rng.random() < 0.2 else [])


def _sliding(rng, shape):
    """Convolutions and pooling down to one axis: the layers, their work, and that axis's length."""
    axes, side, channels, layers, work = len(shape) - 1, shape[0], shape[-1], [], 0
    for depth in range(rng.integers(1, 5)):
        size, kind = int(rng.choice([1, 2, 3, 3, 3, 5, 7])), rng.random() if depth else 1
        if kind < 0.2:
            inner = conv(channels, 3, 1)
            layers += [["residual", [inner, *_followers(rng, side > 1), inner]], RELU]
            work += 2 * (3 * side) ** axes * channels**2
            continue
        filters, groups = (channels, channels) if kind < 0.35 else (_between(rng, 1, 256), 1)
        stride, padding = (
            int(rng.choice([1, 1, 1, 2])),
            size // 2 * int(side < 8 or rng.random() < 0.6),
        )
        side = (side + 2 * padding - size) // stride + 1
        work += (size * side) ** axes * filters * channels // groups
        layers += [conv(filters, size, padding, stride, groups), *_followers(rng, side > 1)]
        channels = filters
        if side >= 4 and rng.random() < 0.6:
            layers, side = (
                [*layers, [str(rng.choice(["maxpool", "maxpool", "avgpool"]))]],
                side // 2,
            )
    if side**axes * channels > 8192 or rng.random() < 0.3:
        return [*layers, ["globalpool"]], work, channels
    return [*layers, FLATTEN], work, side**axes * channels


def outline(case):
    """One short line: "28×28×1 c6k5 mp d10, batch 64"."""

    def word(layer):
        match layer:
            case ["dense", units]:
                return f"d{units}"
            case ["conv", filters, size, stride, _, groups]:
                return f"{'dw' if groups > 1 else 'c'}{filters}k{size}{'s2' * (stride > 1)}"
            case ["residual", _]:
                return "res"
        return {"batchnorm": "bn", "maxpool": "mp", "avgpool": "ap", "dropout": "drop"}.get(
            layer[0]
        )

    words = " ".join(filter(None, map(word, case.layers)))
    precision = ", float64" * (case.dtype == "float64")
    return f"{'×'.join(map(str, case.shape))} {words}, batch {case.batch}{precision}"
