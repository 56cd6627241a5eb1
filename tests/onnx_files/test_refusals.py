"""What cannot be imported exactly is refused by name, and a bad file does no harm."""

import re
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.onnx_graphs import Sketch

import chainrule as cr
from chainrule.onnx import read_classes

FOLDER = Path(__file__).parent / "exported"
WINDOW, WIDE = {"kernel_shape": [2, 2]}, {"kernel_shape": [3, 3], "strides": [2, 2]}
K, ONES = np.ones((2, 2, 1, 1)), np.ones((4, 2))
ELMAN = np.ones((1, 1, 36)), np.ones((1, 1, 1))


def steps(g):
    return g.Transpose(g.Reshape(g.x, [0, 2, 36]), perm=[1, 0, 2])


# On an input of shape (batch, 2, 6, 6).
UNSUPPORTED = {
    "operators LRN, Round are not": lambda g: g.LRN(g.Round(g.x), size=1),
    "operator com.example.Relu is not": lambda g: g.Relu(g.x, domain="com.example"),
    "Concat node 'v0': it works along the batch": lambda g: g.Concat(g.x, g.x, axis=0),
    "Slice node 'v0': it works along the batch": lambda g: g.Slice(g.x, [0], [1], [0]),
    "the batch in different places": lambda g: g.Add(g.Transpose(g.x, perm=[1, 0, 2, 3]), g.x),
    "it mixes the samples": lambda g: g.MatMul(f := g.Flatten(g.x), g.Transpose(f)),
    "does not keep the batch, or": lambda g: g.Reshape(g.x, [5, -1]),
    "not the same for each sample": lambda g: g.Concat(g.x, np.ones((1, 2, 6, 6)), axis=1),
    "group=2": lambda g: g.ConvTranspose(g.x, K, group=2),
    "evenly spaced": lambda g: g.Gather(g.x, [1, 0, 3], axis=2),
    "among the 2 places": lambda g: g.Gather(g.x, 2, axis=1),
    "linear_before_reset=0": lambda g: g.GRU(steps(g), np.ones((1, 3, 36)), np.ones((1, 3, 1))),
    "first state other than 0": lambda g: g.RNN(steps(g), *ELMAN, "", "", np.ones((1, 1, 1))),
    "sequence_lens": lambda g: g.RNN(steps(g), *ELMAN, "", np.int32([1])),
    "(steps, batch, features)": lambda g: g.RNN(g.Reshape(g.x, [0, 2, 36]), *ELMAN),
    "attribute 'leak'": lambda g: g.Relu(g.x, leak=0.1),
    "attribute 'axis'": lambda g: g.Softmax(g.x, axis=1.0),
    "attribute 'kernel_shape' is missing": lambda g: g.MaxPool(g.x),
    "cannot have 2 inputs": lambda g: g.Relu(g.x, g.x),
    "opset 18 has no operator Gelu": lambda g: g.Gelu(g.x),
    "dilations=[2, 2]": lambda g: g.MaxPool(g.x, dilations=[2, 2], **WINDOW),
    "only its first output": lambda g: g.Relu(g.MaxPool(g.x, outputs=2, **WINDOW)[1]),
    "auto_pad='SAME'": lambda g: g.Conv(g.x, K, auto_pad="SAME"),
    "both auto_pad and pads": lambda g: g.Conv(g.x, K, auto_pad="VALID", pads=[1] * 4),
    "auto_pad='SAME_UPPER' with": lambda g: g.Conv(g.x, K, auto_pad="SAME_UPPER", strides=[3, 3]),
    "ceil_mode=1": lambda g: g.MaxPool(g.x, auto_pad="VALID", ceil_mode=1, **WIDE),
    "kernel_shape=[2, 2]": lambda g: g.Conv(g.x, K, **WINDOW),
    "do not fit 2 channels": lambda g: g.Conv(g.x, K, group=2),
    "mode='reflect'": lambda g: g.Pad(g.x, [0, 0, 1, 1] * 2, mode="reflect"),
    "constant_value": lambda g: g.Pad(g.x, [0, 0, 1, 1] * 2, 1.0),
    "pads=[0, 0, -1": lambda g: g.Pad(g.x, [0, 0, -1, 1] * 2),
    "mode='cubic'": lambda g: g.Resize(g.x, "", [1.0, 1, 2, 2], mode="cubic"),
    "scales=[1.0, 1.0, 1.5, 1.5]": lambda g: g.Resize(g.x, "", [1, 1, 1.5, 1.5]),
    "nearest_mode='floor'": lambda g: g.Resize(g.x, "", [1.0, 1, 2, 2], nearest_mode="floor"),
    "training_mode=1": lambda g: g.BatchNormalization(g.x, *ONES, training_mode=1),
    "training_mode is not": lambda g: g.Dropout(g.x, 0.5, True),
    "transA=1": lambda g: g.Gemm(g.Flatten(g.x), ONES, transA=1),
    "only for the indices of a Gather": lambda g: g.Cast(g.x, to=TensorProto.INT64),
    "exponent": lambda g: g.Pow(2.0, g.x),
    "Softmax node 'v0': it works along the batch": lambda g: g.Softmax(g.x, axis=0),
    "ReduceMean node 'v0': it works along the batch": lambda g: g.ReduceMean(g.x),
    "perm=[1, 1, 2, 3]": lambda g: g.Transpose(g.x, perm=[1, 1, 2, 3]),
    "keep the batch on one axis": lambda g: g.Reshape(g.x, [2, -1]),
    "one row for each sample": lambda g: g.Reshape(g.x, [-1, 36]),
    "does not broadcast": lambda g: g.Add(g.x, np.ones((3, 1, 1, 1))),
    "the batch size": lambda g: g.Div(g.x, g.Cast(g.Shape(g.x, end=1), to=TensorProto.FLOAT)),
    "ConstantOfShape node 'v0'": lambda g: g.Add(g.x, g.ConstantOfShape([1] * 70)),
    "Expand node 'v0'": lambda g: g.Add(g.x, g.Expand(1.0, [1] * 50 + [-1])),
    "K1 are not all finite": lambda g: g.Conv(g.x, K * np.nan),
    "no earlier node gives 'y'": lambda g: g.Add(g.x, "y"),
    "does not depend on its input": lambda g: g.Neg(ONES),
}  # fmt: skip


def repeated(times, step):
    def build(g):
        y = g.x
        for _ in range(times):
            y = step(g, y)

    return build


def one_weight_many_times(g):
    y, W = g.MatMul(g.Flatten(g.x), np.ones((72, 500))), g.name(np.ones((500, 500)))
    for _ in range(500):
        y = g.MatMul(y, W)


ABSURD = {
    "filled": lambda g: g.Add(g.x, g.ConstantOfShape([10**5, 10**5])),
    "expanded": lambda g: g.Add(g.x, g.Neg(g.Expand(1.0, [10**5, 10**5]))),
    "broadcast": lambda g: g.Add(g.x, g.Add(np.ones((10**5, 1)), np.ones(10**5))),
    "gathered": lambda g: g.Add(g.x, g.Gather(np.ones((1, 10**5)), np.zeros(10**5, int))),
    "padded": lambda g: g.Pad(g.x, [0, 0, 10**5, 10**5] * 2),
    "resized": lambda g: g.Resize(g.x, "", [1, 1, 1e30, 1e30]),
    "normalised": lambda g: g.LayerNormalization(g.Pad(g.x, [0, 0, 5000, 5000] * 2), 1.0, axis=1),
    "scaled": lambda g: g.Mul(g.Reshape(g.Pad(g.x, [0, 0, 4997, 4997] * 2), [0, -1, 8]), [1.0] * 8),
    "long": repeated(20_001, lambda g, y: g.Relu(y)),
    "reused": one_weight_many_times,
    "doubled": repeated(60, lambda g, y: g.Concat(y, y, axis=1)),
    "wide": lambda g: g.Concat(*[g.x] * 100_001, axis=1),
    "multiplied": lambda g: g.MatMul(
        c := g.Reshape(g.Pad(g.x, [0, 0, 497, 497] * 2), [0, -1, 1]), g.Reshape(c, [0, 1, -1])
    ),
    "repeated": lambda g: g.Expand(1.0, g.Concat(g.Shape(g.x, end=1), [10**5, 10**5], axis=0)),
}


def refused(path, cause):
    with pytest.raises(cr.ModelFileError, match=re.escape(cause)) as caught:
        cr.from_onnx(path)
    assert str(path) in str(caught.value)


@pytest.mark.parametrize("cause", UNSUPPORTED)
def test_unsupported(cause, tmp_path):
    UNSUPPORTED[cause](g := Sketch(2, 6, 6))
    refused(g.save(tmp_path), cause)


@pytest.mark.parametrize(
    ("g", "cause"),
    [
        (Sketch(3, opset=6), "its opset is 6"),
        (Sketch(3, opset=999), "its opset is 999"),
        (Sketch(), "needs a batch axis"),
        (Sketch(3, dtype=np.float16), "unsupported type float16"),
        (Sketch(3, dtype=np.int32), "Neg on int32"),
        (Sketch(10**6, 10**6), "values for each sample"),
    ],
)
def test_unsupported_input(g, cause, tmp_path):
    g.Neg(g.x)
    refused(g.save(tmp_path), cause)


@pytest.mark.parametrize("end", ["input", "output"])
def test_too_many_inputs_or_outputs(end, tmp_path):
    (g := Sketch(3)).Relu(g.x)
    model = g.model()
    more = helper.make_tensor_value_info("more", TensorProto.FLOAT, [1])
    getattr(model.graph, end).extend([more] * 64)
    onnx.save(model, path := tmp_path / "two.onnx")
    refused(path, f"it has 65 {end}s")


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_sizes_take_no_memory(name, tmp_path):
    ABSURD[name](g := Sketch(2, 6, 6))
    path = g.save(tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(
            cr.ModelFileError, match=r"far more values|over [\d,]+|limit|at most|only"
        ):
            cr.from_onnx(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def apart(tmp_path):
    """Saves a model in a folder of its own, whose one weight is said to lie somewhere."""
    (folder := tmp_path / "model").mkdir()
    for place in (folder, tmp_path):
        np.float32([9, 1, 2, 3]).tofile(place / "weights.bin")

    def save(dims=(3, 1), **entries):
        (g := Sketch(3)).MatMul(g.x, "W")
        W = TensorProto(name="W", dims=dims, data_type=TensorProto.FLOAT, data_location="EXTERNAL")
        for key, value in ({"location": "weights.bin", "offset": 4} | entries).items():
            W.external_data.add(key=key, value=str(value))
        g.constants.append(W)
        (path := folder / "net.onnx").write_bytes(g.model().SerializeToString())
        return path

    return save


@pytest.mark.posix
def test_external_data(apart, tmp_path):
    path = apart(length=12)
    assert cr.from_onnx(path).parameters["W1"].tolist() == [[1, 2, 3]]
    (links := tmp_path / "links").mkdir()  # as a download cache lays them out
    for name in ("net.onnx", "weights.bin"):
        (links / name).symlink_to(path.with_name(name))
    assert cr.from_onnx(links / "net.onnx").parameters["W1"].tolist() == [[1, 2, 3]]


@pytest.mark.posix
def test_external_data_stays_in_the_folder(apart, tmp_path):
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "weights.bin")
    (tmp_path / "model" / "up").symlink_to(tmp_path)
    for location in ("../weights.bin", tmp_path / "weights.bin", "link.bin", "up/weights.bin"):
        refused(apart(location=location), "outside the model's folder")


def test_external_data_that_is_missing_or_wrong(apart):
    refused(apart(location="gone.bin"), "'gone.bin', beside the model")
    refused(apart(location="."), "beside the model")
    refused(apart(offset=8), "cut short")
    refused(apart(offset=-4), "cut short")
    refused(apart(dims=(10**6, 10**6)), "cut short")
    refused(apart(dims=(-3, -1)), "impossible shape")
    refused(apart(length=16), "not 12 bytes long")


@pytest.mark.parametrize(
    "content", [b"", b"species,mass\nAdelie,3750\n", b"PK\x03\x04" + bytes(40)]
)
def test_other_files(content, tmp_path):
    (path := tmp_path / "other.onnx").write_bytes(content)
    refused(path, "is not an ONNX file")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone"):
        cr.from_onnx(tmp_path / "gone.onnx")


@pytest.mark.parametrize("text", ["cat, dog", '{"0": "cat"}', "[[1]]", "[" * 10**5])
def test_classes_that_another_program_wrote_are_passed_over(text, tmp_path):
    (g := Sketch(3)).Relu(g.x)
    helper.set_model_props(model := g.model(), {"classes": text})
    onnx.save(model, path := tmp_path / "net.onnx")
    assert read_classes(path) is None


@pytest.mark.parametrize(
    "name", ["torch-autoencoder.script", "keras-signal.tf2onnx", "torch-gru.dynamo"]
)
def test_damaged_files_give_no_other_error(name, tmp_path):
    whole, rng = (FOLDER / f"{name}.onnx").read_bytes(), np.random.default_rng(0)
    path, opened = tmp_path / "damaged.onnx", 0
    for _ in range(150):
        data = bytearray(whole)
        for place in rng.integers(len(data), size=2):
            data[place] = rng.integers(256)
        path.write_bytes(data)
        with suppress(cr.ModelFileError):
            cr.from_onnx(path)
            opened += 1
    assert 0 < opened < 150
    path.write_bytes(whole[: len(whole) // 2])
    refused(path, "cut short")
