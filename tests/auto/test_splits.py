"""What is held out: never a copy of a training sample, and never its past."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.own_files import prepared, write_stripes


def coins(count=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 3)).round(3), columns=list("abc"))
    return frame.assign(y=rng.choice(["heads", "tails"], count))


def splits(data):
    rows, splitter = data.train.rows, data.splitter
    return [(rows, data.test.rows), splitter.split(rows, 0.1), *splitter.folds(rows, 5, 5)]


@pytest.mark.parametrize(
    ("count", "times", "group"), [(60, 2, None), (15, 20, None), (60, 2, "site")]
)
def test_rows_that_agree_in_the_columns_in_use_stay_together(count, times, group):
    frame = pd.concat([coins(count)] * times, ignore_index=True)
    frame = frame.assign(id=frame.index, **{"site": frame.index // 3} if group else {})
    for kept, held in splits(prepared(frame, "y", group=group)):
        assert len(held) and not set(kept % count) & set(held % count)
        assert not (group and set(kept // 3) & set(held // 3))


@pytest.mark.parametrize("levels", [3, 8])
@pytest.mark.parametrize("with_test", [False, True])
def test_a_table_of_a_few_categories_is_scored_on_rows_that_repeat(levels, with_test):
    codes = np.random.default_rng(0).integers(levels, size=(1000, 2))
    frame = pd.DataFrame(codes, columns=["a", "b"]).map("level {}".format)
    frame["y"] = codes.sum(axis=1) % 2
    data = prepared(frame[:800], "y", test=frame[800:]) if with_test else prepared(frame, "y")
    assert len(data.test.rows) == 200 and data.splitter.groups is None


def test_test_rows_that_are_trained_on_are_counted_and_not_scored():
    said, frame = [], coins(90)
    data = prepared(frame[:60], "y", said, test=frame[50:])
    assert data.test.rows.tolist() == list(range(10, 40))
    assert any("10 of 40 samples are also trained on" in line for line in said)


def test_a_test_part_of_nothing_but_copies_gives_way_to_held_out_samples(tmp_path):
    shutil.copytree(write_stripes(tmp_path / "s/train", 10), tmp_path / "s/test")
    frame = coins()
    for data, count in ((prepared(tmp_path / "s"), 20), (prepared(frame, "y", test=frame), 60)):
        assert (len(data.test.rows), data.test.trained_on) == (count // 5, count)
        assert not set(data.train.rows) & set(data.test.rows)


DAYS = pd.date_range("2020-01-01", periods=100)


@pytest.mark.parametrize(
    ("days", "options"),
    [
        (DAYS, {}),
        (DAYS[::-1], {}),
        (DAYS[:25].repeat(4), {}),
        (DAYS[:50].append(DAYS[:50]), {}),
        (DAYS.strftime("%Y%m%d").astype(int), {}),
        (np.arange(1920, 2020), {}),
        (DAYS, {"ignore": "day"}),
        (DAYS[np.random.default_rng(0).permutation(100)], {"split": "time"}),
    ],
    ids=["rising", "falling", "ties", "two series", "as numbers", "years", "ignored", "asked"],
)
def test_rows_in_the_order_of_a_date_hold_out_the_latest(days, options):
    data = prepared(coins(100).assign(day=days), "y", **options)
    assert len(data.test.rows) == 20
    assert all(days[kept].max() < days[held].min() for kept, held in splits(data))


def test_the_split_can_be_overruled():
    assert prepared(coins(100).assign(day=DAYS), "y", split="random").test.rows.min() < 50
    assert prepared(coins(100), "y", split="time").test.rows.tolist() == list(range(80, 100))


def test_a_column_that_restates_the_target_is_a_likely_leak():
    frame = coins(200).sort_values("y")
    heads = frame.y == "heads"
    frame = frame.assign(won=heads.map({True: "yes", False: "no"}), prize=heads * (5 + frame.a**2))
    assert prepared(frame.assign(hint=heads + frame.b / 2), "y").leaks == ("won", "prize")
    assert prepared(frame.assign(grown=np.exp(frame.b), near=frame.b + frame.c / 3), "b").leaks == (
        "grown",
    )


def test_groups_of_a_test_table_that_occur_in_training_are_not_scored():
    frame, said = coins(100).assign(site=[f"site {n // 10}" for n in range(100)]), []
    test = frame[55:].assign(site=frame.site[55:].str.upper())
    data = prepared(frame[:55], "y", said, test=test, group="site")
    assert data.test.rows.tolist() == list(range(5, 45))
    assert any("5 of 45 samples share their 'site' with training" in line for line in said)


def test_rare_values_are_noted_once_though_duplicates_change_the_split():
    frame, said = (
        coins(200).assign(kind=[f"k{n % 3 if n > 59 else n // 5}" for n in range(200)]),
        [],
    )
    prepared(pd.concat([frame, frame[100:]]), "y", said)
    assert sum("duplicate" in line for line in said) == sum("rare" in line for line in said) == 1
