"""Cases that other libraries have got wrong: batch norm, dropout and divergence."""

import numpy as np
import pytest
from support.small import assert_same_state, linear, linear_data, linear_gradient, linear_weights

import chainrule as cr


def normaliser(shape=3):
    return cr.Network([cr.BatchNorm()], shape)


def test_batch_norms_variance_survives_a_large_offset():
    x = (np.random.default_rng(0).normal(size=(32, 3)) + np.array([0, 1e4, 1e6])).astype("f4")
    net = normaliser()
    net.fit(x, np.zeros((32, 3)))
    np.testing.assert_allclose(net.statistics["variance1"], x.var(0, dtype=float), rtol=1e-5)


@pytest.mark.parametrize("layer", [cr.BatchNorm(), cr.LayerNorm()])
def test_a_constant_channel_gives_beta(layer):
    net, x = cr.Network([layer], 3), np.full((27, 3), 12345.678, "f4")
    net.parameters["beta1"] = beta = np.array([0.5, -1, 2])
    assert net.fit(x, np.tile(beta, (27, 1)), epochs=2)["loss"] == [0, 0]
    np.testing.assert_equal(net.predict(x[:1])[0], beta)


def test_after_one_step_prediction_agrees_with_training():
    net, x = normaliser(), np.random.default_rng(0).normal(50, 7, (32, 3))
    target = (x - x.mean(0)) / x.std(0)
    assert net.fit(x, target, optimizer=cr.SGD(0.0))["loss"][0] < 1e-10
    np.testing.assert_allclose(net.predict(x), target, atol=1e-5)


def test_running_statistics_weigh_every_sample_alike_even_a_last_one_on_its_own():
    net = cr.Network([cr.BatchNorm(momentum=0)], 3, dtype="float64")
    x = np.sort(np.random.default_rng(0).normal(5, 2, (65, 3)), axis=0)
    net.fit(x, x, shuffle=False)
    np.testing.assert_allclose(net.statistics["mean1"], x.mean(0), rtol=1e-12)
    np.testing.assert_allclose(net.statistics["variance1"], x.var(0), rtol=1e-12)


def test_running_statistics_forget_at_the_rate_of_the_momentum():
    net, x = normaliser(), np.repeat([0.0, 1.0], [32 * 300, 32 * 3])[:, None] * np.ones(3)
    net.fit(x, x, shuffle=False)
    np.testing.assert_allclose(net.statistics["mean1"], 1 - 0.9**3, rtol=1e-5)


def test_batch_norm_refuses_batches_of_one_only_where_they_would_teach_nothing():
    x = np.random.default_rng(0).normal(size=(4, 5, 3))
    with pytest.raises(ValueError, match="larger batch_size, or LayerNorm"):
        normaliser().fit(x[:, 0], x[:, 0], batch_size=1)
    assert normaliser((5, 3)).fit(x, x, batch_size=1).epochs == 1


def test_dropout_keeps_the_mean_and_draws_afresh_for_every_value_sample_step_and_layer():
    layers = [cr.Dense(2000), cr.Dropout(0.2), cr.Dropout(0.25)]
    net = cr.Network(layers, 2, "half_squared_error", dtype="float64")
    net.parameters.update({"W1": np.zeros((2000, 2)), "b1": np.ones(2000)})

    def factors():  # one column for each of two samples
        return np.sqrt(2 * net.gradients(np.eye(2), np.zeros((2, 2000)))[1]["W1"])

    first = factors()
    net.weights.steps_trained += 1
    draws = np.hstack([first, factors()])
    assert np.unique(draws) == pytest.approx([0, 1 / 0.6])
    assert draws.mean() == pytest.approx(1, abs=0.03)
    assert abs(np.corrcoef([*draws[1:].T, draws[:-1, 0]]) - np.eye(5)).max() < 0.08


@pytest.mark.parametrize("as_batches", [False, True])
def test_divergence_names_the_step_and_keeps_the_last_finite_weights(as_batches):
    net, (x, y) = linear(), linear_data()
    path = [linear_weights(net)]  # path[n] is where step n + 1 starts
    with np.errstate(over="ignore"):
        while np.isfinite(((x @ path[-1][:, :3].T + path[-1][:, 3] - y) ** 2).sum()):
            path.append(path[-1] - 1e6 * linear_gradient(path[-1], x, y))
    with pytest.raises(cr.Diverged, match=f"step {len(path)}:.*Lower the learning rate") as caught:
        net.fit(*([[(x, y)]] if as_batches else [x, y]), epochs=100, optimizer=cr.SGD(1e6))
    assert caught.value.step == len(path)
    kept = len(path) if as_batches else len(path) - 1  # a batch that has gone cannot be replayed
    assert f"from before step {kept} are kept" in str(caught.value)
    np.testing.assert_allclose(linear_weights(net), path[kept - 1], rtol=1e-9)


def test_weights_that_overflow_in_the_very_last_step_are_not_kept():
    net, (x, y) = linear(), linear_data()
    with pytest.raises(cr.Diverged, match="the weights are no longer finite"):
        net.fit(x * 1e10, y, optimizer=cr.SGD(1e300))
    assert_same_state(net, linear())


def test_divergence_under_early_stopping_keeps_the_best_weights():
    class Cliff(cr.Schedule):
        def rate(self, epoch, epochs):
            return np.where(epoch < 3, 0.1, 1e30)

    net, careful, data = linear(), linear(), linear_data()
    with pytest.raises(cr.Diverged, match="epoch 3"):
        net.fit(*data, epochs=99, optimizer=cr.SGD(Cliff()), validation=data, early_stopping=50)
    careful.fit(*data, epochs=3, optimizer=cr.SGD(0.1))
    assert_same_state(net, careful)
