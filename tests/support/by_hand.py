"""Each layer's forward pass in plain NumPy loops. Nothing here comes from chainrule."""

import math

import numpy as np


def windows(x, size, stride, margins, dilation, fill):
    """(samples, *extent, channels) to (samples, *positions, *size, channels)."""
    padded = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    spans = [d * (n - 1) + 1 for n, d in zip(size, dilation, strict=True)]
    axes = zip(padded.shape[1:-1], spans, stride, strict=True)
    positions = [(length - span) // step + 1 for length, span, step in axes]
    found = np.empty((len(x), *positions, *size, x.shape[-1]))
    for at in np.ndindex(*positions):
        parts = zip(at, stride, spans, dilation, strict=True)
        found[:, *at] = padded[:, *(slice(i * s, i * s + span, d) for i, s, span, d in parts)]
    return found


def convolve(x, K, b=0, stride=None, margins=None, dilation=None):
    size = K.shape[1:-1]
    ones, groups = [1] * len(size), x.shape[-1] // K.shape[-1]
    seen = windows(x, size, stride or ones, margins or [(0, 0)] * len(size), dilation or ones, 0)
    pairs = zip(np.split(seen, groups, -1), np.split(K, groups), strict=True)
    parts = [np.tensordot(part, np.moveaxis(k, 0, -1), len(size) + 1) for part, k in pairs]
    return np.concatenate(parts, -1) + b


def pool(x, summary, size, stride=None, margins=None, fill=np.nan):
    axes = len(size)
    seen = windows(x, size, stride or size, margins or [(0, 0)] * axes, [1] * axes, fill)
    return summary(seen, axis=tuple(range(1 + axes, 1 + 2 * axes)))


def normalise(x, mean, variance, gamma, beta):
    return gamma * (x - mean) / np.sqrt(variance + 1e-5) + beta


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)


def gelu(z):
    return z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2


def recur(cell, sequence, x, W, U, b, c):
    """``cell(from the input, from the state, h, memory)`` gives the next ``(h, memory)``."""
    h = memory = np.zeros((len(x), U.shape[-1]))
    states = []
    for step in x.swapaxes(0, 1):
        h, memory = cell(step @ W.mT + b[..., None, :], h @ U.mT + c[..., None, :], h, memory)
        states.append(h)
    return np.stack(states, 1) if sequence else h


def rnn_cell(given, recalled, h, memory):
    return np.tanh(given + recalled), memory


def lstm_cell(given, recalled, h, memory):
    i, f, g, o = given + recalled
    memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(memory), memory


def gru_cell(given, recalled, h, memory):
    r, z = sigmoid(given[:2] + recalled[:2])
    return (1 - z) * np.tanh(given[2] + r * recalled[2]) + z * h, memory


def stamp(x, K, stride):
    """A transposed convolution, with nothing cut off."""
    (samples, height, width, _), (filters, down, across, _) = x.shape, K.shape
    shape = stride[0] * (height - 1) + down, stride[1] * (width - 1) + across
    y = np.zeros((samples, *shape, filters))
    for i, j in np.ndindex(height, width):
        top, left = stride[0] * i, stride[1] * j
        y[:, top : top + down, left : left + across] += np.einsum("nc,fuvc->nuvf", x[:, i, j], K)
    return y


def attend(x, Wq, bq, Wk, bk, Wv, bv, Wo, bo, causal=False, source=None):
    y, source = bo, x if source is None else source
    for h in range(len(Wq)):
        q, k, v = x @ Wq[h].T + bq[h], source @ Wk[h].T + bk[h], source @ Wv[h].T + bv[h]
        scores = q @ k.mT / np.sqrt(q.shape[-1])
        if causal:
            scores = np.where(np.tri(x.shape[1]), scores, -np.inf)
        y = y + softmax(scores) @ v @ Wo[:, h].T
    return y
