"""Networks with branches, shared weights, and several inputs and outputs."""

import pickle

import numpy as np
import pytest
from support import by_hand as hand
from support import own_layers as own
from support import truth
from support.networks import unsettle

import chainrule as cr


class Bilinear(cr.Layer):
    """A user's own layer with two inputs."""

    def forward(self, x, scope):
        a, b = x
        W = scope.weights("W", (a.shape[-1], b.shape[-1]))
        return scope.define(
            "B",
            a.shape,
            lambda *k: a[k] * cr.total(W.shape[1], lambda j: W[k[-1], j] * b[*k[:-1], j]),
        )


def random_graph(seed):
    rng = np.random.default_rng(seed)
    places = [(), (2,)][seed % 2]
    inputs = [cr.Input((*places, 3)) for _ in range(rng.integers(1, 4))]
    tied, values = cr.Shared([cr.Dense(3), own.PReLU()]), list(inputs)
    steps = [
        lambda a, b: cr.Tanh()(a + b),
        lambda a, b: a * cr.Sigmoid()(b),
        lambda a, b: 1 - a - 0.5 * b,
        lambda a, b: cr.Dense(3)(cr.concat([a, b, a])),
        lambda a, b: tied(a) - tied(cr.Dropout(0.2)(b)),
        Bilinear(),
    ]
    for step in rng.permutation(len(steps))[:5]:
        values.append(steps[step](values[-1], values[rng.integers(len(values))]))
    outputs = [cr.Softmax()(cr.Dense(4)(values[-1])), values[rng.integers(len(values))]]
    net = cr.Network.from_graph(
        inputs, outputs, [None, own.LogCosh()], rng.uniform(0.5, 2, 2), seed=seed, dtype="float64"
    )
    unsettle(net, rng)
    x = [rng.normal(size=(5, *symbol.shape)) for symbol in inputs]
    y = [rng.integers(4, size=(5, *places)), rng.normal(size=(5, *places, 3))]
    return net, x if len(x) > 1 else x[0], y, rng


@pytest.mark.parametrize("seed", range(6))
def test_a_random_graph_agrees_with_finite_differences_the_evaluator_and_its_file(seed, tmp_path):
    net, x, y, rng = random_graph(seed)
    loss, gradients = net.gradients(x, y)
    expected_loss, expected = truth.evaluated_gradients(net, x, y)
    assert loss == pytest.approx(expected_loss, 1e-12)
    assert truth.relative_error(gradients, expected) < 1e-11
    for name, gradient in gradients.items():
        direction = rng.normal(size=gradient.shape)
        slope = truth.slope_along(net, x, y, name, direction)
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-6, abs=1e-7), name

    net.save(tmp_path / "net.safetensors")
    for twin in (cr.load(tmp_path / "net.safetensors"), pickle.loads(pickle.dumps(net))):
        assert twin.summary() == net.summary()
        np.testing.assert_equal(twin.gradients(x, y), (loss, gradients))


def two_by_two():
    """Two inputs, two outputs, and a batch for them."""
    a, b = cr.Input(3), cr.Input(2)
    h = cr.Tanh()(cr.Dense(2)(cr.concat([a, b])))
    outputs = [cr.Softmax()(cr.Dense(3)(h)), cr.Dense(1)(h * b)]
    net = cr.Network.from_graph([a, b], outputs, loss_weights=[2, 0.5], dtype="float64")
    rng = np.random.default_rng(0)
    x = [rng.normal(size=(8, 3)), rng.normal(size=(8, 2))]
    return net, x, [rng.integers(3, size=8), rng.normal(size=8)]


def test_each_output_has_its_prediction_and_metrics():
    net, (a, b), (labels, values) = two_by_two()
    W, c, V, d, U, e = net.parameters.values()
    h = np.tanh(np.hstack([a, b]) @ W.T + c)
    chances, guesses = hand.softmax(h @ V.T + d), h * b @ U.T + e
    for found, expected in zip(net.predict([a, b]), (chances, guesses), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    first, second = -np.log(chances[range(8), labels]).mean(), np.mean((guesses.T - values) ** 2)
    accuracy = np.mean(chances.argmax(1) == labels)
    assert net.evaluate([a, b], [labels, values]) == pytest.approx(
        {"loss": 2 * first + second / 2, "loss_1": first, "accuracy_1": accuracy, "loss_2": second}
    )
    assert [output.shape for output in net.predict([a[:0], b[:0]])] == [(0, 3), (0, 1)]


def test_arrays_batches_and_a_resumed_run_train_alike(tmp_path):
    (net, x, y), (batched, *_), (stopped, *_), (resumed, *_) = (two_by_two() for _ in range(4))
    options = {"shuffle": False, "batch_size": 4, "validation": (x, y)}
    history = net.fit(x, y, epochs=4, **options)
    assert history["val_loss_2"][-1] == net.evaluate(x, y)["loss_2"]
    halves = [([a[n : n + 4] for a in x], [t[n : n + 4] for t in y]) for n in (0, 4)]
    batched.fit(halves, epochs=4)
    stopped.fit(x, y, epochs=2, checkpoint=tmp_path / "run", **options)
    assert (
        resumed.fit(x, y, epochs=4, checkpoint=tmp_path / "run", resume=True, **options) == history
    )
    for twin in (batched, resumed):
        np.testing.assert_equal(dict(twin.parameters), dict(net.parameters))


def test_calls_in_a_row_make_the_network_of_the_list():
    layers = [cr.Conv2D(2, 3), cr.MaxPool2D(), cr.ReLU(), cr.Flatten(), cr.Dense(2), cr.Softmax()]
    h = image = cr.Input((6, 6))
    for layer in layers:
        h = layer(h)
    graph, listed = cr.Network.from_graph(image, h, seed=3), cr.Network(layers, (6, 6), seed=3)
    assert (graph.summary(), graph.equations()) == (listed.summary(), listed.equations())
    np.testing.assert_equal(dict(graph.parameters), dict(listed.parameters))


def test_an_output_may_be_given_twice_or_be_an_input():
    x = cr.Input(2)
    h = 2 * x
    outputs = cr.Network.from_graph(x, [h, cr.Dropout(0.5)(h), x]).predict([[1, 2]])
    np.testing.assert_equal(outputs, [[[2, 4]], [[2, 4]], [[1, 2]]])
    assert not np.shares_memory(*outputs[:2])


def test_the_parts_of_a_loaded_network_give_its_answer(tmp_path):
    tied = cr.Shared([cr.Dense(2), cr.BatchNorm()])
    net = cr.Network([cr.Dense(2), tied, cr.Tanh(), tied, own.PReLU()], 3, dtype="float64")
    unsettle(net, rng := np.random.default_rng(0))
    net.save(tmp_path / "net.safetensors")
    loaded, x = cr.load(tmp_path / "net.safetensors"), rng.normal(size=(4, 3))
    encoder, decoder = loaded.part(outputs="A3"), loaded.part("A3")
    np.testing.assert_allclose(decoder.predict(encoder.predict(x)), net.predict(x), rtol=1e-12)


def test_a_new_head_keeps_the_branches_that_lead_to_it():
    net, _, _ = two_by_two()
    unsettle(net, np.random.default_rng(0))
    new, kept = net.with_head([cr.Dense(5), cr.Softmax()])
    assert (kept, new.input_shapes, new.output_shape) == (("W1", "b1"), ((3,), (2,)), (5,))
    np.testing.assert_equal(new.parameters["W1"], net.parameters["W1"])


def test_a_shared_batch_norm_remembers_each_of_its_uses():
    a, b, norm = cr.Input(1), cr.Input(1), cr.Shared(cr.BatchNorm(momentum=0))
    net = cr.Network.from_graph([a, b], norm(a) + norm(b))
    net.fit([[1, 3], [5, 11]], [0, 0])
    assert net.statistics["mean1"] == pytest.approx(5)
    assert net.statistics["variance1"] == pytest.approx(np.var([1, 3, 5, 11]))


def test_attention_takes_keys_and_values_from_a_second_sequence():
    a, b, rng = cr.Input((2, 4)), cr.Input((3, 5)), np.random.default_rng(0)
    net = cr.Network.from_graph([a, b], cr.Attention(2)([a, b]), dtype="float64")
    unsettle(net, rng)
    x = [rng.normal(size=(1, 2, 4)), rng.normal(size=(1, 3, 5))]
    expected = hand.attend(x[0], *net.parameters.values(), source=x[1])
    np.testing.assert_allclose(net.predict(x), expected, rtol=1e-11)


@pytest.mark.parametrize("causal", [False, True])
def test_a_transformer_passes_over_padding_at_either_end(causal):
    layers = [cr.Embedding(9, 4, padding=0), cr.PositionEmbedding()]
    layers += [cr.TransformerBlock(2, causal), cr.GlobalAvgPool()]
    short, padded = (cr.Network(layers, steps, dtype="float64") for steps in (3, 5))
    short.parameters.update(dict(padded.parameters) | {"P2": padded.parameters["P2"][:3]})
    x, y = [[4, 7, 2, 0, 0], [0, 0, 4, 7, 2]], np.ones((2, 4))
    loss, expected = truth.evaluated_gradients(short, [[4, 7, 2]] * 2, y)
    expected["P2"] = np.pad(expected["P2"], [(0, 2), (0, 0)])
    found = padded.gradients(x, y) if causal else truth.evaluated_gradients(padded, x, y)
    assert found[0] == pytest.approx(loss, 1e-12)
    assert truth.relative_error(found[1], expected) < 1e-10
    assert np.isfinite(truth.evaluated_output(padded, [[0] * 5])).all()


def test_the_gradient_check_passes_on_attention_that_hides_steps():
    net = cr.Network([cr.Dense(2), cr.Attention(1, causal=True)], (3, 1))
    assert cr.check_gradients(net).ok


def test_dense_starts_as_init_says():
    def first(init):
        return cr.Network([cr.Dense(100, init=init), cr.ReLU()], 300).parameters["W1"]

    for init, variance in {"he": 2 / 300, "glorot": 2 / 400, "lecun": 1 / 300}.items():
        assert first(init).var() == pytest.approx(variance, 0.03)
    assert not first(0).any()
    for init in (np.eye(100, 300), lambda rng, shape: np.eye(*shape)):
        np.testing.assert_equal(first(init), np.eye(100, 300))


A, B, TIED = cr.Input(3), cr.Input((4, 2)), cr.Shared(cr.Dense(3))
NET, X, Y = two_by_two()
PADDED = [cr.Embedding(9, 2, padding=0), cr.GlobalAvgPool()]
MISTAKES = {
    "MaxPool2D(), on input of shape (3,): it needs shape": lambda: cr.MaxPool2D()(A),
    "Add(), on input of shape (3,) and (4, 2): counted from the last": lambda: A + B,
    "Concat(), on input of shape (3,) and (4, 2): the shapes may": lambda: cr.concat([A, B]),
    "Dense(2), takes one input": lambda: cr.Dense(2)([A, A]),
    "ReLU() is called on an Input": lambda: cr.ReLU()(np.ones(3)),
    "a width of 2 does not divide into 3 heads": lambda: cr.Attention(3)(B),
    "its padding leaves nothing": lambda: cr.ConvTranspose2D(1, 1, padding=1)(B),
    "unknown init 'zero'": lambda: cr.Dense(2, init="zero"),
    "W of shape (3, 2), but shares W1": lambda: cr.Network.from_graph([A, B], TIED(A) + TIED(B)),
    "need <Input of shape (3,)>, which is not among": lambda: cr.Network.from_graph(B, 2 * A),
    "an input is listed twice": lambda: cr.Network.from_graph([A, A], 2 * A),
    "outputs must be an Input or a called layer": lambda: cr.Network.from_graph(A, cr.ReLU()),
    "1 to 8 outputs, not 9": lambda: cr.Network.from_graph(A, [2 * A] * 9),
    "loss must list one for each output": lambda: cr.Network.from_graph(A, 2 * A, ["mse"] * 2),
    "x must be a list of 2 arrays": lambda: NET.predict(X[0]),
    "x[0] has 8 samples but x[1] has 7": lambda: NET.predict([X[0], X[1][:7]]),
    "x[0] has shape (8, 2)": lambda: NET.predict(X[::-1]),
    "x[1][0, 0] is nan": lambda: NET.predict([X[0], X[1] * np.nan]),
    "y[1] is missing": lambda: NET.fit(X, [Y[0], None]),
    "not a class from 0 to 2: y[0][": lambda: NET.evaluate(X, [Y[0] + 1, Y[1]]),
    "a network with one input, not with 2": lambda: NET.input_shape,
    "the part also needs X2": lambda: NET.part("A1"),
    "'Q' is no place in this network; its places are X1, X2, C0": lambda: NET.part("Q"),
    "would not know what is padding": lambda: cr.Network(PADDED, 4).part("Z1"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    with pytest.raises((ValueError, TypeError)) as caught:
        MISTAKES[words]()
    assert words in str(caught.value)
