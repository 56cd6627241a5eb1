"""One contract for every layer and loss, built in or a user's own.

Each is put behind a learned scale, whose gradient shows the gradient by the layer's input.
"""

import copy
import pickle
from dataclasses import dataclass, is_dataclass
from functools import partial

import numpy as np
import pytest
from support import by_hand as hand
from support import own_layers as own
from support import truth
from support.networks import unsettle

import chainrule as cr
from chainrule.nn import layers as built_in
from chainrule.nn.losses import LOSSES
from chainrule.runtime import reference
from chainrule.runtime.randomness import step_keys

SAMPLES = 11  # a batch of 8, and a short one of 3
FLAT, SIGNAL, IMAGE = (5,), (7, 2), (5, 6, 2)


class Scale(cr.Layer):
    def forward(self, x, scope):
        scale = scope.parameter("scale", x.shape, 1.0)
        return scope.define("S", x.shape, lambda *k: scale[k] * x[k])


@dataclass
class Row:
    """``output(x, *stored)`` is the layer's prediction, and ``cost(y, t)`` one sample's loss."""

    layers: object
    shape: tuple
    output: object
    loss: object = "half_squared_error"
    cost: object = lambda y, t: ((y - t) ** 2).sum() / 2
    targets: object = lambda rng, shape: rng.normal(size=shape)
    same_in_training: bool = True
    inputs: object = None  # draws whole numbers, which no scale comes before

    def make(self, dtype="float64"):
        rng = np.random.default_rng(1)
        layers = self.layers if isinstance(self.layers, list) else [self.layers]
        layers = layers if self.inputs else [Scale(), *layers]
        net = cr.Network(layers, self.shape, self.loss, dtype=dtype)
        unsettle(net, rng)
        x = (self.inputs or np.random.Generator.normal)(rng, size=(SAMPLES, *self.shape))
        return net, x, self.targets(rng, (SAMPLES, *net.output_shape))


def causal_mean(x):
    return np.stack([x[:, max(0, t - 2) : t + 1].mean(1) for t in range(x.shape[1])], 1)


def gated(x, W, b, gamma, beta, V, c, slope, mean, variance, seen):
    inner = x @ V.T + c
    gate = hand.sigmoid(hand.normalise(x @ W.T + b, mean, variance, gamma, beta))
    return gate * (x + np.where(inner > 0, inner, slope * inner))


def batch_norm(x, gamma, beta, mean, variance, seen):
    return hand.normalise(x, mean, variance, gamma, beta)


def layer_norm(x, gamma, beta):
    return hand.normalise(x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True), gamma, beta)


def fading_memory(x, rate, start):
    states = [start]
    for step in x.swapaxes(0, 1)[::-1]:
        states.append(rate * np.tanh(states[-1]) + step)
    return np.stack(states[:0:-1], 1)


def words(rng, size):
    return rng.integers(6, size=size)


def transformer_block(x, *stored):
    x = x + hand.attend(layer_norm(x, *stored[:2]), *stored[2:10], causal=True)
    W, b, V, c = stored[12:]
    return x + hand.gelu(layer_norm(x, *stored[10:12]) @ W.T + b) @ V.T + c


class Branches(cr.Layer):
    def forward(self, x, scope):
        row, column = scope.apply([cr.GlobalAvgPool()], x), scope.apply([cr.Dense(1)], x)
        joined = (
            scope.apply([merge()], (x, row, column)) for merge in (cr.Add, cr.Subtract, cr.Multiply)
        )
        return scope.apply([cr.Concat(0)], (*joined, x))


def branches(x, W, b):
    row, column = x.mean(1, keepdims=True), x @ W.T + b
    return np.concatenate([x + row + column, x - row - column, x * row * column, x], 1)


def table_embedding(x, first, last, E, V, scale, centre, factor, pick, low, slope, usual, *steps):
    tested, threshold, share = steps
    z = (x - centre) * factor
    u = z / np.sqrt(1 + z * z / 9)
    ramps = 0.6 * (np.clip(((x @ pick.T)[..., None] - low) * slope, 0, 1) - usual)
    pieces = np.einsum("fjb,nfb->nfj", V, ramps).reshape(len(x), -1)
    above = 3 * scale * ((x @ tested.T > threshold) - share)
    return np.hstack([3 * first * u[:, :1], 3 * last * u[:, 4:], x[:, 1:4] @ E.T, pieces, above])


def probabilities(rng, shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def on_softmax(shape, loss, cost):
    return Row(cr.Softmax(), shape, hand.softmax, loss, cost, probabilities)


def on_values(loss, cost):
    return Row([], FLAT, lambda x: x, loss, cost)


ROWS = {
    "dense": Row(cr.Dense(3), FLAT, lambda x, W, b: x @ W.T + b),
    "dense, no bias": Row(cr.Dense(3, bias=False), FLAT, lambda x, W: x @ W.T),
    "dense, on the last axis": Row(cr.Dense(3, init="glorot"), IMAGE, lambda x, W, b: x @ W.T + b),
    "transposed conv": Row(
        cr.ConvTranspose2D(2, (2, 3), (3, 2), ((0, 1), (1, 0)), bias=False),
        (3, 2, 2),
        lambda x, K: hand.stamp(x, K, (3, 2))[:, :-1, 1:],
    ),
    "transposed conv, same": Row(
        cr.ConvTranspose2D(3, 4, 2, "same"),
        (2, 3, 2),
        lambda x, K, b: hand.stamp(x, K, (2, 2))[:, 1:-1, 1:-1] + b,
    ),
    "attention": Row(cr.Attention(2), (3, 4), hand.attend),
    "position embedding": Row(cr.PositionEmbedding(), SIGNAL, lambda x, P: x + P),
    "transformer block": Row(cr.TransformerBlock(1, causal=True), (4, 3), transformer_block),
    "shared": Row(
        [tied := cr.Shared(cr.Dense(5)), cr.Tanh(), tied],
        FLAT,
        lambda x, W, b: np.tanh(x @ W.T + b) @ W.T + b,
    ),
    "merging": Row(Branches(), SIGNAL, branches),
    "conv": Row(cr.Conv2D(3, (3, 2)), IMAGE, hand.convolve),
    "conv, same, strided": Row(
        cr.Conv2D(2, 4, stride=2, padding="same"),
        IMAGE,
        lambda *a: hand.convolve(*a, stride=(2, 2), margins=[(1, 2), (1, 1)]),
    ),
    "conv, dilated, grouped": Row(
        cr.Conv2D(4, 2, padding=(1, 0), dilation=2, groups=2, bias=False),
        IMAGE,
        lambda *a: hand.convolve(*a, margins=[(1, 1), (0, 0)], dilation=(2, 2)),
    ),
    "conv 1d": Row(
        cr.Conv1D(3, 2, stride=3, padding=((2, 0),)),
        SIGNAL,
        lambda *a: hand.convolve(*a, stride=[3], margins=[(2, 0)]),
    ),
    "max pool": Row(cr.MaxPool2D(2), IMAGE, lambda x: hand.pool(x, np.max, (2, 2))),
    "max pool, padded": Row(
        cr.MaxPool2D(3, 2, "same"),
        IMAGE,
        lambda x: hand.pool(x, np.nanmax, (3, 3), (2, 2), [(1, 1), (0, 1)]),
    ),
    "max pool 1d": Row(cr.MaxPool1D(3, 1), SIGNAL, lambda x: hand.pool(x, np.max, [3], [1])),
    "avg pool, padded": Row(
        cr.AvgPool2D(2, padding="same"),
        IMAGE,
        lambda x: hand.pool(x, np.nanmean, (2, 2), margins=[(0, 1), (0, 0)]),
    ),
    "avg pool 1d": Row(
        cr.AvgPool1D(3, 2, 1, count_padding=True),
        SIGNAL,
        lambda x: hand.pool(x, np.mean, [3], [2], [(1, 1)], fill=0),
    ),
    "global pool": Row(cr.GlobalAvgPool(), IMAGE, lambda x: x.mean((1, 2))),
    "flatten": Row(cr.Flatten(), IMAGE, lambda x: x.reshape(-1, 60)),
    "reshape": Row(cr.Reshape((4, -1)), IMAGE, lambda x: x.reshape(-1, 4, 15)),
    "upsample": Row(cr.Upsample2D((2, 3)), IMAGE, lambda x: x.repeat(2, 1).repeat(3, 2)),
    "rescale": Row(cr.Rescale(0.5, -1), FLAT, lambda x: x / 2 - 1),
    "relu": Row(cr.ReLU(), FLAT, lambda x: np.maximum(x, 0)),
    "leaky relu": Row(cr.LeakyReLU(0.2), FLAT, lambda x: np.maximum(x, x / 5)),
    "gelu": Row(cr.GELU(), FLAT, hand.gelu),
    "silu": Row(cr.SiLU(), FLAT, lambda x: x * hand.sigmoid(x)),
    "tanh": Row(cr.Tanh(), FLAT, np.tanh),
    "sigmoid": Row(cr.Sigmoid(), FLAT, hand.sigmoid),
    "softmax": Row(cr.Softmax(), FLAT, hand.softmax),
    "dropout": Row(cr.Dropout(0.4), FLAT, lambda x: x, same_in_training=False),
    "batch norm": Row(cr.BatchNorm(), IMAGE, batch_norm, same_in_training=False),
    "layer norm": Row(cr.LayerNorm(), (2, 5), layer_norm),
    "gated dense": Row(
        cr.GatedDense(3),
        FLAT,
        lambda x, W, V, b: (
            (x @ W.T + b) * hand.sigmoid(x @ W.T + b) * (1 + 2 * np.tanh(x @ V.T / 2))
        ),
    ),
    "table embedding": Row(cr.TableEmbedding(2, 3, 2, ((1, 4),)), FLAT, table_embedding),
    "ensemble": Row(
        cr.Ensemble([cr.Dense(3), cr.Dropout(0.3), cr.Softmax()], 2),
        FLAT,
        lambda x, W, b: hand.softmax(np.einsum("moi,ni->nmo", W, x) + b).mean(axis=1),
        same_in_training=False,
    ),
    "residual": Row(
        cr.Residual([cr.Dense(5), cr.Tanh()]), FLAT, lambda x, W, b: x + np.tanh(x @ W.T + b)
    ),
    "residual, projected": Row(
        cr.Residual([cr.Dense(3), cr.Tanh()], cr.Dense(3)),
        FLAT,
        lambda x, W, b, V, c: np.tanh(x @ W.T + b) + x @ V.T + c,
    ),
    "embedding": Row(cr.Embedding(6, 3), (2, 4), lambda x, E: E[x], inputs=words),
    "embedding, padded": Row(
        [cr.Embedding(6, 3, padding=2), cr.GlobalAvgPool()],
        FLAT,
        lambda x, E: np.array([E[row[row != 2]].mean(0) for row in x]),
        inputs=words,
    ),
    "masking": Row([cr.Masking(), cr.GlobalAvgPool()], SIGNAL, lambda x: x.mean(1)),
    "rnn": Row(cr.RNN(3), SIGNAL, partial(hand.recur, hand.rnn_cell, False)),
    "lstm": Row(cr.LSTM(3, sequence=True), SIGNAL, partial(hand.recur, hand.lstm_cell, True)),
    "gru": Row(cr.GRU(3), SIGNAL, partial(hand.recur, hand.gru_cell, False)),
    "own recurrence": Row(own.FadingMemory(), SIGNAL, fading_memory),
    "own lookup": Row(own.Codebook(), FLAT, lambda x, E: E[x.argmax(1)] * x.max(1, keepdims=True)),
    "own activation": Row(own.Mish(), FLAT, lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    "own parameter": Row(own.PReLU(), SIGNAL, lambda x, a: np.where(x > 0, x, a * x)),
    "own maximum": Row(own.Maxout(3), FLAT, lambda x, W, b: (x @ W.T + b).reshape(-1, 3, 2).max(2)),
    "own padding": Row(own.CausalMean(), SIGNAL, causal_mean),
    "own backward": Row(own.Cube(), FLAT, lambda x, a: a * x**3),
    "own noise": Row(own.Jitter(), FLAT, lambda x: x, same_in_training=False),
    "own statistic": Row(own.Centre(), FLAT, lambda x, c: x - c, same_in_training=False),
    "own attention": Row(own.Attention(), SIGNAL, lambda x: hand.softmax(x @ x.mT) @ x),
    "own block": Row(own.Gated(), FLAT, gated, same_in_training=False),
    "mse": on_values("mse", lambda y, t: np.mean((y - t) ** 2)),
    "mae": on_values("mae", lambda y, t: np.mean(abs(y - t))),
    "huber": on_values(
        cr.Huber(0.5),
        lambda y, t: np.mean(np.where(abs(y - t) < 0.5, (y - t) ** 2 / 2, abs(y - t) / 2 - 1 / 8)),
    ),
    "cross entropy": on_softmax(FLAT, "cross_entropy", lambda y, t: -t @ np.log(y)),
    "cross entropy, by position": on_softmax(
        SIGNAL, "cross_entropy", lambda y, t: -(t * np.log(y)).sum(-1).mean()
    ),
    "binary cross entropy": Row(
        cr.Sigmoid(),
        FLAT,
        hand.sigmoid,
        "binary_cross_entropy",
        lambda y, t: -np.mean(t * np.log(y) + (1 - t) * np.log(1 - y)),
        lambda rng, shape: rng.random(shape),
    ),
    "own pointwise loss": on_values(own.LogCosh(), lambda y, t: np.mean(np.log(np.cosh(y - t)))),
    "own loss": on_values(
        own.CosineDistance(), lambda y, t: 1 - y @ t / np.linalg.norm(y) / np.linalg.norm(t)
    ),
    "own cross entropy": on_softmax(
        FLAT, own.Focal(), lambda y, t: -t @ ((1 - y) ** 2 * np.log(y))
    ),
}


@pytest.fixture(params=ROWS.values(), ids=ROWS, scope="module")
def row(request):
    """One row goes through all of the tests before the next, while its code is still cached."""
    return request.param


def test_no_layer_or_loss_is_left_out():
    nets = [row.make()[0] for row in ROWS.values()]
    layers = {kind for name in built_in.__all__ if is_dataclass(kind := getattr(built_in, name))}
    assert layers <= {type(p.layer) for net in nets for p in net.architecture.forward.placed}
    assert set(map(type, LOSSES.values())) <= {type(net.loss) for net in nets}


def test_prediction_and_loss_are_those_written_out_by_hand(row):
    net, x, y = row.make()
    stored = [*net.parameters.values(), *net.statistics.values()]
    expected = row.output(x if row.inputs else x * stored.pop(0), *stored)
    assert truth.relative_error(net.predict(x), expected) < 1e-12
    assert truth.relative_error(truth.evaluated_output(net, x), expected) < 1e-12

    loss = np.mean(list(map(row.cost, expected, y)))
    assert truth.evaluated_loss(net, x, y, training=False) == pytest.approx(loss, 1e-12)
    assert (truth.evaluated_loss(net, x, y) == pytest.approx(loss, 1e-12)) == row.same_in_training


def test_compiled_gradients_match_finite_differences_and_the_evaluator(row):
    net, x, y = row.make()
    loss, gradients = net.gradients(x, y)
    expected_loss, expected = truth.evaluated_gradients(net, x, y)
    assert loss == pytest.approx(expected_loss, 1e-12)
    assert truth.relative_error(gradients, expected) < 1e-12
    rng = np.random.default_rng(2)
    for name, gradient in gradients.items():
        direction = rng.normal(size=gradient.shape)
        slope = truth.slope_along(net, x, y, name, direction)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6, abs=1e-7), name


def test_a_short_batch_in_single_precision_takes_the_evaluators_step(row, monkeypatch):
    net, x, y = row.make("float32")
    with monkeypatch.context() as patch:  # the evaluator is to draw the second step's noise
        patch.setattr(reference, "step_keys", lambda seed, steps: step_keys(seed, steps + 1))
        _, gradients = truth.evaluated_gradients(net, x[8:], y[8:])
    before = dict(net.parameters)
    # The full batch has no weight: it only leaves its values in the lanes that then stand idle.
    weights = np.arange(SAMPLES) >= 8
    net.fit(x, y, batch_size=8, shuffle=False, sample_weight=weights, optimizer=cr.SGD(64.0))
    steps = {name: (before[name] - now) / 64 for name, now in net.parameters.items()}
    assert truth.relative_error(steps, gradients) < 1e-5


def test_a_saved_pickled_or_copied_network_is_the_same(row, tmp_path):
    net, x, y = row.make()
    net.save(tmp_path / "net.safetensors")
    loaded = cr.load(tmp_path / "net.safetensors")
    loss, gradients = net.gradients(x, y)
    for twin in (loaded, pickle.loads(pickle.dumps(net)), copy.deepcopy(loaded)):
        assert twin.summary() == net.summary()
        np.testing.assert_equal(twin.predict(x), net.predict(x))
        np.testing.assert_equal(twin.gradients(x, y), (loss, gradients))
