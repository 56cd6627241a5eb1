"""Small networks of every kind that the glass box must open, each with data."""

import numpy as np

import chainrule as cr
from chainrule.explain.random_data import random_inputs, random_targets

from . import own_layers
from .networks import pick, unsettle


class Curvature(cr.Loss):
    def forward(self, u, t, scope):
        second = scope.derivative(scope.derivative(u, scope.input), scope.input)
        return scope.define("ℓ", (), lambda: (second[0] + u[0] - t[0]) ** 2)


def chain(layers, shape, loss=None):
    return cr.Network(layers, shape, loss, dtype="float64")


def graph(inputs, outputs, **options):
    return cr.Network.from_graph(inputs, outputs, dtype="float64", **options)


def unet():
    x = cr.Input((8, 8, 1))
    skip = cr.ReLU()(cr.Conv2D(2, 3, padding="same")(x))
    low = cr.Conv2D(3, 3, padding="same")(cr.MaxPool2D(2)(skip))
    up = cr.ConvTranspose2D(2, 3, stride=2, padding="same")(low)
    return graph(x, cr.Sigmoid()(cr.Conv2D(1, 1)(cr.concat([skip, up]))))


def twins():
    """Two inputs through the same weights, and two outputs."""
    a, b, shared = cr.Input(3), cr.Input(3), cr.Shared([cr.Dense(4), cr.Tanh()])
    left, right = shared(a), shared(b)
    joined = left * right
    outputs = [cr.Dense(1)(joined + (left - right)), cr.Softmax()(cr.Dense(3)(joined))]
    return graph([a, b], outputs, loss_weights=[0.5, 2])


def random_graph(seed):
    """Words and measurements, through layers that each read any earlier sequences."""
    rng = np.random.default_rng(seed)
    words, measured = cr.Input(5), cr.Input((5, 4))
    shared = cr.Shared(cr.GRU(4, sequence=True))
    made = [cr.Embedding(6, 4, padding=pick(rng, [0, None]))(words), measured]
    singles = [cr.RNN(4, True), cr.LSTM(4, True), shared, shared, cr.PositionEmbedding()]
    pairs = [cr.Add(), cr.Multiply(), cr.Attention(2, causal=True)]
    made.append(pick(rng, pairs)(made))
    for _ in range(3):
        made.append(pick(rng, pairs)([pick(rng, singles)(made[-1]), pick(rng, made)]))
    last = cr.GlobalAvgPool()(cr.concat([made[-1], pick(rng, made)]))
    return graph([words, measured], [cr.Softmax()(cr.Dense(3)(made[-1])), cr.Dense(2)(last)])


NETWORKS = {
    "unet": unet,
    "twins": twins,
    "lstm": lambda: chain(
        [cr.Embedding(7, 3, padding=0), cr.RNN(2, True), cr.LSTM(3), cr.Dense(1)], 6
    ),
    "transformer": lambda: chain(
        [
            cr.Embedding(5, 4, padding=0),
            cr.PositionEmbedding(),
            cr.TransformerBlock(2, causal=True),
            cr.Dense(5),
            cr.Softmax(),
        ],
        4,
    ),
    "own": lambda: chain(
        [own_layers.FadingMemory(), cr.Masking(), cr.GRU(4), own_layers.Codebook()], (5, 2)
    ),
    "curvature": lambda: chain([cr.Dense(3), cr.Tanh(), cr.Dense(1)], 1, Curvature()),
    "random": lambda: random_graph(0),
}


def with_data(net, samples):
    rng = np.random.default_rng(samples)
    unsettle(net, rng)
    return net, *(draw(net.architecture, samples, rng) for draw in (random_inputs, random_targets))


def case(name):
    """One sample has no axis for the samples, so both kinds are tried."""
    return with_data(NETWORKS[name](), 1 + list(NETWORKS).index(name) % 2)
