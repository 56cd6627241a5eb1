"""Training, scoring and predicting for masks, and for tags."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score
from support.own_files import write_csv

import chainrule as cr
from chainrule.auto.segmentation import unet
from chainrule.auto.segmentation.crops import Crops
from chainrule.auto.segmentation.tiles import probabilities
from chainrule.data.encoding.masks import ragged


def write_blocks(root, sizes, seed=0):
    """A bright block in noise; its mask has 200 there, and 10 elsewhere."""
    rng = np.random.default_rng(seed)
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for n, size in enumerate(sizes):
        mask, (top, left) = np.zeros(size, bool), rng.integers(np.subtract(size, 5))
        mask[top : top + 8, left : left + 7] = True
        pixels = rng.integers(0, 140, size) + 110 * mask
        Image.fromarray(pixels.astype(np.uint8)).save(root / f"images/{n}.png")
        Image.fromarray(np.where(mask, 200, 10).astype(np.uint8)).save(root / f"masks/{n}.png")
    return root / "images", root / "masks"


def pixelwise(size):
    return cr.Network([cr.Conv2D(2, 1), cr.Softmax()], (*size, 1))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("blocks")
    images, masks = write_blocks(root, [(16, 16)] * 12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unet, "WIDTHS", (4, 8))  # which compiles sooner
        cr.train(images, masks=masks, out=root / "model.safetensors", threads=1, verbose=False)
    return root


def test_masks_come_at_each_images_size_and_score_as_scikit_learn_says(trained, command):
    sizes, model = [(16, 16), (9, 12), (45, 31)], trained / "model.safetensors"
    images, masks = write_blocks(Path("new"), sizes, seed=1)
    command("predict", model, images, "--out", "said")
    said, true = ([np.array(Image.open(f"{f}/{n}.png")) for n in range(3)] for f in ("said", masks))
    assert [mask.shape for mask in said] == sizes
    assert all(map(np.array_equal, cr.load(model).predict(images), said))

    scores = command.json("evaluate", model, images, "--masks", masks, "--report", "report.html")
    said, true = (np.concatenate([mask.ravel() for mask in each]) for each in (said, true))
    assert scores["dice"] == pytest.approx(f1_score(true, said, average="macro"))
    assert scores["iou"] == pytest.approx(jaccard_score(true, said, average="macro"))
    assert scores["baseline"] == pytest.approx(f1_score(true, 0 * true + 10, average="macro"))
    assert scores["dice"] > 0.9
    assert Path("report.html").read_text("utf-8").count("<img") == 4 * 3


def test_images_that_were_trained_on_are_not_scored(trained):
    model = cr.load(trained / "model.safetensors")
    scores = model.evaluate(trained / "images", masks=trained / "masks")
    assert scores["not_scored"] == 10 and scores["dice"] == model.scores["dice"]


def test_predictions_replace_only_earlier_predictions(trained, command):
    words = "predict", trained / "model.safetensors", trained / "images", "--out"
    for folder in ("images", "masks"):
        assert "would replace this file" in command.refused(*words, trained / folder)
    command(*words, "said")
    command(*words, "said")
    assert len(list(Path("said").iterdir())) == 12


def test_a_crop_and_its_mask_are_cut_and_mirrored_alike():
    rng = np.random.default_rng(0)
    masks = ragged(rng.integers(0, 5, size, np.uint8) for size in [(30, 20), (5, 11), (8, 8)])
    crops = Crops(pixelwise((8, 8)), ragged(7 * m[..., None] for m in masks), masks, 8, flip=True)
    first = list(crops)
    assert all(np.array_equal(x[..., 0], 7 * y) for x, y in first)
    assert all(np.array_equal(a[0], b[0]) for a, b in zip(first, crops, strict=True))
    crops.network.weights.steps_trained += len(crops)
    assert not np.array_equal(first[0][0], next(iter(crops))[0])


@pytest.mark.parametrize("size", [(8, 8), (3, 20), (61, 47)])
def test_tiles_cover_an_image_and_put_each_pixel_in_its_place(size):
    network, image = pixelwise((8, 8)), np.random.default_rng(0).normal(size=(*size, 1))
    K, b = network.parameters.values()
    odds = np.exp(image * K.ravel() + b)
    assert np.allclose(probabilities(network, image), odds / odds.sum(-1, keepdims=True), atol=1e-5)


def test_tags_are_learned_predicted_scored_and_explained(command):
    rng, rows = np.random.default_rng(0), []
    Path("images").mkdir()
    for n, marks in enumerate(rng.random((60, 3)) < 0.5):
        pixels = rng.integers(0, 90, (4, 4, 3)) + 150 * marks
        Image.fromarray(pixels.astype(np.uint8)).save(f"images/a{n}.png")
        rows.append([f"a{n}", " ".join(np.array(["red", "green", "blue"])[marks])])
    write_csv("labels.csv", rows, ["image_name", "tags"])
    options = "--layers", "linear", "--weight-decay", 0, "--out", "m.safetensors"
    scores = command.json("train", "labels.csv", *options, "--report", "r.html")
    assert scores["f1"] == 1 and scores["f1_low"] < 0.9  # twelve samples prove little
    said = command.csv("predict", "m.safetensors", "labels.csv", "--keep", "image_name")
    assert [[row["image_name"], {*row["prediction"].split()}] for row in said] == [
        [name, {*tags.split()}] for name, tags in rows
    ]

    wrong = [[name, tags] for (name, _), (_, tags) in zip(rows, rows[:40] + rows, strict=False)]
    true, said = ([[t in r[1] for t in ("red", "green", "blue")] for r in e] for e in (wrong, rows))
    table, model = write_csv("wrong.csv", wrong, ["image_name", "tags"]), cr.load("m.safetensors")
    scores = model.evaluate(table, include_trained=True, report="r.html")
    assert scores["f1"] == pytest.approx(f1_score(true, said, average="macro"))
    assert model.predict("images/a1.png")[0] == sorted(rows[1][1].split())
    command("explain", "m.safetensors", "labels.csv", "--sample", 1)
    assert "Note" not in command.err


def test_an_exported_model_gives_the_same_masks(trained):
    model = cr.load(trained / "model.safetensors")
    model.to_onnx("model.onnx")
    ours, theirs = (
        m.predict_proba(trained / "images/0.png") for m in (model, cr.load("model.onnx"))
    )
    assert np.allclose(ours[0], theirs[0], atol=1e-4)
