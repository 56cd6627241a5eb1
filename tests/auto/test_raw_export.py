"""A raw ONNX file, run by ONNX Runtime on cells as they are written, answers as predict does."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import chainrule as cr
from chainrule.data.encoding.array_inputs import ArrayInputs
from chainrule.data.encoding.tags import Tags

QUICK = {"layers": "linear", "epochs": 8, "weight_decay": 0.01, "verbose": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(far outside|time zones)")


def cells(count, seed=0):
    rng = np.random.default_rng(seed)
    when = pd.to_datetime(rng.integers(8e8, 1.7e9, count), unit="s")
    frame = pd.DataFrame(
        {
            "input": rng.normal(size=count).round(3),
            "far from 0": (5000 + rng.normal(size=count) / 5).round(2),
            "tail": rng.lognormal(0, 2, count).round(3),
            "coded": np.where(rng.random(count) < 0.1, -999, rng.random(count).round(2)),
            "kind": rng.choice(["Male", "female", "größer", ""], count),
            "code": rng.choice(["NA", "EU", "Aa", "AA"], count),
            "when": when.strftime("%Y-%m-%d %H:%M:%S"),
            "day": when.strftime("%d/%m/%Y"),
        }
    )
    frame["y"] = np.maximum(0, frame.input + (frame.kind == "Male") + rng.normal(size=count) / 9)
    frame.loc[::7, "tail"], frame.loc[::9, "when"] = np.nan, ""
    return frame


def run(model, frame):
    model.to_onnx("raw.onnx", raw=True)
    onnx.checker.check_model("raw.onnx", full_check=True)
    session = onnxruntime.InferenceSession("raw.onnx")
    kinds = {"tensor(float)": np.float32, "tensor(string)": object}
    feeds = {
        port.name: frame[[port.name]].to_numpy(kinds[port.type]) for port in session.get_inputs()
    }
    return dict(
        zip((port.name for port in session.get_outputs()), session.run(None, feeds), strict=True)
    )


@pytest.fixture
def new():
    frame = cells(200, 1)
    frame.loc[:5, "kind"] = ["unheard of", "MALE", " female", "NA", "?", "Größer"]
    frame.loc[:2, "code"], frame.loc[:2, "input"] = ["", "aa", "eu"], [np.nan, 0, -7.5]
    dates = ["2024-02-29", "1969-12-31T23:59:59Z", "2000/3/1 07:05", "NA", "2100-01-01 00:00:01.5"]
    frame.loc[:4, "when"], frame.loc[:1, "day"] = dates, ["", "2024-01-02"]
    frame.to_csv("new.csv", index=False)
    return frame


def test_numbers_agree_on_missing_cells_new_categories_dates_and_the_floor(new):
    cells(300).assign(z=lambda frame: -frame.input).to_csv("t.csv", index=False)
    model = cr.train("t.csv", ["y", "z"], **QUICK)
    assert {"tail (log scale)", "coded (missing)", "when (sin of day)"} <= set(model.features)
    expected = model.predict("new.csv")
    assert (expected[:, 0] == 0).any() and (expected[:, 1] < 0).any()
    np.testing.assert_allclose(run(model, new)["prediction"], expected, atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(run(model, new[3:4])["prediction"], expected[3:4], atol=1e-5)
    with pytest.raises(Exception, match="when must be written like 2024-01-31"):
        run(model, new.assign(when="last Tuesday"))


@pytest.mark.parametrize("labels", [("well", "ill"), (3, 7), (False, True)])
def test_labels_keep_their_type_and_a_rare_class_its_threshold(new, labels):
    frame = cells(300)[["input", "kind", "y"]]
    model = cr.train(frame.assign(y=np.where(frame.y > 1.7, *labels[::-1])), "y", **QUICK)
    found, chances = run(model, new), model.predict_proba("new.csv")
    assert found["prediction"].tolist() == model.predict("new.csv").tolist()
    assert (found["prediction"] != model.classes[chances.argmax(axis=1)]).any()
    np.testing.assert_allclose(found["probabilities"], chances, atol=1e-5)


@pytest.mark.parametrize("shape", [(8, 8, 3), (5,)])
def test_pixels_and_arrays_go_in_unscaled(command, shape):
    x = np.random.default_rng(0).integers(256, size=(40, *shape))
    x = x.astype(np.uint8) if len(shape) == 3 else x / 7
    model = cr.train((x, np.array(list("abcd") * 10)), out="m.safetensors", **QUICK)
    assert "It takes input (float32" in command("export", "m.safetensors", "m.onnx", "--raw")
    session = onnxruntime.InferenceSession("m.onnx")
    labels, chances = session.run(None, {"input": x.astype(np.float32)})
    assert labels.tolist() == model.predict(x).tolist()
    np.testing.assert_allclose(chances, model.predict_proba(x), atol=1e-5)
    with pytest.raises(ValueError, match="is a raw export"):
        cr.load("m.onnx")


def test_tags_come_out_as_true_or_false():
    network = cr.Network([cr.Flatten(), cr.Dense(3), cr.Sigmoid()], (8, 8, 1))
    model = cr.Model(network, ArrayInputs((8, 8, 1)), Tags("y", ("a", "b", "c")))
    model.to_onnx("m.onnx", raw=True)
    x = np.random.default_rng(0).normal(size=(9, 8, 8, 1)).astype(np.float32)
    marks, _ = onnxruntime.InferenceSession("m.onnx").run(None, {"input": x})
    assert [model.classes[row].tolist() for row in marks] == model.predict(x).tolist()
