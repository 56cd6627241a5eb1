import numpy as np
import pytest

import chainrule as cr


def test_a_linear_models_contributions_are_weight_times_input():
    net, x = (
        cr.Network([cr.Dense(3), cr.Softmax()], 4),
        np.array([[1.0, -2, 0.5, 3], [0, 1, 1, -3]]),
    )
    found = net.trace(x, [0, 0]).attribution()
    assert (found.chosen == net.predict(x).argmax(axis=1)).all()
    np.testing.assert_allclose(found.contributions, net.parameters["W1"][found.chosen] * x)


def test_contributions_add_up_to_the_score_of_the_predicted_class():
    net = cr.Network([cr.Dense(8), cr.Tanh(), cr.Dropout(0.5), cr.Dense(1), cr.Sigmoid()], 4)
    net.parameters["b1"] = np.linspace(-1, 1, 8)
    x = np.random.default_rng(0).normal(size=(6, 4))
    found, p = net.trace(x, np.ones(6)).attribution(), net.predict(x)[:, 0]
    np.testing.assert_allclose(found.score, np.abs(np.log(p / (1 - p))), atol=1e-5)
    np.testing.assert_allclose(found.contributions.sum(1), found.score - found.baseline, atol=1e-4)


def test_grad_cam_is_the_class_activation_map_after_global_pooling():
    """Selvaraju et al. (2017) show that for such a network the two are the same."""
    layers = [cr.Conv2D(4, 3), cr.ReLU(), cr.GlobalAvgPool(), cr.Dense(3)]
    net = cr.Network(layers, (7, 7, 2), dtype="float64")
    x = np.random.default_rng(0).normal(size=(1, 7, 7, 2))
    trace = net.trace(x, [[0, 0, 0]])
    found = trace.attribution()
    (best,) = found.chosen
    expected = np.maximum(trace.values["A1"] @ net.parameters["W2"][best], 0) / 25
    assert expected.any()
    np.testing.assert_allclose(found.grad_cam, expected, atol=1e-12)
    steps = np.zeros((2, 7, 7, 2))
    steps[:, 3, 4] = 1e-6 * np.eye(2)
    slopes = (net.predict(x + steps) - net.predict(x - steps))[:, best] / 2e-6
    assert found.saliency[0, 3, 4] == pytest.approx(np.abs(slopes).max(), rel=1e-5)


def test_dead_and_saturated_units_are_pointed_out():
    layers = [cr.Rescale(1e-3), cr.Dense(3), cr.ReLU(), cr.Dense(2), cr.Sigmoid(), cr.Dense(1)]
    net = cr.Network(layers, 2)
    net.parameters.update({"b1": [1, -5, 1], "b2": [12, 0]})
    trace = net.trace(np.eye(2), [0, 1])
    found = {
        row.layer: (row.dead, row.saturated) for row in trace.health() if row.dead + row.saturated
    }
    assert found == {"ReLU()": ([1], []), "Sigmoid()": ([], [0])}
    size = np.linalg.norm(trace.gradients["W1"]) / np.sqrt(6)
    assert trace.health()[1].sizes["W1"] == pytest.approx(size)
