"""The default for tables. One model of a table with a threshold serves most of these tests."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import chainrule as cr
from chainrule.auto.defaults.steps import find_steps
from chainrule.auto.tracing import trace_of
from chainrule.data import read

QUICK = {"epochs": 30, "weight_decay": 0.03, "verbose": False}


def patients(count, seed):
    """The cost jumps by 10 at a dose of 2, and each of 20 wards has a price of its own."""
    rng = np.random.default_rng(seed)
    dose, age, ward = (
        rng.lognormal(size=count),
        rng.normal(size=count),
        rng.integers(20, size=count),
    )
    cost = 10 * (dose > 2) + age + 7 * ward % 5
    return pd.DataFrame({"dose": dose, "age": age, "ward": [f"w{n}" for n in ward], "cost": cost})


@pytest.fixture(scope="module")
def model():
    return cr.train(patients(1000, 0), "cost", **QUICK)


def test_a_threshold_is_learned_sharply_and_many_levels_get_an_embedding(model):
    new = patients(200, 1)
    below, above = (model.predict(new.assign(dose=dose)) for dose in (1.97, 2.03))
    assert np.mean(above - below) == pytest.approx(10, abs=1)
    assert model.scores["r2"] > 0.99
    assert model.network.parameters["E1"].shape[-1] == 20


def test_the_tree_finds_a_threshold_within_a_subgroup_and_none_in_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=(2000, 3)).astype("f"), rng.normal(size=(2000, 1))
    y = 4.0 * ((x[:, :1] > 0.8) & (x[:, 2:] < 0.3))
    (first, at), (second, within) = sorted(find_steps(x, y, np.arange(3), 16))
    assert (first, second) == (0, 2)
    assert (at, within) == pytest.approx((0.8, 0.3), abs=0.01)
    assert len(find_steps(x, noise, np.arange(3), 16)) <= 1


def test_the_page_draws_one_member_and_the_columns_add_up_to_the_whole(model):
    row = patients(1, 2).assign(dose=3.0)
    trace = trace_of(model, read(row), 0, print)
    np.testing.assert_array_equal(trace.values["W2"], model.network.parameters["W2"][0])
    why, output = trace.attribution(), model.network.predict(model.encode(row))[0, 0]
    assert why.baseline[0] + why.contributions.sum() == pytest.approx(output, abs=1e-5)
    dose = why.contributions[0, model.inputs.blocks()["dose"]].sum() * model.target.scale[0]
    assert dose == pytest.approx(10, abs=1.5)


def test_onnx_runtime_and_the_saved_file_give_the_model_s_answers(model):
    new = patients(50, 3)
    model.to_onnx("m.onnx")
    model.save("m.safetensors")
    (answers,) = onnxruntime.InferenceSession("m.onnx").run(None, {"input": model.encode(new)})
    np.testing.assert_allclose(answers[:, 0], model.predict(new), atol=1e-4)
    np.testing.assert_array_equal(cr.load("m.safetensors").predict(new), model.predict(new))
    np.testing.assert_allclose(cr.load("m.onnx").predict(new), model.predict(new), atol=1e-4)


def test_a_raw_export_takes_missing_cells_and_new_categories(model):
    new = patients(50, 4)
    new.loc[:3, "dose"], new.loc[2:5, "ward"] = np.nan, "unheard of"
    model.to_onnx("raw.onnx", raw=True)
    cells = {name: new[[name]].to_numpy("f") for name in ("dose", "age")}
    cells["ward"] = new[["ward"]].to_numpy(object)
    answers = onnxruntime.InferenceSession("raw.onnx").run(None, cells)[0]
    np.testing.assert_allclose(answers.ravel(), model.predict(new), atol=1e-4)


def test_a_stopped_run_resumes_to_the_same_weights(model, monkeypatch):
    fit = cr.Network.fit

    def stop(epoch, metrics):
        if epoch == 10:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cr.Network, "fit", lambda *a, **k: fit(*a, **k | {"callback": stop}))
        cr.train(patients(1000, 0), "cost", out="m.safetensors", **QUICK)
    assert 0 < cr.load("m.safetensors").network.steps_trained < model.network.steps_trained
    resumed = cr.train(patients(1000, 0), "cost", out="m.safetensors", resume=True, **QUICK)
    np.testing.assert_array_equal(resumed.network.weights.flat, model.network.weights.flat)
