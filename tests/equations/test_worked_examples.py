"""Published numbers, from the compiled code and from the evaluator alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.truth import evaluated_gradients, evaluated_output, input_gradient

import chainrule as cr

# Matt Mazur, "A Step by Step Backpropagation Example" (2015).
MAZUR = {
    "W1": [[0.15, 0.2], [0.25, 0.3]],
    "b1": [0.35, 0.35],
    "W2": [[0.4, 0.45], [0.5, 0.55]],
    "b2": [0.6, 0.6],
}
X, TARGET = np.array([[0.05, 0.1]]), np.array([[0.01, 0.99]])

# After Hung-yi Lee's "Backpropagation" slides, which give the activations to two places.
LEE = {"W1": [[1, -2], [-1, 1]], "b1": [1, 0], "W2": [[2, -1], [-2, -1]], "b2": [0, 0]}

outputs = pytest.mark.parametrize("output", [cr.Network.predict, evaluated_output])


def network(layers, shape, weights, loss="half_squared_error"):
    net = cr.Network(layers, shape, loss, dtype="float64")
    for name in net.parameters:
        net.parameters[name] = weights[name]
    return net


def perceptron(weights, layers=4):
    return network([cr.Dense(2), cr.Sigmoid(), cr.Dense(2), cr.Sigmoid()][:layers], 2, weights)


@outputs
@pytest.mark.parametrize(
    ("layers", "expected"),
    [(1, [0.3775, 0.3925]), (2, [0.593269992, 0.596884378]), (4, [0.75136507, 0.772928465])],
)
def test_mazur_forward(output, layers, expected):
    assert_allclose(output(perceptron(MAZUR, layers), X), [expected], rtol=0, atol=1e-8)


@pytest.mark.parametrize("gradients", [cr.Network.gradients, evaluated_gradients])
def test_mazur_loss_and_gradient(gradients):
    loss, found = gradients(perceptron(MAZUR), X, TARGET)
    assert loss == pytest.approx(0.298371109, abs=1e-8)
    assert found["W2"][0, 0] == pytest.approx(0.082167041, abs=1e-8)


def test_mazur_step():
    net = perceptron(MAZUR)
    net.fit(X, TARGET, optimizer=cr.SGD(0.5))
    first = [[0.149780716, 0.19956143], [0.24975114, 0.29950229]]
    second = [[0.35891648, 0.408666186], [0.51130127, 0.561370121]]
    assert_allclose(net.parameters["W1"], first, rtol=0, atol=1e-8)
    assert_allclose(net.parameters["W2"], second, rtol=0, atol=1e-8)


@outputs
@pytest.mark.parametrize(("layers", "expected"), [(2, [0.98, 0.12]), (4, [0.86, 0.11])])
def test_lee_activations(output, layers, expected):
    assert_array_equal(output(perceptron(LEE, layers), [[1, -1]]).round(2), [expected])


@outputs
def test_convolution(output):
    image = [[1, 0, 1, 1, 1], [1, 1, 0, 1, 0], [1, 1, 0, 0, 0], [0, 1, 0, 0, 1], [1, 1, 0, 0, 1]]
    kernel = np.reshape([[1, 1, 1], [0, 0, 0], [1, 1, 1]], (1, 3, 3, 1))
    net = network([cr.Conv2D(1, 3)], (5, 5, 1), {"K1": kernel, "b1": [0]})
    assert_allclose(output(net, [image])[0, ..., 0], [[4, 3, 3], [3, 3, 2], [4, 2, 1]])


@pytest.mark.parametrize(
    ("pooling", "value", "gradient"),
    [(cr.MaxPool2D(2), 4, [[0, 0], [0, 2]]), (cr.AvgPool2D(2), 2.5, [[0.5, 0.5], [0.5, 0.5]])],
)
def test_pooling(pooling, value, gradient):
    image = np.reshape([[1, 2], [3, 4]], (2, 2, 1))
    assert cr.Network([pooling], image.shape).predict([image]).item() == value
    assert_array_equal(input_gradient([pooling], image, arriving=2)[..., 0], gradient)
