"""Tables of labels, in which a column names the image files."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.own_files import prepared, write_csv

import chainrule as cr
from chainrule.data import DataError, read
from chainrule.data.encoding.tags import tags_in

COUNT = 12
KINDS = ["cat", "dog"] * (COUNT // 2)


def write_images(pattern, first=0, numbers=range(COUNT)):
    """Each is plain, so its brightness tells which file was read."""
    for n in numbers:
        (path := Path(pattern.format(n))).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), first + n).save(path, "PNG")


def write_labels(path, pattern, header=("file", "kind"), *more):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    names = map(pattern.format, range(COUNT))
    return write_csv(path, zip(names, *(more or [KINDS]), strict=True), header)


def brightness(splits):
    return splits.train.x[:, 0, 0, 0].tolist()


@pytest.mark.parametrize(
    ("table", "cell", "file"),
    [
        ("labels.csv", "images/{}.png", "images/{}.png"),
        ("labels.csv", "images\\{}.png", "images/{}.png"),
        ("labels.csv", "{}.png", "photos/all/{}.png"),
        ("labels.csv", "a{}.jpg", "images/A{}.PNG"),
        ("labels.csv", "a{}", "images/a{}.png"),
        ("trainLabels.csv", "{}", "train/train/{}.png"),
        ("labels.csv", "C:\\Users\\me\\set\\{}.png", "set/{}.png"),
        ("data/labels.csv", "data/set/{}.png", "data/set/{}.png"),
        ("data/notes/labels.csv", "set/{}.png", "data/set/{}.png"),
    ],
)
def test_each_row_gets_its_own_file(table, cell, file):
    write_images(file)
    splits = prepared(write_labels(table, cell))
    assert brightness(splits) == list(range(COUNT))
    assert [splits.target.labels[n] for n in splits.train.truth] == KINDS


def test_a_set_may_be_spread_over_folders():
    write_images("part_1/a{}.png", numbers=range(5))
    write_images("part_2/a{}.png", numbers=range(5, COUNT))
    assert brightness(prepared(write_labels("labels.csv", "a{}"))) == list(range(COUNT))


def test_a_missing_training_image_is_not_taken_from_the_test_folder():
    write_images("train/{}.png", numbers=range(1, COUNT))
    write_images("test/{}.png", first=100)
    splits = prepared(write_labels("train.csv", "{}"), said=(said := []))
    assert brightness(splits) == list(range(COUNT))
    assert 0 not in {*splits.train.rows, *splits.test.rows}
    assert any("1 image that cannot be read" in line for line in said)


def test_rival_folders_are_named_and_an_option_settles_it():
    write_images("left/{}.png")
    write_images("right/{}.png", first=100)
    table = write_labels("labels.csv", "{}.png")
    with pytest.raises(DataError, match=r"could be left/0\.png or right/0\.png.*images="):
        prepared(table)
    assert brightness(prepared(table, images="right"))[0] == 100


def test_files_that_are_nowhere_are_named():
    with pytest.raises(DataError, match=r"'file' names images \(0\.png.*images="):
        prepared(write_labels("labels.csv", "{}.png"), "kind")


def test_measurements_stay_a_table_beside_numbered_files_or_if_their_names_are_ignored():
    write_images("scans/{}.png")
    sizes, header = np.linspace(1, 2, COUNT), ("id", "size", "kind")
    for cell, ignore in (("{}", ()), ("scans/{}.png", "id")):
        table = write_labels("trees.csv", cell, header, sizes, KINDS)
        assert prepared(table, "kind", ignore=ignore).inputs.features() == ["size"]


def test_a_patient_stays_on_one_side_and_numbers_are_quantities():
    write_images("images/{}.png")
    patients, ages = np.arange(COUNT) // 3, 20.5 + np.arange(COUNT)
    table = write_labels("labels.csv", "{}.png", ("file", "patient", "age"), patients, ages)
    splits = prepared(table, "age", group="patient")
    assert not set(patients[splits.train.rows]) & set(patients[splits.test.rows])
    assert splits.train.truth[:, 0].tolist() == ages.tolist()


def test_roboflow_folders_have_parts_and_a_column_for_each_class():
    cats = np.arange(COUNT) % 2
    for first, part in ((0, "train"), (50, "valid"), (100, "test")):
        write_images(f"set/{part}/{{}}.jpg", first)
        header = ("filename", " cat", " dog", " Unlabeled")
        write_labels(f"set/{part}/_classes.csv", "{}.jpg", header, cats, 1 - cats, 0 * cats)
    splits = prepared("set")
    assert splits.target.labels == ("cat", "dog")
    assert splits.test.truth.tolist() == (1 - cats).tolist()
    assert splits.test.x.min() == 100 and splits.validation.x.min() == 50


@pytest.mark.parametrize(
    ("cells", "tags"),
    [
        (["No Finding", "Mass|Edema", "Mass"], ("Edema", "Mass", "No Finding")),
        (["haze", "haze road", "road", "road sun", "sun haze"], ("haze", "road", "sun")),
        (["['a', 'b']", "['b']", "['a']", "[]"], ("a", "b")),
        (["16 0", "7 0", "0", "7", "16 7"], ("0", "7", "16")),
        (["golden retriever", "retriever", "pug"], None),
        (["tench, Tinca tinca", "shark", "ray, skate"], None),
        (["red apple", "red pear", "ripe apple", "ripe pear", "old pear", "old apple"], None),
        (["1,5", "5,1", "1", "5"], None),
    ],
)
def test_lists_are_told_from_names_of_several_words(cells, tags):
    table = read(write_csv("t.csv", list(enumerate(cells)), ["n", "what"]))
    found = tags_in(table, "what", asked=False)
    assert (found and found.labels) == tags


def test_a_few_chinese_labels_among_file_names_are_read_as_utf_8():
    rows = [(f"images/{n}.png", ["喇撂扛帛", "dog"][n % 2]) for n in range(24)]
    assert read(write_csv("t.csv", rows, ["file", "label"])).row(0)["label"] == "喇撂扛帛"


@pytest.mark.parametrize("folders", [["images"], ["training_set/cats", "training_set/dogs"]])
def test_numbered_rows_are_not_the_numbered_images_that_lie_nearby(tmp_path, folders):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        for number in range(30):
            Image.new("L", (8, 8), number).save(tmp_path / folder / f"{number}.png")
    rows = "".join(f"{n},{n % 7 / 2},{n % 7 * 1.5}\n" for n in range(30))
    (tmp_path / "rents.csv").write_text(f"id,area,rent\n{rows}")
    model = cr.train(tmp_path / "rents.csv", target="rent", layers="linear", verbose=False)
    assert model.features == ["area"]
