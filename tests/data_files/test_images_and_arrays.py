import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.own_files import prepared, write_stripes

from chainrule.data import DataError, fashion_sample, read, read_parts

pytestmark = pytest.mark.platform

GREY, COLOUR, PALETTE, GREY_ALPHA, COLOUR_ALPHA = 0, 2, 3, 4, 6


def png(size, depth, kind, *chunks):
    chunks = (b"IHDR", struct.pack(">2I5B", *size, depth, kind, 0, 0, 0)), *chunks, (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def packed(values, depth):
    bits = values.reshape(len(values), -1, 1) >> np.arange(depth)[::-1] & 1
    rows = np.packbits(bits.reshape(len(values), -1), axis=1)
    return b"IDAT", zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes())


@pytest.mark.parametrize(
    ("kind", "depth", "keyed"),
    [(GREY, depth, keyed) for depth in (1, 2, 4, 8, 16) for keyed in (False, True)]
    + [(PALETTE, depth, keyed) for depth in (1, 2, 4, 8) for keyed in (False, True)]
    + [(COLOUR, depth, keyed) for depth in (8, 16) for keyed in (False, True)]
    + [(kind, depth, False) for kind in (GREY_ALPHA, COLOUR_ALPHA) for depth in (8, 16)],
)
def test_every_form_of_png_gives_its_colours_on_white(kind, depth, keyed):
    rng, chunks = np.random.default_rng(depth), []
    channels = {COLOUR: 3, GREY_ALPHA: 2, COLOUR_ALPHA: 4}.get(kind, 1)
    values = rng.integers(2**depth, size=(5, 7, channels))
    colour, alpha = values / (2**depth - 1), 1.0
    if kind == PALETTE:
        palette = rng.integers(256, size=(2**depth, 4), dtype=np.uint8)
        chunks = [(b"PLTE", palette[:, :3].tobytes()), (b"tRNS", palette[:, 3].tobytes())][
            : 1 + keyed
        ]
        colour = palette[values[..., 0]] / 255
        colour, alpha = colour[..., :3], colour[..., 3:] if keyed else 1.0
    elif kind in (GREY_ALPHA, COLOUR_ALPHA):
        colour, alpha = colour[..., :-1], colour[..., -1:]
    elif keyed:
        chunks = [(b"tRNS", values[0, 0].astype(">u2").tobytes())]
        alpha = 1.0 * (values != values[0, 0]).any(axis=-1, keepdims=True)
    Path("a.png").write_bytes(png((7, 5), depth, kind, *chunks, packed(values, depth)))
    wanted = 255 * (colour * alpha + 1 - alpha)
    assert abs(read("a.png").pixels((5, 7, 3))[0] - wanted).max() < 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_exif_orientation_loads_upright(orientation, suffix):
    upright = np.kron(np.arange(6).reshape(2, 3) * 45, np.ones((16, 16))).astype(np.uint8)
    # From the EXIF standard: where the stored first row and first column lie in the scene.
    turned = upright.T
    stored = [
        upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1],
        turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1],
    ][orientation - 1]  # fmt: skip
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored.copy()).save(f"a.{suffix}", exif=exif)
    found = read(f"a.{suffix}")
    assert found.usual_shape(100)[:2] == (32, 48)
    assert abs(found.pixels((32, 48, 1))[0, ..., 0] - upright.astype(int)).mean() < 2


def test_deep_tiff_is_scaled_and_not_clipped():
    Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)).save("a.tif")
    assert read("a.tif").pixels((1, 3, 1)).ravel().tolist() == [0, 100, 255]


def test_hidden_entries_are_no_class_and_no_image(tmp_path):
    root = write_stripes(tmp_path / "s", 4)
    for name in (".DS_Store", "down/._0.jpg", ".ipynb_checkpoints/a.png", "__MACOSX/down/a.png"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"junk")
    data = prepared(root)
    assert data.target.labels == ("across", "down")
    assert (data.train.x.shape, data.train.x.dtype) == ((8, 12, 12, 1), np.uint8)


def test_train_and_test_folders_are_the_split(tmp_path):
    for name, each in (("Train", 5), ("test", 2), ("val", 1)):
        write_stripes(tmp_path / "s" / name, each, seed=each)
    data = prepared("s")
    assert [len(part.rows) for part in (data.train, data.validation, data.test)] == [10, 2, 4]


def test_a_test_folder_with_no_labels_is_passed_over(tmp_path):
    write_stripes(tmp_path / "s/train", 5)
    (write_stripes(tmp_path / "other", 3) / "down").rename("s/test")
    data = prepared("s")
    assert (len(data.train.rows), len(data.test.rows)) == (8, 2)


def test_too_many_pixels_are_refused_from_the_header():
    Path("a.png").write_bytes(png((20_000, 20_000), 8, GREY, (b"IDAT", b"")))
    with pytest.raises(ValueError, match=r"a\.png .*over 250,000,000 pixels"):
        read("a.png").pixels((8, 8, 1))


def idx(array, code=8):
    return (
        bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    )


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_a_folder_of_idx_files(suffix, pack):
    x, y, x_test, y_test = (array[:30] for array in fashion_sample())
    for name, images_, labels in (("train", x, y), ("t10k", x_test[:9], y_test[:9])):
        Path(f"{name}-images-idx3-ubyte{suffix}").write_bytes(pack(idx(images_)))
        Path(f"{name}-labels-idx1-ubyte{suffix}").write_bytes(pack(idx(labels.astype("u1"))))
    parts = read_parts(".")
    np.testing.assert_array_equal(parts["train"]().x, x)
    np.testing.assert_array_equal(parts["test"]().y, y_test[:9])
    Path(f"train-images-idx3-ubyte{suffix}").write_bytes(pack(idx(x))[:-100])
    with pytest.raises(DataError, match=r"train-images.*truncated"):
        parts["train"]()


def test_idx_is_big_endian_and_its_header_is_not_trusted():
    Path("a.idx").write_bytes(idx(np.array([[1.5, -2]], ">f4"), 0x0D))
    assert read("a.idx").x.tolist() == [[1.5, -2]]
    Path("a.idx").write_bytes(bytes([0, 0, 8, 3]) + b"\xff" * 12)
    with pytest.raises(DataError, match="truncated"):
        read("a.idx")


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_pickles_are_never_loaded(name):
    (np.save if name == "a.npy" else np.savez)(name, np.array([{}, []], object))
    with pytest.raises(DataError, match="pickled"):
        read(name)


def test_the_shipped_sample_is_balanced():
    x, y, x_test, y_test = fashion_sample()
    assert (x.shape, x_test.shape, x.dtype) == ((4000, 28, 28), (1000, 28, 28), np.uint8)
    assert (set(np.bincount(y)), set(np.bincount(y_test))) == ({400}, {100})
