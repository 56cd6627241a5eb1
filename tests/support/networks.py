"""Seeded random networks over every layer, with data to match."""

from dataclasses import dataclass

import numpy as np

import chainrule as cr

ACTIVATIONS = [cr.ReLU, cr.ReLU, cr.LeakyReLU, cr.GELU, cr.SiLU, cr.Tanh, cr.Sigmoid]
BATCHES = [1, 1, 2, 3, 5, 7, 8, 9, 16, 17, 24, 33, 50]


@dataclass
class Case:
    net: cr.Network
    x: np.ndarray
    y: np.ndarray


def pick(rng, options):
    return options[rng.integers(len(options))]


def output_shape(layers, shape):
    return cr.Network(layers, shape, "mse").output_shape if layers else shape


def sliding_layer(rng, shape):
    axes, channels = len(shape) - 1, shape[-1]
    Conv, Max, Avg = (
        (cr.Conv2D, cr.MaxPool2D, cr.AvgPool2D)
        if axes == 2
        else (cr.Conv1D, cr.MaxPool1D, cr.AvgPool1D)
    )

    def sizes(options):
        return (
            pick(rng, options)
            if rng.random() < 0.7
            else tuple(pick(rng, options) for _ in range(axes))
        )

    kind = rng.random()
    if kind < 0.55:
        groups = pick(rng, [1, 1, 1, *(g for g in (2, 3, channels) if channels % g == 0)])
        filters = groups * pick(rng, [1, 2, 3] if groups > 1 else [1, 2, 3, 5, 8, 11, 17])
        padding = pick(rng, ["valid", "same", "same", 1])
        size, stride, dilation = sizes([1, 2, 3, 3, 4]), sizes([1, 1, 1, 2, 3]), sizes([1, 1, 1, 2])
        return Conv(filters, size, stride, padding, dilation, groups, bias=bool(rng.random() < 0.8))
    if kind < 0.9:
        stride = pick(rng, [None, None, None, 1, 2])
        return pick(rng, [Max, Max, Avg])(
            sizes([2, 2, 3]), stride, pick(rng, ["valid", "valid", "same"])
        )
    if kind < 0.94 and axes == 2 and max(shape[:-1]) < 7:
        return cr.Upsample2D(sizes([1, 2, 3]))
    inner = [Conv(channels, 3, padding="same"), pick(rng, ACTIVATIONS)()]
    return cr.Residual(inner, pick(rng, [None, [Conv(channels, 1)]]))


def flat_layer(rng, shape):
    if rng.random() < 0.85:
        return cr.Dense(pick(rng, [1, 2, 3, 7, 8, 13, 16, 37]), bias=bool(rng.random() < 0.9))
    return cr.Residual([cr.Dense(5), cr.Tanh(), cr.Dense(shape[0])])


def wide_convolutions(rng, axes):
    """With channels enough for Winograd's method to pay in the second."""
    Conv, size = (cr.Conv1D, cr.Conv2D)[axes - 1], pick(rng, [3, 3, 4, 5])
    padding = pick(rng, ["valid", "same", "same", 1])
    return Conv(pick(rng, [19, 24, 32]), 1), Conv(pick(rng, [17, 24, 32]), size, padding=padding)


def random_case(seed, dtype="float32", batch=None, wide=False):
    rng = np.random.default_rng(seed)
    batch = batch or pick(rng, [16, 17, 24, 33] if wide else BATCHES)
    axes = pick(rng, [1, 1, 2] if wide else [0, 1, 2, 2, 2])
    extent = [int(n) for n in rng.integers(*((6, 10) if wide else (3, 13)), axes)]
    extent = [4 * extent[0]] if wide and axes == 1 else extent
    input_shape = shape = (*extent, pick(rng, [1, 2, 3, 8] if axes else [1, 2, 9, 30]))
    layers = []

    def add(layer):
        nonlocal shape
        try:
            shape = output_shape([layer], shape)
        except cr.ShapeError:  # the window no longer fits
            return
        layers.append(layer)

    def add_followers():
        # Normalising two or three values is so ill-conditioned that no precision would agree.
        if rng.random() < 0.2 and batch * np.prod(shape[:-1]) > 4:
            add(cr.BatchNorm())
        elif rng.random() < 0.1 and shape[-1] > 4:
            add(cr.LayerNorm())
        if rng.random() < 0.8:
            add(pick(rng, ACTIVATIONS)())
        if rng.random() < 0.12:
            add(cr.Dropout(0.3))

    if rng.random() < 0.2:
        add(cr.Rescale(0.5, 0.1))
    if axes:
        for layer in wide_convolutions(rng, axes) if wide else ():
            add(layer)
            add_followers()
        for _ in range(rng.integers(2) if wide else rng.integers(1, 4)):
            add(sliding_layer(rng, shape))
            add_followers()
        add(pick(rng, [cr.Flatten(), cr.Flatten(), cr.GlobalAvgPool(), cr.Reshape((-1,))]))
    for _ in range(rng.integers(0, 3)):
        add(flat_layer(rng, shape))
        add_followers()

    loss = pick(
        rng,
        ["cross_entropy"] * 3
        + ["binary_cross_entropy", "mse", "mae", "huber", "half_squared_error"],
    )
    outputs = pick(rng, [2, 3, 10] if loss == "cross_entropy" else [1, 2, 5])
    layers.append(cr.Dense(outputs))
    y = rng.normal(size=(batch, outputs))
    if loss == "cross_entropy":
        layers.append(cr.Softmax())
        y = pick(rng, [rng.integers(outputs, size=batch), rng.dirichlet(np.ones(outputs), batch)])
    elif loss == "binary_cross_entropy":
        layers.append(cr.Sigmoid())
        y = rng.integers(2, size=(batch, outputs))
    elif rng.random() < 0.3:
        layers.append(pick(rng, [cr.Sigmoid, cr.Softmax])() if outputs > 1 else cr.Sigmoid())

    net = cr.Network(layers, input_shape, loss, seed=seed, dtype=dtype)
    unsettle(net, rng)
    return Case(net, rng.normal(size=(batch, *input_shape)).astype(dtype), y)


def unsettle(net, rng):
    """Move everything off its tidy first value, where a wrong formula could pass unnoticed."""
    for values in (net.parameters, net.statistics):
        for name, array in values.items():
            values[name] = array + rng.uniform(-0.2, 0.2, array.shape) * (
                1 if array.ndim < 2 else 0.1
            )
    for name in net.statistics:
        if name.startswith("seen"):
            net.statistics[name] = 0
