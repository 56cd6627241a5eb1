"""The curves and scores of probabilities match scikit-learn's, and dependence the truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, metrics

import chainrule as cr
from chainrule.auto.analysis.dependence import partial_dependence
from chainrule.auto.metrics import curves
from chainrule.auto.metrics.scores import Evaluation
from chainrule.data.encoding.targets import Classes

QUICK = {"layers": "linear", "epochs": 20, "weight_decay": 0.01, "verbose": False}


@pytest.mark.parametrize("seed", range(3))
def test_curves_with_ties_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    chances = rng.random(200).round(2)
    positive = rng.random(200) < chances**2
    expected = metrics.roc_curve(positive, chances, drop_intermediate=False)[:2]
    np.testing.assert_allclose(curves.roc(chances, positive), expected)
    expected = [part[-2::-1] for part in metrics.precision_recall_curve(positive, chances)[:2]]
    np.testing.assert_allclose(curves.precision_recall(chances, positive), expected)
    expected = calibration.calibration_curve(positive, chances, n_bins=10)[::-1]
    np.testing.assert_allclose(curves.calibration(chances, positive)[:2], expected)


@pytest.mark.parametrize("count", [2, 4])
def test_average_precision_and_the_brier_score_match_scikit_learn(count):
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(count, size=80), rng.multinomial(8, [1 / count] * count, 80) / 8
    target = Classes("y", tuple("abcd"[:count]), commonest=0)
    scores = Evaluation(target, chances, np.arange(80), truth, chances).scores()
    given = chances[:, 1] if count == 2 else chances
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(truth, given))
    expected = metrics.average_precision_score(truth, given)
    assert scores["average_precision"] == pytest.approx(expected)


def test_the_calibration_error_is_the_mean_gap_of_a_sample():
    chances = np.repeat([0.25, 0.95], [8, 2])
    positive = np.array([1, 0, 0, 0, 1, 0, 0, 0, 1, 0], bool)
    assert curves.calibration_error(chances, positive) == pytest.approx(0.2 * 0.45)


def test_partial_dependence_is_the_mean_prediction_in_the_column_s_own_units():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"mass": 900 * rng.lognormal(0, 1.5, 200), "kind": list("abcd") * 50})
    frame["y"] = np.log(frame.mass) + (frame.kind == "b")
    frame.loc[::9, "mass"] = np.nan
    model = cr.train(frame, "y", **QUICK)
    x, blocks = model.encode(frame), model.inputs.blocks()
    found = {
        column.name: partial_dependence(model, x, np.arange(200), column, blocks[column.name])
        for column in model.inputs.columns
    }
    ends = frame.mass.quantile([0.05, 0.95])
    np.testing.assert_allclose(found["mass"].values[[0, -1]], ends, rtol=1e-3)
    assert found["kind"].values == list("abcd")
    for name, one in found.items():
        expected = [model.predict(frame.assign(**{name: one.values[n]})).mean() for n in (1, -1)]
        np.testing.assert_allclose(one.answers[[1, -1], 0], expected, rtol=1e-4)


def test_the_report_of_folds_has_the_curves_and_says_whose_they_are():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"<b>dose": rng.normal(size=200), "kind": ["<i>", "plain"] * 100})
    frame["y"] = np.where(frame["<b>dose"] + (frame.kind == "<i>") > 0.5, "<u>", "no")
    model = cr.train(frame, "y", folds=2, report="r.html", **QUICK)
    page = Path("r.html").read_text("utf-8")
    wanted = ("ROC curve", "Precision-recall", "Calibration", "partial dependence", "first fold")
    assert all(text in page for text in (*wanted, f"{model.scores['auc_std']:.3f}", "&lt;i&gt;"))
    assert not any(text in page for text in ("<b>dose", "<i>", "<u>", "played no part"))
