"""Files that PyTorch and Keras really exported, against those libraries' own outputs.

benchmarks/onnx_from_torch.py and benchmarks/onnx_from_keras.py make them.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.onnx_graphs import run
from support.truth import evaluated_output, relative_error

import chainrule as cr
from chainrule.nn.layer import describe

pytestmark = pytest.mark.sampled(every=3)

FOLDER = Path(__file__).parent / "exported"
TORCH = ["autoencoder", "dense", "mobile", "resnet", "signal", "tutorial"]
GRAPHS = ["densenet", "efficientnet", "encoder", "gru", "lstm", "tagger", "unet", "vit"]
KERAS = ["autoencoder", "convnet", "dense", "resnet", "signal"]
NAMES = [f"torch-{name}.{exporter}" for name in TORCH + GRAPHS for exporter in ("script", "dynamo")]
NAMES += [f"keras-{name}.tf2onnx" for name in KERAS]


def opened(name, **options):
    with np.load(FOLDER / f"{name.split('.')[0]}.npz") as pair:
        return cr.from_onnx(FOLDER / f"{name}.onnx", **options), pair["x"], pair["y"]


@pytest.mark.parametrize("name", NAMES)
def test_predicts_what_its_maker_did(name):
    net, x, y = opened(name)
    assert net.input_shape == x.shape[1:]
    assert relative_error(evaluated_output(net, x), y) < 1e-5


@pytest.mark.parametrize("name", ["torch-mobile.script", "keras-resnet.tf2onnx"])
def test_compiled_predictions_are_its_makers_too(name):
    net, x, y = opened(name)
    assert relative_error(net.predict(x), y) < 1e-5


@pytest.mark.parametrize("name", ["torch-unet.dynamo", "torch-vit.script"])
def test_an_imported_graph_trains_every_parameter(name):
    net, x, y = opened(name)
    before = dict(net.parameters)
    assert relative_error(net.predict(x), y) < 1e-5
    net.fit(x, np.zeros_like(y), epochs=20, optimizer=cr.Adam(0.01))
    assert np.mean(net.predict(x) ** 2) < np.mean(y**2) / 2
    assert not any(np.array_equal(net.parameters[key], before[key]) for key in before)
    assert not net.statistics


@pytest.mark.parametrize("name", ["torch-efficientnet.script", "torch-encoder.dynamo"])
def test_an_imported_graph_is_traced(name):
    net, x, y = opened(name)
    trace = net.trace(x, np.zeros_like(y), training=False)
    assert relative_error(trace.values[net.architecture.forward.output.name], y) < 1e-5


@pytest.mark.parametrize("name", NAMES)
def test_can_be_saved_pickled_and_exported_again(name, tmp_path):
    net, x, y = opened(name)
    net.save(tmp_path / "net.safetensors")
    for version in (cr.load(tmp_path / "net.safetensors"), pickle.loads(pickle.dumps(net))):
        assert relative_error(evaluated_output(version, x), y) < 1e-5
        version.to_onnx(tmp_path / "again.onnx")
        assert relative_error(run(tmp_path / "again.onnx", np.float32(x)), y) < 1e-5
    assert relative_error(evaluated_output(cr.from_onnx(tmp_path / "again.onnx"), x), y) < 1e-5


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        (
            "torch-dense.script",
            "BatchNorm Dense BatchNorm GELU LayerNorm Dense SiLU Dense Add LeakyReLU Dense Softmax",
        ),
        (
            "torch-resnet.dynamo",
            "Pointwise Conv2D ReLU MaxPool2D Conv2D ReLU Conv2D Add ReLU "
            "Conv2D ReLU Conv2D Conv2D Add ReLU GlobalAvgPool Dense",
        ),
        ("torch-lstm.dynamo", "Embedding LSTM LSTM Dense"),
        ("torch-tagger.script", "Embedding LSTM Dense"),
        (
            "keras-signal.tf2onnx",
            "Conv1D ReLU MaxPool1D Dense Tanh Conv1D MaxPool1D Flatten Dense",
        ),
        (
            "keras-autoencoder.tf2onnx",
            "Flatten Dense Softplus Dense Reshape Upsample2D Conv2D Sigmoid",
        ),
    ],
)
def test_the_layers_are_those_that_were_written(name, layers):
    assert [describe(layer).split("(")[0] for layer in opened(name)[0].layers] == layers.split()


def test_keras_layer_normalization_is_one_layer_again():
    assert cr.LayerNorm(1e-3) in opened("keras-dense.tf2onnx")[0].layers


@pytest.mark.parametrize("name", ["torch-resnet.script", "torch-tutorial.dynamo"])
def test_cross_entropy_turns_logits_into_probabilities(name):
    net, x, logits = opened(name, loss="cross_entropy")
    wanted = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    assert [type(layer) for layer in net.layers[-2:]] == [cr.Dense, cr.Softmax]
    assert relative_error(evaluated_output(net, x), wanted) < 1e-5


def test_an_ending_that_is_there_is_not_added_again():
    for name, loss in (("dense", "cross_entropy"), ("signal", "binary_cross_entropy")):
        net, x, y = opened(f"torch-{name}.script", loss=loss)
        assert relative_error(evaluated_output(net, x), y) < 1e-5
    with pytest.raises(ValueError, match="binary_cross_entropy needs"):
        opened("torch-dense.script", loss="binary_cross_entropy")
    net, x, logits = opened("torch-mobile.script", loss="binary_cross_entropy")
    assert relative_error(evaluated_output(net, x), 1 / (1 + np.exp(-logits))) < 1e-5


@pytest.mark.parametrize("name", ["torch-mobile.script", "torch-autoencoder.dynamo"])
def test_gradients_pass_through_the_layers_that_only_import_makes(name):
    net, x, y = opened(name)
    assert cr.check_gradients(net, x, np.zeros_like(y)).ok


def test_grad_cam():
    net, x, _ = opened("torch-resnet.dynamo", loss="cross_entropy")
    trace = net.trace(x, [0, 1, 2], training=False)
    found = trace.attribution()
    # After global average pooling, a map's weight is the last layer's, shared among its cells.
    maps, W = trace.values[net.architecture.forward.placed[-3].input.name], net.parameters["W8"]
    wanted = np.maximum(np.einsum("nijc,nc->nij", maps, W[found.chosen]) / maps[0, ..., 0].size, 0)
    assert wanted.any()
    assert relative_error(found.grad_cam, wanted) < 1e-6


def test_a_new_head_learns_while_the_body_stays():
    base, *_ = opened("torch-mobile.script")
    net, body = base.with_head([cr.BatchNorm(), cr.Dense(2), cr.Softmax()])
    assert body == tuple(base.parameters)[:-2]
    y = np.arange(200) % 2
    x = np.random.default_rng(0).standard_normal((200, *base.input_shape), np.float32)
    x[y == 1, ..., 0] += 3
    net.fit(x[:128], y[:128], epochs=20, optimizer=cr.Adam(0.03), frozen=body)
    assert net.evaluate(x[128:], y[128:])["accuracy"] > 0.9
    assert all(np.array_equal(net.parameters[name], base.parameters[name]) for name in body)
    assert all(np.array_equal(net.statistics[n], v) for n, v in base.statistics.items())


def test_training_moves_imported_statistics_and_does_not_replace_them():
    net, _, _ = opened("torch-dense.script")
    before = net.statistics["mean1"]
    net.fit(np.full((32, 5), 10.0), np.zeros(32), optimizer=cr.SGD(0.0))
    assert relative_error(net.statistics["mean1"], 0.9 * before + 0.1 * 10) < 1e-5


def test_where_the_head_is_cut():
    base, x, y = opened("torch-resnet.script")
    features, _ = base.with_head([cr.Flatten()])
    W, b = list(base.parameters.values())[-2:]
    assert relative_error(evaluated_output(features, x) @ W.T + b, y) < 1e-5
    assert base.with_head([cr.Tanh()], keep=len(base.layers))[1] == tuple(base.parameters)
    assert base.with_head([cr.Tanh()], keep=2)[1] == ("K2", "b2")
    assert base.with_head([cr.Tanh()], keep=-2)[0].output_shape == (3, 3, 6)
    with pytest.raises(ValueError, match="keep is 99, but the network has 17 layers"):
        base.with_head([cr.Tanh()], keep=99)
    with pytest.raises(ValueError, match="list of layers"):
        base.with_head(cr.Dense(3))
