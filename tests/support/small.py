"""Small networks and data that several tests share, so that their code is compiled once."""

import numpy as np

import chainrule as cr


def linear(seed=0):
    """Its gradient is short enough to write out: see ``linear_gradient``."""
    return cr.Network([cr.Dense(2)], 3, "half_squared_error", seed=seed, dtype="float64")


def linear_data(samples=8):
    rng = np.random.default_rng(0)
    return rng.normal(size=(samples, 3)), rng.normal(size=(samples, 2))


def linear_weights(net):
    """``W`` with ``b`` as its last column."""
    return np.column_stack([net.parameters["W1"], net.parameters["b1"]])


def linear_gradient(weights, x, y):
    x = np.column_stack([x, np.ones(len(x))])
    return (x @ weights.T - y).T @ x / len(x)


def classifier(seed=0):
    layers = [cr.Dense(8), cr.ReLU(), cr.Dense(3), cr.Softmax()]
    return cr.Network(layers, 4, seed=seed, dtype="float64")


def blobs(samples=96, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=samples)
    return rng.normal(size=(samples, 4)) + 2 * np.eye(4)[y], y


def state(net):
    return {**net.parameters, **net.statistics}


def assert_same_state(one, other):
    np.testing.assert_equal(state(one), state(other))
