"""Cross-validation, refitting, intervals and going on from a model: no score of a trained row."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import chainrule as cr
from chainrule.auto import training
from chainrule.auto.metrics.intervals import Margin

QUICK = {"layers": "linear", "epochs": 20, "weight_decay": 0.01, "verbose": False}
FLAGS = ("--layers", "linear", "--epochs", "20", "--weight-decay", "0.01")
AGAIN = {"epochs": 2, "verbose": False}


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 2)).round(5), columns=["a", "b"])
    return frame.assign(y=2 * frame.a - frame.b + rng.normal(size=count) / 2)


@pytest.fixture
def runs(monkeypatch):
    """The splits that each model was trained on, with that model."""
    seen, trained = [], training._trained

    def noting(start, splits, *more):
        seen.append((splits, (result := trained(start, splits, *more))[0]))
        return result

    monkeypatch.setattr(training, "_trained", noting)
    return seen


def test_each_fold_learns_its_own_encoding_and_keeps_groups_and_copies_apart(runs):
    frame = rows(200).assign(site=np.arange(200) % 40)
    frame = pd.concat([frame, frame[:6].assign(site=np.arange(10, 16))], ignore_index=True)
    model = cr.train(frame, "y", folds=3, group="site", **QUICK)
    held, (final, *folds) = model.held_out, runs
    assert held.rows.tolist() == final[0].train.rows.tolist() == list(range(206))
    by_fold = frame.assign(fold=held.folds)
    assert all(by_fold.groupby(key).fold.nunique().max() == 1 for key in ("site", "a"))
    each = []
    for number, (splits, fitted) in enumerate(folds, 1):
        own = held.folds == number
        assert splits.train.rows.tolist() == np.flatnonzero(~own).tolist()
        assert fitted.inputs.columns[0].centre == pytest.approx(frame.a[~own].mean())
        assert fitted.target.centre[0] == pytest.approx(frame.y[~own].mean())
        np.testing.assert_allclose(held.predictions[own], fitted.predict(frame[own]), atol=1e-5)
        each.append(metrics.r2_score(frame.y[own], held.predictions[own]))
    expected = {"r2": metrics.r2_score(frame.y, held.predictions), "folds": 3, "refitted": 1}
    expected |= {"r2_mean": np.mean(each), "r2_std": np.std(each, ddof=1)}
    assert {name: model.scores[name] for name in expected} == pytest.approx(expected)
    with pytest.raises(ValueError, match="enough for 2 folds, not 3"):
        cr.train(frame[:200].assign(site=np.arange(200) % 2), "y", folds=3, group="site", **QUICK)


def test_folds_in_time_train_only_on_their_past(runs):
    frame = rows(200).assign(day=pd.date_range("2020-01-01", periods=200))
    model = cr.train(frame, "y", folds=3, ignore="day", **QUICK)
    assert [splits.train.rows.max() < splits.test.rows.min() for splits, _ in runs[1:]] == [1] * 3
    assert model.held_out.rows.tolist() == list(range(100, 200))


def test_each_fold_predicts_a_rare_class_by_its_own_threshold(runs):
    frame = rows(300)
    frame["y"] = np.where(frame.y > 2.8, "ill", "well")
    model = cr.train(frame, "y", folds=2, **QUICK)
    held = model.held_out
    limits = np.array([fitted.target.threshold for _, fitted in runs[1:]])
    assert len({*limits, model.target.threshold}) == 3
    said = held.predictions == "ill"
    np.testing.assert_array_equal(said, held.probabilities[:, 0] >= limits[held.folds - 1])
    assert held.truth.tolist() == frame.y.tolist()
    assert model.scores["recall"] == pytest.approx(metrics.recall_score(frame.y == "ill", said))


def test_a_refitted_model_has_the_usual_score_and_says_whose_it_is(command):
    rows(200).to_csv("t.csv", index=False)
    usual = cr.train("t.csv", "y", **QUICK)
    files = ("--out", "m.safetensors", "--held-out", "held.csv")
    told = command("train", "t.csv", "--target", "y", "--refit", *FLAGS, *files)
    model = cr.load("m.safetensors")
    assert model.scores == pytest.approx(usual.scores | {"refitted": 1})
    assert (model.record.samples, model.held_out) == (200, None)
    for text in (told, command("summary", "m.safetensors")):
        assert "this one was trained the same way on all samples" in text
    assert model.evaluate("t.csv")["samples"] == 0
    held = pd.read_csv("held.csv")
    assert held["sample"].tolist() == usual.held_out.rows.tolist()
    np.testing.assert_allclose(held.truth, rows(200).y[held["sample"]], atol=1e-6)
    np.testing.assert_allclose(held.prediction, usual.held_out.predictions, atol=1e-5)
    with pytest.raises(ValueError, match="separate test part"):
        cr.train("t.csv", "y", refit=True, test=rows(50, 1), **QUICK)


def test_a_test_part_gives_the_score_and_the_folds_only_the_spread():
    model = cr.train(rows(200), "y", folds=2, test=rows(50, 1), **QUICK)
    assert model.scores["r2"] == model.evaluate(rows(50, 1))["r2"]
    assert "r2_std" in model.scores and "refitted" not in model.scores


@pytest.mark.parametrize(("count", "level"), [(9, 0.9), (30, 0.8), (3000, 0.9)])
def test_intervals_cover_their_share_of_new_samples(count, level):
    rng, shares = np.random.default_rng(0), []
    for _ in range(20 if count > 100 else 400):
        said = rng.lognormal(size=count + 500)
        truth = said * (1 + rng.standard_t(4, len(said)) / 5)
        half = Margin.of(said[:count], truth[:count]).around(said[count:], level)
        inside = abs(truth - said)[count:] <= half
        shares.append([inside.mean(), inside[said[count:] > 1.5].mean()])
    overall, dear = np.mean(shares, axis=0)
    assert overall == pytest.approx(level, abs=0.015)
    assert count < 100 or dear == pytest.approx(level, abs=0.03)


def test_predict_keeps_an_id_as_written_and_adds_the_interval(command):
    model = cr.train(rows(200), "y", out="m.safetensors", **QUICK)
    ids = ["007", "NA", "", "a,b", "=1+1"]
    rows(5, 1).assign(id=ids).to_csv("new.csv", index=False)
    found = command.csv("predict", "m.safetensors", "new.csv", "--keep", "ID", "--interval", "0.9")
    assert [row["id"] for row in found] == [*ids[:-1], "'=1+1"]
    for name, values in model.predict("new.csv", interval=0.9)._asdict().items():
        np.testing.assert_allclose([float(row[name]) for row in found], values, atol=1e-6)
    _, lower, upper = model.predict(rows(200).iloc[model.held_out.rows], interval=0.9)
    truth = model.held_out.truth
    assert np.sum((lower - 1e-3 < truth) & (truth < upper + 1e-3)) == 37  # 0.9 × 41, rounded up
    with pytest.raises(ValueError, match="needs 99 held-out samples, and the model had 40"):
        model.predict("new.csv", interval=0.99)
    model.network.fit(model.encode("new.csv"), np.zeros(5), progress=False)
    assert model.held_out is None
    with pytest.raises(ValueError, match="no intervals"):
        model.predict("new.csv", interval=0.9)


def test_going_on_keeps_what_was_learned_and_scores_no_row_that_was_trained_on():
    old, new = rows(200), rows(60, 1)
    first = cr.train(old, "y", out="m.safetensors", **QUICK | {"lr": 0.1})
    before, both = first.predict(new), pd.concat([new, old], ignore_index=True)
    unseen = {*range(60), *(60 + first.held_out.rows)}
    scored = set(cr.train(both, start=first, folds=2, **AGAIN).held_out.rows)
    assert scored <= unseen and len(scored) > 90  # the filter takes a few new rows for old
    assert set(cr.train(both, start="m.safetensors", **AGAIN).held_out.rows) < unseen
    second = cr.train(new, "y", start=first, test=old, **AGAIN)
    assert second.held_out.rows.tolist() == first.held_out.rows.tolist()
    assert second.scores["r2"] > 0.9
    assert 20 < second.evaluate(both)["samples"] <= 40
    np.testing.assert_array_equal(first.predict(new), before)
    assert not np.array_equal(second.predict(new), before)
    for options, cause in [
        ({"target": "a"}, "predicts y, not a"),
        ({"layers": "mlp"}, "keeps its"),
    ]:
        with pytest.raises(ValueError, match=cause):
            cr.train(new, start=first, **options, **AGAIN)
    with pytest.raises(ValueError, match="trained on all or nearly all"):
        cr.train(new, start=second, **AGAIN)


def test_going_on_with_a_new_class_is_refused():
    frame = rows(200)
    model = cr.train(frame.assign(y=np.where(frame.y > 0, "up", "down")), "y", **QUICK)
    with pytest.raises(ValueError, match="has no class level"):
        cr.train(rows(60, 1).assign(y=["up", "down", "level"] * 20), start=model, **AGAIN)
