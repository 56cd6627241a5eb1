"""Folders and files of images as people really have them."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.own_files import prepared, write_stripes

import chainrule as cr
from chainrule.data import DataError, images, read

pytestmark = pytest.mark.platform


def save(path, pixels=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if pixels is None:
        pixels = np.random.default_rng(zlib.crc32(path.encode())).integers(
            256, size=(8, 8), dtype="u1"
        )
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, **options)


def fill(*folders, each=4):
    for folder in folders:
        for n in range(each):
            save(f"s/{folder}/{n}.png")


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set/{}", "test_set/{}"),
        ("train_data/{}", "valid_data/{}"),
        ("Training Set/{}", "Testing Set/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("archive/TrainImages/{}", "archive/TestImages/{}"),
        ("trainset/{}", "holdout/{}"),
        ("1-train/{}", "2-val2017/{}"),
        ("{}/train", "{}/test"),
    ],
)
def test_parts_are_never_classes(train, test):
    fill(*map(train.format, ("cats", "dogs")))
    fill(*map(test.format, ("cats", "dogs")), each=3)
    data = prepared("s")
    assert data.target.labels == ("cats", "dogs")
    assert (len(data.train.rows), len(data.test.rows)) == (8, 6)


@pytest.mark.parametrize("spare", ["seg_pred/seg_pred", "test/test", "test1", "unlabelled"])
def test_unlabelled_images_beside_the_training_part_are_no_class(spare):
    fill("seg_train/cats", "seg_train/dogs", spare)
    assert prepared("s").target.labels == ("cats", "dogs")


@pytest.mark.parametrize(
    "classes",
    [
        ("bus", "car", "train"),
        ("invalid", "valid"),
        ("beach", "test_tube", "train_station"),
        ("test_negative", "test_positive"),
        ("car/new", "car/old", "train/diesel", "train/steam"),
    ],
)
def test_classes_that_are_named_like_parts_stay_classes(classes):
    fill(*classes)
    assert set(prepared("s").target.labels) == {name.split("/")[0] for name in classes}


def test_two_folders_for_one_part_are_named():
    fill("train_a/cats", "train_b/cats", "test/cats")
    with pytest.raises(DataError, match="train_a, train_b could be the train part"):
        prepared("s")


def png(size, depth, kind, data, interlaced=False):
    head = struct.pack(">2I5B", *size, depth, kind, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in ((b"IHDR", head), (b"IDAT", zlib.compress(data)), (b"IEND", b""))
    )


def save_deep(path, values):
    if values.ndim == 2:
        return save(path, values)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    kind = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    return Path(path).write_bytes(png(values.shape[1::-1], 16, kind, rows))


@pytest.mark.parametrize(
    ("suffix", "dtype", "shape", "levels"),
    [
        ("tif", "f4", (8, 8), (25, 60)),
        ("tif", "f4", (8, 8), (-40, -15)),
        ("tif", "f4", (8, 8), (1e-5, 2e-5)),
        ("tif", "i4", (8, 8), (100_000, 200_000)),
        ("png", "u2", (8, 8), (40, 90)),
        ("png", "u2", (8, 8, 3), (300, 400)),
    ],
)
def test_deep_images_share_one_scale_which_the_model_keeps(suffix, dtype, shape, levels):
    rng, arrays = np.random.default_rng(0), []
    for label, level in zip(("cool", "hot"), levels, strict=True):
        for n in range(10):
            arrays.append((level * rng.uniform(1, 1.1, shape)).astype(dtype))
            save_deep(f"s/{label}/{n}.{suffix}", arrays[-1])
    model = cr.train("s", layers="linear", epochs=40, weight_decay=0, out="m", verbose=False)
    assert model.scores["accuracy"] == 1
    np.testing.assert_array_equal(model.encode("s").reshape(-1, *shape), arrays)
    model.to_onnx("m.onnx")
    for kept in map(cr.load, ("m", "m.onnx")):
        assert [kept.predict(f"s/{c}/0.{suffix}")[0] for c in ("cool", "hot")] == ["cool", "hot"]


@pytest.mark.parametrize("channels", [2, 4])
def test_deep_images_are_laid_on_white(channels):
    values = np.random.default_rng(0).integers(65536, size=(3, 5, channels))
    save_deep("a.png", values)
    alpha = values[..., -1:] / 65535
    wanted = values[..., :-1] * alpha + 65535 * (1 - alpha)
    assert abs(read("a.png").pixels((3, 5, 3), 65535)[0] - wanted).max() < 0.1


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("u2", 1023), ("f4", 1)])
def test_an_8_bit_file_among_deep_ones_gets_their_range(dtype, white):
    ramp = np.linspace(0, 1, 64).reshape(8, 8)
    for label in "ab":
        save(f"s/{label}/0.tif", (white * ramp).astype(dtype))
        save(f"s/{label}/1.png", (255 * ramp).astype("u1"))
        fill(f"{label}/more", each=2)
    x = prepared("s").train.x
    assert abs(x[0] - x[1]).max() < white / 200


def test_an_interlaced_png_keeps_its_16_bits():
    Path("a.png").write_bytes(png((1, 1), 16, 2, struct.pack(">B3H", 0, 7, 300, 1000), True))
    assert read("a.png").pixels((1, 1, 3), 1023).ravel().tolist() == [7, 300, 1000]


def test_a_model_of_8_bit_images_says_that_it_cuts_deeper_ones():
    fill("a", "b")
    save("deep.png", np.full((8, 8), 257 * 9, "u2"))
    assert (prepared("s").inputs.encode(found := read("deep.png")) == 9).all()
    assert "cut to 8 bits" in found.notes[0]


def test_gaps_in_a_float_image_get_its_mean():
    save("a.tif", np.array([[1, np.nan, 3, -3.4e38, -9999]], "f4"), tiffinfo={42113: "-9999"})
    assert read("a.tif").pixels((1, 5, 1), 255).ravel().tolist() == [1, 2, 3, 2, 2]


def test_a_model_of_deep_arrays_reads_files_in_the_same_units():
    x = np.random.default_rng(0).integers(1024, size=(10, 8, 8), dtype="u2")
    save("a.png", x[0])
    inputs = prepared((x, np.arange(10) % 2)).inputs
    np.testing.assert_array_equal(inputs.encode(read("a.png"))[0, ..., 0], x[0])


def spoil(*files):
    for n, file in enumerate(files):
        Path(file).write_bytes(Path(file).read_bytes()[:-40] if n % 2 else b"")


def test_a_few_broken_images_are_named_and_passed_over_by_every_command(command):
    write_stripes(Path("s"))
    spoil("s/across/0.jpg", "s/down/2.jpg")
    named = "across/0.jpg (empty, damaged", "down/2.jpg (image file is truncated)"
    trained = command.json("train", "s", "--out", "m.safetensors", "--layers", "linear")
    assert all(name in command.err for name in named)
    assert cr.load("m.safetensors").record.samples + trained["samples"] == 22
    rows = command.csv("predict", "m.safetensors", "s")
    assert all(name in command.err for name in named)
    wanted = [
        "" if file in ("across/0.jpg", "down/2.jpg") else file.split("/")[0]
        for file in read("s").files
    ]
    assert [(row["file"], row["prediction"]) for row in rows] == list(
        zip(read("s").files, wanted, strict=True)
    )
    assert cr.load("m.safetensors").predict("s").tolist() == [label or None for label in wanted]
    write_stripes(Path("new"), seed=1)
    spoil("new/across/0.jpg", "new/down/2.jpg")
    assert command.json("evaluate", "m.safetensors", "new")["samples"] == 22
    assert all(name in command.err for name in named)
    assert "0.jpg (empty" in command.refused("explain", "m.safetensors", "s")


def test_many_broken_images_are_an_error_that_names_the_option(command):
    write_stripes(Path("s"))
    spoil(*(f"s/down/{n}.jpg" for n in range(0, 10, 2)))
    assert "--skip-bad" in command.refused("train", "s")
    command("train", "s", "--skip-bad", "--layers", "linear")
    assert "passed over 5 images" in command.err


def test_threads_keep_rows_in_place_past_a_broken_image(monkeypatch):
    write_stripes(Path("s"), 20)
    spoil("s/across/10.jpg")
    monkeypatch.setattr(images, "allowed_cores", lambda: 3)
    pixels = (found := read("s")).pixels((9, 9, 3), 1023)
    assert found.bad == {2} and not pixels[2].any()
    for row in (1, 3, 16, 39):
        np.testing.assert_array_equal(pixels[row], read(found.path(row)).pixels((9, 9, 3), 1023)[0])


@pytest.mark.posix
def test_a_link_to_nothing_is_a_broken_image():
    fill("a", "b", each=5)
    Path("s/a/gone.png").symlink_to("nowhere")
    prepared("s", said=(said := []))
    assert any("a/gone.png (No such file" in line for line in said)


def test_a_small_file_of_very_many_pixels_is_refused_from_its_header():
    Path("a.png").write_bytes(png((15_000, 15_000), 8, 6, b""))
    with pytest.raises(DataError, match=r"a\.png .*packed more than 100 to a byte"):
        read("a.png").pixels((8, 8, 1))


UPRIGHT = np.kron(np.arange(6).reshape(2, 3) * 45, np.ones((16, 16))).astype(np.uint8)


def exif(*entries):
    """Each entry is a tag, a type, a count and four bytes."""
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + body + bytes(4)


TURNED = (274, 3, 1, b"\6")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("block", "turned"),
    [
        (exif(TURNED, (282, 2, 3, b"72")), True),  # a resolution as text
        (exif(TURNED, (282, 3, 0, b"")), True),  # and with no value
        (exif(TURNED, (34665, 4, 1, b"\xff\xff\xff")), True),  # a pointer past the end
        (exif((274, 2, 2, b"6")), True),
        (exif((274, 3, 1, b"\x63")), False),
        (b"Exif\0\0garbage!", False),
        (b"Exif\0\0II*\0", False),
    ],
    ids=range(7),
)
def test_odd_exif_does_not_spoil_sound_pixels(block, turned, suffix):
    save(f"a.{suffix}", UPRIGHT.T[::-1] if turned else UPRIGHT, exif=block)
    found = read(f"a.{suffix}")
    assert found.usual_shape(100)[:2] == (32, 48)
    assert abs(found.pixels((32, 48, 1))[0, ..., 0] - UPRIGHT.astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_deep_image_is_turned_upright(suffix):
    save(f"a.{suffix}", UPRIGHT.T[::-1].astype("u2") * 3, exif=exif(TURNED))
    found = read(f"a.{suffix}").pixels((32, 48, 1), 1023)
    np.testing.assert_array_equal(found[0, ..., 0], 3.0 * UPRIGHT)


def test_a_pillow_with_no_avif_reads_the_other_formats(monkeypatch):
    save("a.jp2", UPRIGHT)
    Image.init()
    monkeypatch.delitem(Image.OPEN, "AVIF", raising=False)
    np.testing.assert_array_equal(read("a.jp2").pixels((32, 48, 1))[0, ..., 0], UPRIGHT)
