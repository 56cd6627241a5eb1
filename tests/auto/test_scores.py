"""A score says what the model is worth, of which samples, and for which weights."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support.own_files import HEADER, orchard, write_csv

import chainrule as cr
from chainrule.auto.metrics.scores import Evaluation
from chainrule.auto.metrics.verdict import verdict
from chainrule.data.encoding.targets import Classes, Quantities
from chainrule.onnx import read_metadata

QUICK = {"layers": "linear", "epochs": 20, "weight_decay": 0.01, "verbose": False}


def outcome(target, truth, answers):
    return Evaluation(target, answers, np.arange(len(truth)), truth, answers)


def text_of(page):
    return " ".join(re.sub("<[^>]*>", " ", Path(page).read_text("utf-8")).split())


def test_a_rare_class_gets_a_threshold_that_goes_wherever_the_model_does(command):
    rng = np.random.default_rng(0)
    sick = rng.random(3000) < 0.03
    frame = pd.DataFrame({"a": rng.normal(size=3000) + 1.3 * sick, "b": rng.normal(size=3000)})
    frame["y"] = np.where(sick, "ill", "well")
    frame[2000:].to_csv("new.csv", index=False)
    model = cr.train(frame[:2000], "y", out="m.safetensors", **QUICK)
    assert command("summary", "m.safetensors").splitlines()[-4].startswith("AUC")
    assert "threshold chosen on validation data" in command("export", "m.safetensors", "m.onnx")
    threshold, chances = model.scores["threshold"], model.predict_proba("new.csv")[:, 0]
    rule = json.loads(read_metadata("m.onnx")["chainrule.threshold"])
    assert rule == {"class": "ill", "threshold": threshold}
    said = np.array([row["prediction"] for row in command.csv("predict", "m.onnx", "new.csv")])
    assert said.tolist() == model.predict("new.csv").tolist()
    np.testing.assert_array_equal(said == "ill", chances >= threshold)
    scores = command.json("evaluate", "m.safetensors", "new.csv")
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(sick[2000:], chances))
    assert scores["recall"] == pytest.approx(metrics.recall_score(sick[2000:], said == "ill"))
    assert scores["recall"] > 0.15


def test_auc_of_several_classes_with_ties_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(3, size=50), rng.multinomial(4, [1 / 3] * 3, 50) / 4
    assert outcome(Classes("y", tuple("abc")), truth, chances).scores()["auc"] == pytest.approx(
        metrics.roc_auc_score(truth, chances, multi_class="ovr")
    )


def test_the_baseline_is_never_below_chance_and_a_model_that_fails_to_beat_it_is_called_so():
    classes, truth = Classes("y", ("a", "b"), commonest=0), np.arange(100) // 40 > 0
    scores = outcome(classes, truth.astype(int), np.eye(2)[[1] * 100]).scores()
    assert scores["baseline"] == 0.6
    assert verdict(scores, classes, "samples")[-1] == "The model is no better than the baseline"
    scores = outcome(classes, truth.astype(int), np.eye(2)[truth.astype(int)]).scores()
    assert "no better" not in "".join(verdict(scores, classes, "samples"))
    numbers, later = Quantities("y", (0.0,), (1.0,)), np.arange(10.0, 20)[:, None]
    assert outcome(numbers, later, later - 5).scores()["baseline"] == 0


def test_the_interval_of_r2_covers_the_truth():
    rng, target, covered = np.random.default_rng(0), Quantities("y", (0.0,), (1.0,)), []
    for signal, noise in rng.normal(size=(500, 2, 80, 1)):
        scores = outcome(target, 2 * signal + noise, 2 * signal).scores()
        covered.append(scores["r2_low"] < 0.8 < scores["r2_high"])
    assert 0.92 < np.mean(covered) < 0.98


def test_evaluate_scores_only_the_samples_that_were_not_trained_on(command, made):
    model, fresh = made / "yield.safetensors", orchard(30, seed=2)
    own = cr.load(model).scores
    whole = command.json("evaluate", model, made / "orchard.csv")
    assert (whole["not_scored"], whole["r2"]) == (96, pytest.approx(own["r2"]))
    mixed = command.json("evaluate", model, write_csv("mixed.csv", fresh + orchard()[::-1]))
    assert (mixed["not_scored"], mixed["samples"]) == (96, 54)
    assert "flatters" in command("evaluate", model, "mixed.csv", "--include-trained")


def test_data_that_was_all_trained_on_gets_no_score(command, made):
    model = cr.train(
        made / "orchard.csv", "yield", test=write_csv("new.csv", orchard(30, 2)), **QUICK
    )
    assert model.evaluate(made / "orchard.csv", report="r.html") == {
        "samples": 0,
        "not_scored": 120,
    }
    assert "Not scored: 120 samples" in text_of("r.html")


def test_the_training_rows_cannot_be_listed_by_trying_guesses():
    grid = np.indices((20, 20, 20)).reshape(3, -1).T + 0.5
    x = np.random.default_rng(0).permutation(grid)[:100]
    model = cr.train((x, x.sum(axis=1)), **QUICK)
    trained, guesses = model.record.trained, model.encode(grid)
    assert (
        sum(trained.among(np.r_[model.encode(x), guess[None]])[-1] for guess in guesses[:400]) > 20
    )


@pytest.mark.parametrize("change", ["fit", "set"])
def test_a_score_belongs_to_the_weights_that_earned_it(made, change):
    model = cr.load(made / "yield.safetensors")
    assert model.scores
    if change == "fit":
        x = model.encode(made / "orchard.csv")
        model.network.fit(x, np.full(len(x), 9.0), epochs=1, progress=False)
    else:
        name = next(iter(model.network.parameters))
        model.network.parameters[name] = 0 * model.network.parameters[name]
    model.save("m.safetensors")
    model.to_onnx("m.onnx")
    assert model.scores == cr.load("m.safetensors").scores == cr.load("m.onnx").scores == {}


def test_a_class_that_the_model_lacks_has_its_row_in_the_matrix(made):
    model, new = cr.load(made / "kind.safetensors"), pd.DataFrame(orchard(60, 1), columns=HEADER)
    new["kind"] = ["fig"] * 7 + ["date"] * 2 + list(model.predict(new))[9:]
    model.evaluate(new, report="r.html")
    assert "date 2 · · fig 7 · ·" in text_of("r.html")


def test_the_report_of_a_quantity_speaks_in_its_units_and_names_a_leak(command):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 25))).add_prefix("x")
    frame.assign(y=1000 * frame.x0).to_csv("t.csv", index=False)
    quick = "--layers", "linear", "--weight-decay", 0, "--report", "r.html"
    assert "Likely leak: 'x0'" in command("train", "t.csv", "--target", "y", *quick)
    page = text_of("r.html")
    assert all(part in page for part in ("95% interval", "Of 25 columns, the 20", "Likely leak"))
    rise = float(re.search(r"x0 \+([\d,.]+)", page)[1].replace(",", ""))
    assert rise == pytest.approx(1000 * 2**0.5, rel=0.15)
