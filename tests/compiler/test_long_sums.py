"""Sums of very many terms in float32. Equal terms are the worst case: they all round one way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.truth import evaluated_gradients, relative_error

import chainrule as cr

pytestmark = pytest.mark.processor


def filled(value, *shape):
    return np.full(shape, value, "f4")


@pytest.mark.parametrize(
    ("samples", "shape"),
    [
        (1, (2048, 2048, 1)),
        (1, (301, 299, 3)),
        (16, (40_001, 1)),
        (1, (1000, 16)),
        (2, (9, 9001, 5)),
    ],
)
def test_the_mean_of_a_large_image(samples, shape):
    net = cr.Network([cr.GlobalAvgPool()], shape)
    assert_allclose(net.predict(filled(0.7, samples, *shape)), 0.7, rtol=1e-5)


@pytest.mark.parametrize(("samples", "units"), [(1, 1), (1, 16), (16, 3)])
def test_a_dense_layer_with_many_inputs(samples, units):
    net = cr.Network([cr.Dense(units)], 100_003)
    net.parameters["W1"] = filled(0.1, units, 100_003)
    assert_allclose(net.predict(filled(0.7, samples, 100_003)), 7000.21, rtol=1e-5)


def test_softmax_over_many_classes():
    x = filled(-0.3, 16, 50_000)
    x[:, 0] = 0
    found = cr.Network([cr.Softmax()], 50_000).predict(x)
    assert_allclose(found.sum(axis=1, dtype=float), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("layers", "shape", "threads"),
    [
        ([cr.Dense(2)], (400_000, 3), 1),
        ([cr.Dense(2)], (400_000, 3), 3),
        ([cr.Dense(20)], (100_000, 20), 2),
        ([cr.Conv1D(2, 3)], (1, 500_000, 1), 1),
        ([cr.Conv1D(2, 3)], (1, 500_000, 1), 2),
        ([cr.Conv2D(3, 2)], (16, 150, 150, 2), 1),
        ([cr.BatchNorm()], (1, 700, 700, 1), 1),
        ([cr.BatchNorm()], (16, 150, 150, 2), 2),
        ([cr.BatchNorm()], (300_000, 2), 1),
    ],
)
def test_the_loss_and_gradients_of_a_huge_batch_or_image(layers, shape, threads):
    net, x = cr.Network(layers, shape[1:], "mse"), filled(0.7, *shape)
    x.reshape(-1, shape[-1])[::2] = 0.1
    y = filled(-3.3, len(x), *net.output_shape)
    loss, gradients = net.gradients(x, y, threads=threads)
    true_loss, true_gradients = evaluated_gradients(net, x, y)
    assert loss == pytest.approx(true_loss, rel=1e-5)
    assert relative_error(gradients, true_gradients) < 1e-5


def test_a_long_sum_that_overflows_is_infinite():
    net = cr.Network([cr.Dense(1)], 1, "mse")
    net.parameters["W1"] = [[1e30]]
    assert net.gradients(filled(1, 2**17, 1), filled(0, 2**17, 1))[0] == np.inf
