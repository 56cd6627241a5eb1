"""What is made of each column and target, and how rows are split."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.own_files import orchard, prepared, write_csv, write_stripes

import chainrule as cr
from chainrule.auto.defaults.networks import NAMED, build
from chainrule.auto.layer_spec import parse_layers
from chainrule.auto.splits.splitter import Splitter

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=100)


def test_columns_are_encoded_or_left_out_and_it_says_so():
    said = []
    data = prepared(write_csv("t.csv", orchard()), "kind", said, ignore=["Yield"])
    assert "Left out: yield (as asked), id (identifier), note (free text)" in said
    assert data.inputs.features()[4:] == [
        "planted", "city = New York", "city = São Paulo", "city = Zürich", "height", "mass",
        "mass (missing)",
    ]  # fmt: skip
    np.testing.assert_array_equal(data.train.x[:, -1], np.arange(120) % 11 == 5)
    assert not data.train.x[5, -2]


def test_scaling_is_learnt_from_the_training_rows_alone():
    frame = pd.DataFrame({"a": NOISE, "y": NOISE * 2})
    first = prepared(frame, "y")
    frame.loc[first.test.rows] += 1000
    second = prepared(frame, "y")
    assert (first.inputs, first.target) == (second.inputs, second.target)
    np.testing.assert_allclose(first.train.x[first.train.rows].std(), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "values", "becomes"),
    [
        ("n", np.arange(100), "identifier"),
        ("PassengerId", RNG.permutation(999)[:100], "identifier"),
        ("Sample code number", RNG.permutation(9999)[:100], "identifier"),
        ("ticket", [f"A/{n}" if n % 4 == 0 else str(n) for n in range(100)], "mixed with text"),
        ("same", np.ones(100), "constant"),
        ("none", np.full(100, np.nan), "empty"),
        ("year", np.arange(1900, 2000), "Numbers"),
        ("paid", RNG.permutation(999)[:100], "Numbers"),
        ("store_id", np.arange(100) % 4, "Categories"),
        ("size", ["1", "2", "3+", "2"] * 25, "Categories"),
    ],
)
def test_what_a_column_becomes(name, values, becomes):
    said = []
    prepared(pd.DataFrame({name: values, "a": NOISE, "y": NOISE}), "y", said)
    assert any(name in line and becomes in line for line in said)


def test_spellings_of_a_category_are_one_but_short_codes_keep_their_case():
    sex, gene = ["male", "Male ", "female", "male"] * 25, ["AA", "Aa", "aa", "Aa"] * 25
    features = prepared(pd.DataFrame({"s": sex, "g": gene, "y": NOISE}), "y").inputs.features()
    assert features == ["s = female", "s = male", "g = AA", "g = Aa", "g = aa"]


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (["b", "a"] * 50, None, ["a", "b"]),
        (["10", "9"] * 50, None, ["9", "10"]),
        ([10, 9, 3, 9] * 25, None, [3, 9, 10]),
        ([0.0, 1.0] * 50, None, [0.0, 1.0]),
        ([True, False] * 50, None, [False, True]),
        ([10, 9, 3, 9] * 25, "regression", None),
        ([0.5, 1.5, 2.5, 3] * 25, None, None),
        (np.arange(100) % 20, None, None),
        (np.arange(100) % 20, "classification", list(range(20))),
    ],
)
def test_the_task_follows_from_the_target_and_labels_keep_their_type(y, task, classes):
    target = prepared(pd.DataFrame({"a": NOISE, "y": y}), "y", task=task).target
    assert repr(target.values().tolist() if hasattr(target, "labels") else None) == repr(classes)


def test_rows_with_no_target_are_counted_and_skipped():
    said, y = [], np.where(np.arange(100) % 10, NOISE, np.nan)
    data = prepared(pd.DataFrame({"a": NOISE, "y": y}), "y", said)
    assert any("skipped 10 rows with no target" in line for line in said)
    assert sorted([*data.train.rows, *data.test.rows]) == [n for n in range(100) if n % 10]


@pytest.mark.parametrize("seed", range(20))
def test_splits_and_folds_keep_groups_whole_and_use_each_row_once(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(40, 300)
    groups = rng.integers(rng.integers(8, 40), size=count) if seed % 2 else None
    classes = np.sort(rng.integers(3, size=count))
    splitter, rows = Splitter(seed, classes, groups), np.arange(count)
    folds = splitter.folds(rows, 5, 5)
    assert sorted(np.concatenate([held for _, held in folds])) == list(rows)
    for kept, held in [splitter.split(rows, 0.2), *folds]:
        assert len(held) and sorted([*kept, *held]) == list(rows)
        if groups is None:
            assert abs(np.bincount(classes[held]) - np.bincount(classes) / 5).max() < 2
        else:
            assert not set(groups[kept]) & set(groups[held])


def test_the_group_column_splits_and_is_no_input():
    frame = pd.DataFrame({"patient": np.repeat(list("abcdefghij"), 10), "a": NOISE, "y": NOISE})
    data = prepared(frame, "y", group="patient")
    assert data.inputs.features() == ["a"]
    assert frame.patient[data.test.rows].value_counts().tolist() == [10, 10]


@pytest.mark.parametrize("kind", ["table", "arrays", "images"])
def test_a_copy_of_a_training_sample_is_never_a_test_sample(kind, tmp_path):
    twice = np.tile(NOISE[:40], 2)
    given = (pd.DataFrame({"a": twice, "y": twice}), "y") if kind == "table" else [(twice, twice)]
    if kind == "images":
        given = [write_stripes(tmp_path / "s", 20)]
        for file in list(given[0].glob("*/*")):
            shutil.copy(file, file.with_stem(f"copy of {file.stem}"))
    data = prepared(*given)
    train, test = ({x.tobytes() for x in part.x[part.rows]} for part in (data.train, data.test))
    assert (len(train), len(test), train & test) == (32, 8, set())


def test_layers_on_one_line():
    spec = "Conv 8 3x5 stride=2 same, residual(conv 4 1, relu | conv 4 1), dropout .5, dense 2,"
    block = cr.Residual([cr.Conv2D(4, 1), cr.ReLU()], cr.Conv2D(4, 1))
    assert parse_layers(spec) == [
        cr.Conv2D(8, (3, 5), 2, "same"),
        block,
        cr.Dropout(0.5),
        cr.Dense(2),
    ]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("lenett", "did you mean 'lenet'"),
        ("dense 4, rleu", "did you mean 'relu'"),
        ("dense, relu", "'dense'.*units"),
        ("dense four", "'dense four'"),
        ("dense 4)", "stray"),
        ("residual(dense 4", "no '\\)'"),
        ("residual(" * 99 + "dense 4", "nested"),
        ("dense 7, softmax", "3 classes: end in 'dense 3, softmax'"),
        ("dense 40000, dense 40000, dense 40000, relu", "at most .* parameters"),
        ("lenet", "is for images"),
    ],
    ids=range(10),
)
def test_a_mistake_in_the_layers_is_named(spec, cause):
    with pytest.raises(ValueError, match=cause):
        build(spec, prepared((NOISE[:99].reshape(33, 3), np.arange(33) % 3)), 0)


@pytest.mark.parametrize("name", NAMED)
def test_a_named_network_fits_the_data_and_prints_as_it_is_typed(name):
    x = RNG.random((12, 40, 2) if name == "signal" else (12, 3, 20, 24))
    data = prepared((x, np.arange(12) % 3))
    network, spec = build(name, data, 0)
    assert network.input_shape in ((40, 2), (20, 24, 3)) and network.output_shape == (3,)
    assert build(spec, data, 0)[0].layers == network.layers
