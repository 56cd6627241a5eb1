"""Masks as people keep them."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.own_files import prepared

from chainrule.data import DataError

COUNT = 5
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 128, 255)], np.uint8)


def classes(n):
    mask = np.zeros((40, 48), np.uint8)
    mask[3 + n : 17 + n, 5:30], mask[26:38, 10 + 2 * n : 30 + n] = 1, 2
    return mask


def save(image, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def write(form, mask="masks/{}.png", image="images/{}.png", numbers=range(COUNT)):
    for n in numbers:
        save(Image.fromarray(60 * classes(n) + n), image.format(n))
        save(form(classes(n)), mask.format(n))


def grey(*values, kind=np.uint8):
    return lambda mask: Image.fromarray(np.array(values, kind)[mask])


def palette(colours):
    def form(mask):
        (image := Image.fromarray(mask)).putpalette(colours.ravel().tolist())
        return image

    return form


def blurred(mask):
    large = grey(0, 255, 255)(mask).resize((131, 109), Image.Resampling.BICUBIC)
    return large.resize((48, 40), Image.Resampling.BILINEAR)


def loaded(splits, row):
    return splits.target.load(splits.train.truth[row])


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        (grey(0, 1, 2), "0 1 2"),
        (grey(0, 128, 255), "0 128 255"),
        (grey(0, 255, 255), "0 255"),
        (grey(0, 300, 65535, kind=np.uint16), "0 300 65535"),
        (grey(*COLOURS), "0 #0080ff #ff0000"),
        (grey((1, 1, 1), (2, 2, 2), (3, 3, 3)), "1 2 3"),
        (grey((0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255)), "0 transparent"),
        (palette(COLOURS), "0 #0080ff #ff0000"),
    ],
)
def test_a_mask_is_written_as_it_was_read(form, labels):
    write(form)
    splits = prepared("images", masks="masks")
    assert " ".join(splits.target.labels) == labels
    written, given = Image.open(BytesIO(splits.target.png(loaded(splits, 3)))), form(classes(3))
    assert written.mode == given.mode and np.array_equal(written, given)
    assert np.array_equal(written.convert("RGBA"), given.convert("RGBA"))


@pytest.mark.parametrize(
    ("form", "ending", "labels", "order"),
    [
        (grey(0, 255, 255), "jpg", "0 255", [0, 1, 1]),
        (grey(0, 128, 255), "jpg", "0 128 255", [0, 1, 2]),
        (grey((0, 0, 0), (255, 0, 0), (0, 255, 0)), "jpg", "0 #00ff00 #ff0000", [0, 2, 1]),
        (blurred, "png", "0 255", [0, 1, 1]),
        (grey(False, True, True, kind=bool), "tif", "0 255", [0, 1, 1]),
        (palette(0 * COLOURS), "png", "0 1 2", [0, 1, 2]),
        (lambda mask: grey(0, *[1 if mask[3, 5] else 255] * 2)(mask), "png", "0 255", [0, 1, 1]),
    ],
)
def test_noise_and_odd_forms_give_the_true_classes(form, ending, labels, order):
    write(form, f"masks/{{}}.{ending}")
    splits = prepared("images", masks="masks")
    assert " ".join(splits.target.labels) == labels
    for n in range(COUNT):
        assert np.mean(loaded(splits, n) == np.array(order)[classes(n)]) > 0.98


def test_numbered_objects_are_one_class():
    def objects(mask):
        count = 10 + 2 * int(mask[:, 5].argmax())
        return Image.fromarray((mask > 0) * (1 + np.arange(48, dtype=np.uint8) % count))

    write(objects)
    assert np.array_equal(loaded(prepared("images", masks="masks"), 2), classes(2) > 0)


@pytest.mark.parametrize(
    ("image", "mask", "folders"),
    [
        ("images/a{}.jpg", "masks/a{}_mask.png", ("images", "masks")),
        ("images/img_{}.png", "gt/label_{}.png", ("images", "gt")),
        ("images/{}_training.tif", "manual/{}_manual1.png", ("images", "manual")),
        ("all/a{}.png", "all/a{}_mask.png", ("all", "all")),
        ("all/a{}.png", "all/drawn/a{}.png", ("all", "all/drawn")),
        ("all/case{}/image.png", "all/case{}/mask.png", ("all", "all")),
        ("images/case{}/0.png", "masks/case{}/0.png", ("images", "masks")),
    ],
)
def test_each_image_gets_its_own_mask(image, mask, folders):
    write(grey(0, 1, 2), mask, image)
    splits = prepared(folders[0], masks=folders[1])
    assert len(splits.train.x) == COUNT
    assert all(np.array_equal(loaded(splits, n), classes(n)) for n in range(COUNT))


def test_test_images_are_never_scored_by_the_masks_of_training_images():
    write(grey(0, 1, 2), image="set/train/{}.png")
    for n in range(COUNT):
        save(Image.new("L", (48, 40), n), f"set/test/{n}.png")
    splits = prepared("set", masks="masks")
    assert splits.test.x is splits.train.x
    with pytest.raises(DataError, match="no masks of its own"):
        prepared("set/train", masks="masks", test="set/test")


def test_masks_that_cannot_serve_are_named():
    write(grey(0, 1, 2))
    save(Image.new("L", (40, 48)), "masks/1.png")
    with pytest.raises(DataError, match=r"1\.png \(it is 40×48, and its mask 48×40"):
        prepared("images", masks="masks")
    write(grey(0, 1, 2), "jpeg/{}.jpg")
    with pytest.raises(DataError, match="only one class; JPEG cannot"):
        prepared("images", masks="jpeg")
    write(grey(0, 1, 2), "other/x{}y.png")
    with pytest.raises(DataError, match=r"no mask is named after an image, such as 0\.png"):
        prepared("images", masks="other")


@pytest.mark.parametrize(("line", "zoom"), [(0, 0.25), (1, 1)])
def test_images_are_shrunk_only_as_far_as_their_masks_keep_their_shapes(line, zoom):
    for n in range(4):
        mask = np.zeros((400, 400), np.uint8)
        mask[50 + n : 300, 70:330], mask[350 + n : 350 + n + line] = 1, 2
        save(Image.fromarray(mask), f"masks/{n}.png")
        save(Image.fromarray(mask), f"images/{n}.png")
    assert prepared("images", masks="masks").inputs.zoom == zoom
