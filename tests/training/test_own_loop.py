"""``net.trainer(...).step(x, y)``, and losses that use a derivative."""

import copy

import numpy as np
import pytest
from support import truth
from support.networks import unsettle

import chainrule as cr

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 3)), RNG.integers(2, size=12)


def classifier():
    layers = [cr.Dense(4), cr.Dropout(0.2), cr.Tanh(), cr.Dense(2), cr.Softmax()]
    return cr.Network(layers, 3, dtype="float64")


def test_steps_are_those_of_fit():
    net, fitted, adam = classifier(), classifier(), cr.Adam(cr.Cosine(0.1))
    history = fitted.fit(X, Y, epochs=5, optimizer=adam)
    trainer = net.trainer(adam, steps=5)
    assert [trainer.step(X, Y) for _ in range(5)] == history["loss"]
    assert (trainer.metrics, trainer.steps, net.steps_trained) == (history.latest(), 5, 5)
    np.testing.assert_equal(dict(net.parameters), dict(fitted.parameters))


def test_momentum_outlives_other_batch_sizes_and_a_bad_batch():
    net = cr.Network([cr.Dense(1, bias=False, init=0)], 1, "half_squared_error", dtype="float64")
    trainer, w, velocity = net.trainer(cr.SGD(0.1, momentum=0.9)), 0, 0
    for size in (1, 3, 2):
        trainer.step(np.ones(size), np.ones(size))
        with pytest.raises(ValueError, match="not finite"):
            trainer.step([np.nan], [1])
        velocity = 0.9 * velocity + w - 1
        w -= 0.1 * velocity
    assert net.parameters["W1"].item() == pytest.approx(w, 1e-12)


def test_a_step_that_diverges_leaves_the_weights_as_they_were():
    net = cr.Network([cr.Dense(1)], 1)
    trainer, before = net.trainer(cr.SGD(1e30)), dict(net.parameters)
    with pytest.raises(cr.Diverged):
        trainer.step([1e10], [0])
    np.testing.assert_equal(dict(net.parameters), before)
    assert trainer.step([0], [0]) == 0


def test_training_through_another_network_reads_its_present_weights_and_leaves_them():
    first = [cr.Dense(2, bias=False), cr.BatchNorm()]
    second = [cr.Dense(3), cr.BatchNorm(), cr.Tanh(), cr.Dense(1), cr.Sigmoid()]
    generator, judge = cr.Network(first, 3, dtype="float64"), cr.Network(second, 2, dtype="float64")
    both = cr.Network(first + second, 3, dtype="float64")
    trainer = generator.trainer(cr.SGD(0.5), through=judge)
    for _ in range(2):
        unsettle(judge, RNG)
        before = copy.copy(judge)
        for kind in ("parameters", "statistics"):
            ours = getattr(both, kind)
            values = [*getattr(generator, kind).values(), *getattr(judge, kind).values()]
            ours.update(dict(zip(ours, values, strict=True)))
        frozen = list(both.parameters)[len(generator.parameters) :]
        history = both.fit(X, Y, optimizer=cr.SGD(0.5), frozen=frozen)
        assert trainer.step(X, Y) == pytest.approx(history["loss"][0], 1e-12)
        for name, array in generator.weights.arrays.items():
            np.testing.assert_allclose(array, both.weights[name], rtol=1e-12, atol=1e-15)
        np.testing.assert_equal(judge.weights.arrays, before.weights.arrays)


def test_a_trainer_names_what_it_lacks():
    with pytest.raises(ValueError, match="pass steps="):
        classifier().trainer(cr.Adam(cr.Cosine(0.1)))
    with pytest.raises(ValueError, match=r"of shape \(2,\), but the one after it takes float64"):
        classifier().trainer(through=classifier())


class Poisson(cr.Loss):
    """The squared error of the Laplacian."""

    def forward(self, u, t, scope):
        slope = scope.derivative(u, scope.input)
        parts = (scope.define("part", (), lambda i=i: slope[i]) for i in range(2))
        a, b = (scope.derivative(part, scope.input) for part in parts)
        return scope.define("ℓ", (), lambda: (a[0] + b[1] - t[0]) ** 2)


def test_a_loss_on_second_derivatives_trains_and_is_saved(tmp_path):
    net = cr.Network([cr.Dense(3), cr.Tanh(), cr.Dense(1)], 2, Poisson(), dtype="float64")
    unsettle(net, RNG)
    W, b, V, _ = net.parameters.values()
    h = np.tanh(X[:, :2] @ W.T + b)
    laplacian = -2 * h * (1 - h**2) * (W**2).sum(1) @ V[0]
    loss, gradients = net.gradients(X[:, :2], Y)
    assert loss == pytest.approx(np.mean((laplacian - Y) ** 2), 1e-12)
    for name, gradient in gradients.items():
        direction = RNG.normal(size=gradient.shape)
        slope = truth.slope_along(net, X[:, :2], Y, name, direction)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6, abs=1e-7)
    net.save(tmp_path / "net.safetensors")
    loaded = cr.load(tmp_path / "net.safetensors")
    np.testing.assert_equal(loaded.gradients(X[:, :2], Y), (loss, gradients))
