"""The derived backward equations are the textbooks', in print and in value."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import chainrule as cr

DENSE = [cr.Dense(3), cr.Sigmoid(), cr.Dense(2)]
CONV = [cr.Conv2D(1, 2), cr.ReLU(), cr.Conv2D(1, 3)]


def lines(sheet):
    return [line.strip() for line in sheet.splitlines()]


def test_a_dense_networks_sheet():
    assert lines(cr.Network([*DENSE, cr.Softmax()], 2).equations().split("Backward\n")[1]) == [
        "∂L/∂Z2 = 1/N · (ŷ − y)",
        "∂L/∂W2 = Σ(n) ∂L/∂Z2 · A1ᵀ",
        "∂L/∂b2 = Σ(n) ∂L/∂Z2",
        "∂L/∂A1 = W2ᵀ · ∂L/∂Z2",
        "∂L/∂Z1 = ∂L/∂A1 ⊙ σ(Z1) ⊙ (1 − σ(Z1))",
        "∂L/∂W1 = Σ(n) ∂L/∂Z1 · Xᵀ",
        "∂L/∂b1 = Σ(n) ∂L/∂Z1",
    ]


@pytest.mark.parametrize(
    ("layers", "shape", "loss", "line"),
    [
        (DENSE, 2, "half_squared_error", "∂L/∂ŷ = 1/N · (ŷ − y)"),
        ([cr.Dense(1), cr.Sigmoid()], 2, None, "∂L/∂Z1 = 1/N · (ŷ − y)"),
        ([cr.Dense(2), cr.Tanh()], 2, None, "∂L/∂Z1 = ∂L/∂ŷ ⊙ (1 − tanh(Z1)²)"),
        (CONV, (6, 6, 1), None, "∂L/∂Z1 = ∂L/∂A1 ⊙ [Z1 > 0]"),
        (CONV, (6, 6, 1), None, "∂L/∂K1 = Σ(n) X ⋆ ∂L/∂Z1"),
        (CONV, (6, 6, 1), None, "∂L/∂A1 = pad(∂L/∂ŷ) ⋆ rot180(K2)"),
        (
            [cr.Conv1D(1, 3, stride=2, bias=False)],  # ⋆ would hide the stride
            (9, 1),
            None,
            "ŷ[i, f] = Σ(u, c) X[2i + u, c] · K1[f, u, c]",
        ),
    ],
)
def test_textbook_lines(layers, shape, loss, line):
    assert line in lines(cr.Network(layers, shape, loss).equations())


def test_the_sheet_with_indices_and_as_latex():
    sheet = cr.Network(DENSE, 2).equations()
    assert "∂L/∂A1[i] = Σ(o) ∂L/∂ŷ[o] · W2[o, i]" in lines(sheet.with_indices())
    assert r"{W^{(2)}}^{\top} \cdot \frac{\partial L}{\partial \hat{y}}" in sheet.latex()


def test_the_dense_forms_give_the_gradients():
    net, x = cr.Network([*DENSE, cr.Softmax()], 2), np.array([0.3, -1.2])
    trace = net.trace(x, 1)
    a, y_hat = trace.values["A1"][0], trace.values["A2"][0]
    dZ2 = y_hat - [0, 1]
    dZ1 = net.parameters["W2"].T @ dZ2 * a * (1 - a)
    np.testing.assert_allclose(trace.gradients["W2"], np.outer(dZ2, a))
    np.testing.assert_allclose(trace.gradients["W1"], np.outer(dZ1, x))


def test_the_convolution_forms_give_the_gradients():
    def slide(image, kernel):
        return (sliding_window_view(image, kernel.shape) * kernel).sum(axis=(2, 3))

    net, rng = cr.Network([cr.Conv2D(1, 3)], (6, 7, 1)), np.random.default_rng(0)
    x = rng.normal(size=(6, 7))
    trace = net.trace(x, rng.normal(size=(4, 5)))
    dZ, K = trace.gradients["Z1"].squeeze(), net.parameters["K1"].squeeze()
    np.testing.assert_allclose(trace.gradients["K1"].squeeze(), slide(x, dZ))
    np.testing.assert_allclose(trace.gradients["X"].squeeze(), slide(np.pad(dZ, 2), np.rot90(K, 2)))
