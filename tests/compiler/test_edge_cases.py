"""Pooling, padding, losses and short batches, at the places where libraries go wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.truth import evaluated_gradients, input_gradient, relative_error

import chainrule as cr

pytestmark = pytest.mark.processor


@pytest.mark.parametrize(
    ("pooling", "signal", "gradient"),
    [
        (cr.MaxPool1D(3), [0.6, 0.6, 0.3], [1, 0, 0]),  # the first maximum wins a tie
        (cr.MaxPool1D(2, 1), [5, 3, 1, 2, 5], [1, 1, 0, 1, 1]),
        (cr.MaxPool1D(2, 1), [1, 5, 1], [0, 2, 0]),  # overlapping windows add
        (cr.MaxPool1D(2), [1, 2, 3, 4, 9], [0, 1, 0, 1, 0]),  # no window reaches the last
        (cr.AvgPool1D(2), [1, 2, 3, 4, 9], [0.5, 0.5, 0.5, 0.5, 0]),
        (cr.MaxPool1D(2, padding="same"), [-1, -2, -3], [1, 0, 1]),  # padding never wins
        (cr.MaxPool1D(9), [2] * 9, [1] + [0] * 8),  # too long a window to be unrolled
    ],
)
def test_where_pooling_sends_the_gradient(pooling, signal, gradient):
    assert_array_equal(input_gradient([pooling], np.c_[signal])[:, 0], gradient)


def test_a_flat_image_sends_it_to_each_windows_corner():
    found = input_gradient([cr.ReLU(), cr.MaxPool2D(2)], np.ones((4, 4, 1)))
    assert_array_equal(found[..., 0], np.tile([[1, 0], [0, 0]], (2, 2)))


@pytest.mark.parametrize(
    ("size", "stride", "length", "expected"),
    [(2, 1, 3, [3, 5, 3]), (3, 2, 4, [6, 7]), (3, 2, 5, [3, 9, 9]), (4, 1, 3, [6, 6, 5])],
)
def test_same_padding_puts_the_odd_cell_last(size, stride, length, expected):
    net = cr.Network([cr.Conv1D(1, size, stride, "same", bias=False)], (length, 1))
    net.parameters["K1"] = np.ones((1, size, 1))
    assert_allclose(net.predict([np.c_[1 : length + 1]]).ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("last", "logits", "target", "slopes"),
    [(cr.Sigmoid(), [50], [0], [1]), (cr.Softmax(), [50, 0], 1, [1, -1])],
)
def test_saturated_outputs_keep_their_loss_and_gradient(last, logits, target, slopes):
    net = cr.Network([cr.Dense(len(logits)), last], 1)
    net.parameters["b1"] = logits
    loss, gradients = net.gradients([[0]], [target])
    assert loss == pytest.approx(50)
    assert_allclose(gradients["b1"], slopes)


@pytest.mark.parametrize("samples", [1, 2, 9, 17, 63])
def test_idle_lanes_add_nothing(samples):
    """Code for batches of 64 is left with a short one, after a batch of large values."""
    rng = np.random.default_rng(samples)
    x = np.r_[rng.normal(size=(64, 5)) * 100, rng.normal(size=(samples, 5))]
    y = rng.normal(size=(len(x), 2))
    net, twin = (
        cr.Network([cr.Dense(7), cr.Tanh(), cr.Dense(2)], 5, dtype="float64") for _ in "ab"
    )
    net.fit(x, y, batch_size=64, optimizer=cr.SGD(0.1), shuffle=False)
    for part in (slice(64), slice(64, None)):
        for name, gradient in evaluated_gradients(twin, x[part], y[part])[1].items():
            twin.parameters[name] = twin.parameters[name] - 0.1 * gradient
    assert relative_error(dict(net.parameters), dict(twin.parameters)) < 1e-12


def test_shuffling_takes_every_sample_once_an_epoch():
    """Each one-hot sample moves one weight, by the same factor at every visit."""
    net = cr.Network([cr.Dense(1, bias=False)], 50, "half_squared_error", dtype="float64")
    net.parameters["W1"] = np.ones((1, 50))
    net.fit(np.eye(50), np.zeros(50), epochs=3, batch_size=10, optimizer=cr.SGD(5))
    assert_allclose(net.parameters["W1"], 0.5**3)


@pytest.mark.parametrize(
    "convert",
    [
        *(
            lambda x, kind=kind: x.astype(kind)
            for kind in ("u1", "i2", "i8", "f2", "f8", ">f4", ">i4", ">f8", "g")
        ),
        np.asfortranarray,
        lambda x: x[:, ::-1].copy()[:, ::-1],
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x[..., 0],
        np.ndarray.tolist,
    ],
)
def test_any_type_and_order_of_array_is_taken_by_value(convert):
    x = np.random.default_rng(0).integers(100, size=(5, 4, 3, 1)).astype("f4")
    net = cr.Network([cr.Conv2D(2, 2), cr.Flatten()], (4, 3, 1))
    assert_array_equal(net.predict(convert(x)), net.predict(x))
    assert_array_equal(net.predict(convert(x[:1])), net.predict(x[:1]))


def test_predictions_follow_a_change_of_weights():
    """What is worked out from the weights ahead of time must not go stale."""
    net, x = cr.Network([cr.Dense(24), cr.Dense(1)], 16), np.ones((1, 16), "f4")
    before = net.predict(x)
    net.parameters["W1"] = 2 * net.parameters["W1"]
    assert_allclose(net.predict(x), 2 * before, rtol=1e-6)
    net.fit(x, [[0]], optimizer=cr.SGD(1e-3))
    weights = net.parameters
    expected = weights["W2"] @ (weights["W1"] @ x[0] + weights["b1"]) + weights["b2"]
    assert_allclose(net.predict(x)[0], expected, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", ["<f2", ">f2"])
def test_every_finite_half_is_read_exactly(kind, dtype):
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    x = halves[np.isfinite(halves)].astype(kind).reshape(-1, 31)
    net = cr.Network([cr.Rescale(1)], 31, dtype=dtype)
    assert_array_equal(net.predict(x), x.astype(dtype))
    x[5, 3] = np.nan
    with pytest.raises(ValueError, match="sample 5 is not finite"):
        net.predict(x)


def test_each_answer_is_its_own_array_whatever_the_number_of_samples():
    net, rng = cr.Network([cr.Rescale(2)], 3), np.random.default_rng(0)
    batches = [rng.normal(size=(n, 3)).astype("f4") for n in (0, 1, 1, 5, 5, 7, 0, 64, 700, 64)]
    for x, answer in zip(batches, list(map(net.predict, batches)), strict=True):
        assert_array_equal(answer, 2 * x, strict=True)


def test_a_batch_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("chainrule.runtime.workspace.allowed_memory", lambda: 1e6)
    with pytest.raises(MemoryError, match="smaller batch"):
        cr.Network([cr.Tanh()], 100_000).predict(np.zeros((64, 100_000), "u1"))


def test_weights_that_do_not_fit_in_memory_are_refused_before_they_are_drawn(monkeypatch):
    monkeypatch.setattr("chainrule.runtime.weights.allowed_memory", lambda: 1e6)
    assert cr.Network([cr.Dense(100)], 100).output_shape == (100,)
    with pytest.raises(MemoryError, match="1,001,000 weights"):
        cr.Network([cr.Dense(1000)], 1000)
