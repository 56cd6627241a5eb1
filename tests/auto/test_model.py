import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support.own_files import HEADER, orchard, prepared, write_csv

import chainrule as cr
from chainrule import io
from chainrule.auto.analysis.findings import evaluate
from chainrule.auto.analysis.importance import permutation_importance
from chainrule.auto.metrics.scores import accuracy_interval
from chainrule.data import DataError

NEW = pd.DataFrame(orchard(60, seed=1), columns=HEADER)


@pytest.fixture
def kinds(made):
    return cr.load(made / "kind.safetensors")


@pytest.fixture
def yields(made):
    return cr.load(made / "yield.safetensors")


def test_labels_come_back_as_written_and_scores_match_scikit_learn(kinds):
    noisy = NEW.assign(kind=NEW.kind.where(NEW.id % 7 > 0, "apple"))
    said, scores = kinds.predict(noisy), kinds.evaluate(noisy)
    assert np.mean(said == NEW.kind) > 0.9
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(noisy.kind, said))
    assert scores["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(noisy.kind, said)
    )
    chances = kinds.predict_proba(noisy)[noisy.kind.to_numpy()[:, None] == kinds.classes]
    assert scores["loss"] == pytest.approx(-np.log(chances).mean(), rel=1e-5)


def test_numbers_come_back_in_the_target_s_units(yields):
    said, scores = yields.predict(NEW), yields.evaluate(NEW)
    assert scores["r2"] == pytest.approx(metrics.r2_score(NEW["yield"], said))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(NEW["yield"], said))
    assert scores["r2"] > 0.95


def test_wilson_s_interval_as_newcombe_published_it():
    assert accuracy_interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_columns_may_come_in_any_order_and_spelling(yields):
    other = (
        NEW.drop(columns=["yield", "id"]).assign(extra=1).rename(columns=str.title).iloc[:, ::-1]
    )
    np.testing.assert_array_equal(yields.predict(other), yields.predict(NEW))
    np.testing.assert_allclose(yields.predict(NEW[5:6]), yields.predict(NEW)[5:6], rtol=1e-6)


def test_an_unseen_category_is_taken_as_average(yields):
    low, unseen, high = (
        yields.predict(NEW.assign(city=c)).mean() for c in ("ZÜRICH", "Oslo", "New York")
    )
    assert low + 30 < unseen < high - 30


def test_an_empty_row_keeps_its_place(yields):
    rows = orchard(6)
    with pytest.warns(UserWarning, match="1 row with no cell filled in"):
        gapped = yields.predict(write_csv("a.csv", [*rows[:2], [""] * 8, *rows[2:]]))
    np.testing.assert_array_equal(np.delete(gapped, 2), yields.predict(write_csv("b.csv", rows)))


def test_a_missing_column_or_a_word_is_named(yields):
    with pytest.raises(DataError, match="needs the column 'height'; did you mean 'hieght'"):
        yields.predict(NEW.rename(columns={"height": "hieght"}))
    with pytest.raises(DataError, match=r"column 'height' has 20 cells .*'tall' in row 3"):
        yields.predict(NEW.assign(height=["1", "2", "tall"] * 20))


def test_a_label_that_the_model_lacks_is_a_mistake(kinds):
    assert (
        kinds.evaluate(NEW.assign(kind=["fig"] * 30 + list(kinds.predict(NEW))[30:]))["accuracy"]
        == 0.5
    )


def test_test_data_plays_no_part_in_the_weights(made):
    first, second = (
        cr.train(
            made / "orchard.csv", "yield", ignore="kind", test=test, epochs=5, weight_decay=0.1
        )
        for test in (NEW, NEW.assign(height=-NEW.height))
    )
    np.testing.assert_array_equal(first.network.weights.flat, second.network.weights.flat)
    assert first.scores["r2"] > second.scores["r2"] and first.scores["samples"] == 60


def test_noise_gets_more_weight_decay_than_signal(made):
    def decay(frame):
        return float(cr.train(frame, "yield", ignore="kind", layers="mlp").record.flags.split()[-1])

    frame = pd.DataFrame(orchard(), columns=HEADER)
    noise = np.random.default_rng(0).normal(size=120)
    assert decay(frame.assign(**{"yield": noise})) >= 3 > decay(frame)


def test_the_model_relies_on_the_columns_that_matter(made, yields):
    test = prepared(made / "orchard.csv", "yield", ignore="kind").test
    assert list(permutation_importance(yields, evaluate(yields, test)))[:2] == ["height", "city"]


def test_arrays_with_several_targets():
    x = np.random.default_rng(0).normal(50, [1, 100], (200, 2))
    y = x @ [[3, 0], [0, -1]] + [1e4, 0]
    model = cr.train((x, y), layers="linear")
    assert model.scores["r2"] > 0.99
    assert (abs(model.predict(x) - y).mean(axis=0) < 0.1 * y.std(axis=0)).all()


def test_one_sigmoid_serves_two_classes():
    x = np.linspace(-1, 1, 100)
    model = cr.train((x, np.where(x > 0, "up", "down")), layers="dense 1, sigmoid")
    assert model.predict([-0.8, 0.8]).tolist() == ["down", "up"]


def test_load_gives_back_what_was_saved(kinds):
    kinds.network.save("net.safetensors")
    assert type(cr.load("net.safetensors")) is cr.Network
    kinds.save("model.safetensors")
    for again in (
        cr.load("model.safetensors"),
        pickle.loads(pickle.dumps(kinds)),
        copy.deepcopy(kinds),
    ):
        assert (again.inputs, again.target, again.record) == (
            kinds.inputs,
            kinds.target,
            kinds.record,
        )
        np.testing.assert_array_equal(again.predict_proba(NEW), kinds.predict_proba(NEW))


def test_a_model_of_the_first_release_still_opens():
    model = cr.load(Path(__file__).with_name("orchard-format-1.safetensors"))
    assert model.evaluate(NEW)["r2"] > 0.99


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: model.pop("target"),
        lambda model: model["inputs"].update(kind="Popen"),
        lambda model: model["inputs"]["columns"].pop(),
        lambda model: model["inputs"]["columns"][-1].pop("scale"),
        lambda model: model["inputs"]["columns"][-1].update(centre="1"),
        lambda model: model["inputs"]["columns"][0].update(cycles=["eon", "week"]),
        lambda model: model["target"].update(commonest=99),
        lambda model: model["target"].update(type="whole"),
    ],
)
def test_a_damaged_encoding_is_refused(kinds, spoil):
    extra = json.loads(json.dumps(kinds.extra()))
    spoil(extra["model"])
    io.save(io.ModelFile(kinds.network.weights, extra), "bad.safetensors")
    with pytest.raises(cr.ModelFileError, match=r"bad\.safetensors is damaged"):
        cr.load("bad.safetensors")
