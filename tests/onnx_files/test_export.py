"""Exported files, by ONNX Runtime's answers and by importing them again."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support import own_layers as own
from support.networks import random_case, unsettle
from support.onnx_graphs import evaluated_outputs, random_graph, run, run_all
from support.truth import evaluated_output, relative_error

import chainrule as cr
from chainrule.nn import layers as built_in
from chainrule.onnx import export, read_classes, read_metadata

RANDOM, RANDOM_GRAPHS = range(120), range(12)
# What the random networks lack: each way in which a layer can meet the axes' order or a reshape.
ODD = {
    "image without channels": ((6, 5), [cr.Conv2D(2, 3, padding=((0, 2), 1)), cr.Softmax()]),
    "pooled without channels": ((6, 5), [cr.BatchNorm(), cr.MaxPool2D(2), cr.Upsample2D((1, 3))]),
    "upsampled without channels": ((3, 2), [cr.Upsample2D()]),
    "signal without channels": ((9,), [cr.AvgPool1D(3, 2, 1, count_padding=True), cr.LayerNorm()]),
    "counted padding": ((5, 6, 2), [cr.AvgPool2D(3, 2, "same", count_padding=True)]),
    "decoder": ((3,), [cr.Dense(24), cr.Reshape((2, 3, 4)), cr.Conv2D(3, 2), cr.Sigmoid()]),
    "image to signal": ((4, 4, 2), [cr.Conv2D(3, 2), cr.Reshape((9, 3)), cr.Conv1D(2, 2)]),
    "features": ((4, 5, 2), [cr.Conv2D(3, 2), cr.Flatten(), cr.GELU()]),
    "output like a first channel": ((4, 4, 1), [cr.Conv2D(1, 1), cr.Reshape((1, 4, 4))]),
    "input like a first channel": ((3, 5, 6), [cr.Flatten(), cr.Dense(2)]),
    "flat norms": ((4, 3, 2), [cr.Conv2D(3, 2), cr.Flatten(), cr.BatchNorm(), cr.LayerNorm()]),
    "flat block": ((3, 3, 2), [cr.Conv2D(2, 2), cr.Flatten(), cr.Residual([cr.Dense(8)])]),
    "reshaped block": ((8,), [cr.Residual([cr.Reshape((4, 2)), cr.Conv1D(2, 1), cr.Flatten()])]),
    "nested": ((4, 2), [cr.Residual([cr.Residual([cr.Conv1D(2, 1)]), cr.SiLU()], cr.Tanh())]),
    "empty block": ((4,), [cr.Residual([cr.Dropout(0.5)]), cr.Residual([cr.ReLU()])]),
    "four axes": ((2, 3, 2, 3), [cr.BatchNorm(), cr.LayerNorm(), cr.GlobalAvgPool()]),
    "nothing to do": ((3, 2), [cr.Dropout(0.5)]),
    "there and back": ((6,), [cr.ReLU(), cr.Reshape((2, 3)), cr.Flatten()]),
    "whole numbers": ((3,), [cr.Rescale(2, 1), cr.LeakyReLU(1), cr.LeakyReLU(0)]),
}  # fmt: skip


class SecondOrder(cr.Layer):
    def forward(self, x, scope):
        with scope.recurrence(x.shape[0]):
            H = scope.state("H", x.shape)
            return scope.define_state(
                H,
                lambda t, j: (
                    cr.tanh(H.padded(t - 1, 1 - j) - H.padded(t - 3, j) * x[t, j]) + x[0, j]
                ),
            )


class Votes(cr.Layer):
    def forward(self, x, scope):
        rows, n = x.shape
        best = scope.define("best", rows, lambda t: cr.position_of_largest(n, lambda k: x[t, k]))
        return scope.scatter("V", n, rows, lambda t: ([best[t]], x[t, 0]))


OWN = {
    "activations": ((4, 4, 2), [cr.Conv2D(3, 2), own.Mish(), own.PReLU(), own.Cube()]),
    "maxout": ((5,), [own.Maxout(3), own.Jitter(), own.Centre()]),
    "padded reads": ((6, 2), [cr.Conv1D(3, 2), own.CausalMean()]),
    "with layers inside": ((4,), [own.Gated()]),
    "tied weights": ((5,), [cr.Dense(3), cr.Tanh(), own.TiedDecoder()]),
    "a recurrence backwards": ((5, 3), [own.FadingMemory()]),
    "an index that is found": ((4,), [cr.Dense(5), own.Codebook()]),
    "further back": ((6, 2), [SecondOrder()]),
    "a scatter by the data": ((7, 3), [Votes()]),
}


def network(shape, layers):
    net, rng = cr.Network(layers, shape, "mse"), np.random.default_rng(0)
    unsettle(net, rng)
    return net, rng.standard_normal((3, *shape), np.float32)


def exported(net, folder, **options):
    export(net.weights, path := folder / "net.onnx", **options)
    onnx.checker.check_model(path, full_check=True)
    return path


def check_both_ways(net, x, folder):
    path, truth = exported(net, folder), evaluated_output(net, x)
    assert relative_error(run(path, x), truth) < 1e-5
    back = cr.from_onnx(path)
    assert (back.input_shape, back.loss) == (net.input_shape, net.loss)
    assert relative_error(evaluated_output(back, x), truth) < 1e-6


@pytest.mark.parametrize("seed", RANDOM)
def test_random_network(seed, tmp_path):
    case = random_case(seed)
    check_both_ways(case.net, case.x, tmp_path)


def assert_all_close(answers, truths, tolerance=1e-5):
    for answer, truth in zip(answers, truths, strict=True):
        assert answer.shape == truth.shape
        assert relative_error(answer, truth) < tolerance


@pytest.mark.parametrize("seed", RANDOM_GRAPHS)
def test_random_graph(seed, tmp_path):
    net, x = random_graph(seed)
    path, truths = exported(net, tmp_path), evaluated_outputs(net, x)
    assert_all_close(run_all(path, x), truths)
    back = cr.from_onnx(path)
    assert back.architecture.losses == net.architecture.losses
    assert_all_close(evaluated_outputs(back, x), truths)
    assert_all_close(run_all(exported(back, tmp_path), x), truths)


@pytest.mark.parametrize("seed", range(6))
def test_the_equations_of_a_graph_export_as_own_ones_do(seed, tmp_path, monkeypatch):
    """So the general route meets lookups, recurrences, masks and overlapping scatters."""
    monkeypatch.setattr("chainrule.onnx.writing.built_in.KINDS", set())
    net, x = random_graph(seed)
    assert_all_close(run_all(exported(net, tmp_path), x), evaluated_outputs(net, x))


def test_shared_weights_are_stored_once_and_come_back_shared(tmp_path):
    left, right = cr.Input((5, 2)), cr.Input((5, 2))
    tower = cr.Shared([cr.Conv1D(3, 2), cr.LSTM(4), cr.Dense(3)])
    net = cr.Network.from_graph([left, right], cr.Dense(1)(tower(left) - tower(right)))
    path = exported(net, tmp_path)
    graph = onnx.load(path).graph
    assert [value.name for value in graph.input] == ["input_1", "input_2"]
    assert "LSTM" in {node.op_type for node in graph.node}
    floats = (t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT)
    assert sum(np.prod(tensor.dims) for tensor in floats) == sum(
        a.size for a in net.parameters.values()
    )
    back = cr.from_onnx(path)
    assert back.weights.flat.tolist() == net.weights.flat.tolist()


@pytest.mark.parametrize("name", ODD)
def test_odd_network(name, tmp_path):
    check_both_ways(*network(*ODD[name]), tmp_path)


def table_network():
    net = cr.Network([cr.Ensemble([cr.TableEmbedding(2, 3, 1, ((2, 4),)), cr.GatedDense(3)], 2)], 4)
    rng = np.random.default_rng(0)
    net.parameters.update({name: rng.normal(size=a.shape) for name, a in net.parameters.items()})
    return net


def test_the_layers_for_tables_match(tmp_path):
    net, x = table_network(), np.random.default_rng(1).normal(size=(9, 4)).astype("f")
    net.to_onnx(path := tmp_path / "net.onnx")
    assert relative_error(run(path, x), net.predict(x)) < 1e-5


def test_the_networks_here_have_every_layer():
    nets = [table_network(), *(random_case(seed).net for seed in RANDOM)]
    graphs = (net.architecture.forward for net in nets)
    graphs = [*graphs, *(random_graph(seed)[0].architecture.forward for seed in RANDOM_GRAPHS)]
    used = {type(placed.layer).__name__ for graph in graphs for placed in graph.placed}
    assert used == set(built_in.__all__) - {"Activation"}


@pytest.mark.parametrize("seed", range(8))
def test_compiled_predictions_match(seed, tmp_path):
    case = random_case(seed)
    case.net.to_onnx(path := tmp_path / "net.onnx")
    ours = case.net.predict(case.x)
    assert relative_error(run(path, case.x), ours) < 1e-5
    assert relative_error(cr.from_onnx(path).predict(case.x), ours) < 1e-6


def test_layers_and_weights_come_back_as_they_were(tmp_path):
    block = cr.Residual([cr.Conv2D(4, 3, padding=1), cr.BatchNorm(), cr.GELU()], cr.Conv2D(4, 1))
    head = [cr.Flatten(), cr.Dense(5), cr.LayerNorm(), cr.SiLU(), cr.Dense(2), cr.Softmax()]
    net, _ = network((6, 4, 3), [cr.Rescale(0.5, -1), block, cr.MaxPool2D(), *head])
    back = cr.from_onnx(exported(net, tmp_path))
    assert back.layers == (
        net.layers[0],
        *block.layers,
        *block.shortcut,
        built_in.Add(),
        *net.layers[2:],
    )
    for name, values in net.parameters.items():
        assert np.array_equal(back.parameters[name], values)


@pytest.mark.parametrize("name", OWN)
def test_own_layers_are_exported_by_their_equations(name, tmp_path):
    net, x = network(*OWN[name])
    net.save(tmp_path / "net.safetensors")
    for version in (net, cr.load(tmp_path / "net.safetensors")):
        assert relative_error(run(exported(version, tmp_path), x), evaluated_output(net, x)) < 1e-5


@pytest.mark.parametrize("name", ["maxout", "padded reads", "tied weights", "with layers inside"])
def test_own_layers_import_again(name, tmp_path):
    check_both_ways(*network(*OWN[name]), tmp_path)


def test_an_own_lookup_imports_again(tmp_path):
    class Table(cr.Layer):
        def forward(self, x, scope):
            E = scope.weights("E", (5, 3))
            return scope.define("Z", (3, x.size), lambda j, t: cr.tanh(E[x[t], j]))

    check_both_ways(network((4,), [Table()])[0], np.float32([[0, 4, 2, 2], [1, 3, 0, 4]]), tmp_path)


@pytest.mark.parametrize("seed", range(25))
def test_built_in_equations_export_as_own_ones_do(seed, tmp_path, monkeypatch):
    """So the general route meets windows, padded maxima, groups and scattering."""
    monkeypatch.setattr("chainrule.onnx.writing.built_in.KINDS", set())
    case = random_case(seed, batch=6)
    answer = run(exported(case.net, tmp_path), case.x)
    assert relative_error(answer, evaluated_output(case.net, case.x)) < 1e-5


def test_a_subclass_is_not_taken_for_its_parent(tmp_path):
    class Doubled(cr.ReLU):
        def function(self, z):
            return 2 * cr.relu(z)

    net, x = network((4,), [Doubled()])
    assert np.array_equal(run(exported(net, tmp_path), x), 2 * np.maximum(x, 0))


def test_a_layer_with_no_form_is_named_and_the_old_file_stays(tmp_path):
    class Noisy(cr.Layer):
        def forward(self, x, scope):
            random = scope.random(x.shape)
            return scope.define("N", x.shape, lambda i: x[i] + random(i))

    (path := tmp_path / "net.onnx").write_bytes(b"old")
    with pytest.raises(ValueError, match=r"Noisy\(\).*random numbers"):
        cr.Network([Noisy()], 3).to_onnx(path)
    assert path.read_bytes() == b"old"


def test_a_recurrence_over_all_earlier_steps_is_refused_by_name(tmp_path):
    class Echo(cr.Layer):
        def forward(self, x, scope):
            with scope.recurrence(4):
                H = scope.state("H", 4)
                return scope.define_state(
                    H, lambda t: x[t] + cr.total(3, lambda u: H.padded(t - u - 1))
                )

    with pytest.raises(ValueError, match=r"Echo\(\).*varying place"):
        cr.Network([Echo()], 4).to_onnx(tmp_path / "net.onnx")


def test_the_file_says_what_it_takes(tmp_path):
    net, x = network((6, 5, 3), [cr.Conv2D(2, 3), cr.ReLU(), cr.Flatten(), cr.Dense(4)])
    text = export(net.weights, path := tmp_path / "net.onnx", metadata={"author": "Ünal"})
    model = onnx.load(path)
    assert text == model.doc_string
    assert '"input", float32 of shape (batch, 6, 5, 3) = (batch, height, width, channels)' in text
    assert (model.ir_version, model.opset_import[0].version) == (7, 13)
    assert [n.op_type for n in model.graph.node] == ["Transpose", "Conv", "Relu", "Flatten", "Gemm"]
    assert [run(path, x[:n]).shape for n in (1, 3)] == [(1, 4), (3, 4)]
    assert read_metadata(path)["author"] == "Ünal"
    assert read_classes(path) is None


@pytest.mark.parametrize(
    ("outputs", "classes", "labels"),
    [
        (3, np.array(['a "b"', "naïve, 猫", "1"]), ['a "b"', "naïve, 猫", "1"]),
        (3, np.array([4, 7, 9]), [4, 7, 9]),
        (1, np.array([False, True]), [False, True]),
        (2, [np.datetime64("2020-01-01"), float("nan")], ["2020-01-01", "nan"]),
    ],
)
def test_class_labels(outputs, classes, labels, tmp_path):
    path = exported(cr.Network([cr.Dense(outputs), cr.Sigmoid()], 2), tmp_path, classes=classes)
    assert repr(read_classes(path)) == repr(labels)
    assert json.loads(read_metadata(path)["classes"]) == labels


def test_wrong_class_labels(tmp_path):
    net = cr.Network([cr.Dense(3), cr.Softmax()], 2)
    with pytest.raises(ValueError, match="2 classes, but the network has 3 outputs"):
        net.to_onnx(tmp_path / "net.onnx", ["a", "b"])
    with pytest.raises(TypeError, match="list of labels"):
        net.to_onnx(tmp_path / "net.onnx", "abc")


def test_float64_is_exported_as_float32(tmp_path):
    case = random_case(1, "float64")
    answer = run(exported(case.net, tmp_path), case.x.astype(np.float32))
    assert relative_error(answer, evaluated_output(case.net, case.x)) < 1e-5
    huge = cr.Network([cr.Dense(1)], 1, dtype="float64")
    huge.parameters["b1"] = [1e300]
    with pytest.raises(ValueError, match="b1 are not all finite in float32"):
        huge.to_onnx(tmp_path / "net.onnx")


def test_without_the_extra_the_install_command_is_given():
    code = "import sys; sys.modules['onnx'] = None; import chainrule; chainrule.from_onnx('a.onnx')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[onnx]"' in done.stderr.splitlines()[-1]
