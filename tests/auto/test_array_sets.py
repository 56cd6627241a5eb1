"""What an array is taken for, how it may be augmented, and array files that are damaged."""

import gzip
import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.own_files import prepared

import chainrule as cr
from chainrule.auto.defaults.hyperparameters import choose_hyperparameters
from chainrule.auto.defaults.networks import build
from chainrule.auto.options import TrainOptions
from chainrule.data import DataError, fashion_sample, read, read_parts

pytestmark = pytest.mark.platform


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)


def planned(x, y, **options):
    data = prepared((x, y), **options)
    return choose_hyperparameters(
        TrainOptions(**options), data, *build(options.get("layers"), data, 0)
    )


@pytest.mark.parametrize(
    ("stored", "dtype", "layers", "shape"),
    [
        ((128, 9), "f4", None, (128, 9)),
        ((9, 128), "f4", None, (128, 9)),
        ((256, 64), "i2", None, (256, 64)),
        ((128, 9), "u1", None, (128, 9)),
        ((32, 128), "u1", None, (32, 128, 1)),
        ((28, 28), "f4", None, (28, 28, 1)),
        ((28, 28), "f4", "signal", (28, 28)),
        ((28, 28, 1), "u1", "batchnorm, conv1d 4 3", (28, 28)),
        ((20, 20), "f4", [cr.Residual([cr.Conv1D(20, 1)])], (20, 20)),
        ((100,), "f4", "signal", (100, 1)),
        ((128, 9), "f4", "cnn", (128, 9, 1)),
        ((40, 6), "f4", "conv 4 3, relu", (40, 6, 1)),
        ((64,), "u1", "cnn", (8, 8, 1)),
    ],
)
def test_a_long_narrow_array_is_a_signal_unless_the_layers_say_otherwise(
    stored, dtype, layers, shape
):
    data = prepared((noise(20, *stored, dtype=dtype), np.arange(20) % 2), layers=layers)
    assert data.train.x.shape[1:] == build(layers, data, 0)[0].input_shape == shape


def test_a_signal_is_the_same_with_its_channels_first():
    x, y = noise(20, 128, 9).cumsum(axis=1) * np.arange(1, 10), np.arange(20) % 2
    wanted = prepared((x, y)).train.x
    np.testing.assert_allclose(wanted.std(axis=(0, 1)), 1, atol=0.05)
    np.testing.assert_allclose(prepared((x.swapaxes(1, 2), y)).train.x, wanted, atol=1e-5)


def test_a_few_steps_of_many_features_are_not_turned():
    assert prepared((noise(20, 5, 40) + 300 * np.arange(40), np.arange(20) % 2)).inputs.shape == (
        5,
        40,
    )


def spots(side=24, size=3, count=150):
    rng = np.random.default_rng(0)
    x, places = (
        rng.normal(0, 0.15, (count, side, side)),
        rng.integers(side - size + 1, size=(2, count)),
    )
    for image, row, column in zip(x, *places, strict=True):
        image[row : row + size, column : column + size] += 1
    return x, *places


X, ROW, COLUMN = spots()
ODD = np.arange(len(X)) % 2


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X, COLUMN + 0.5),
        (X, np.c_[ROW, COLUMN]),
        (X, COLUMN),
        (X, COLUMN > 10),
        (1 - X, ROW // 8),
        (X, (ROW > 10) ^ (COLUMN > 10)),
        (X, np.hypot(ROW - 10, COLUMN - 10) < 8),
        (X * (1 + ODD[:, None, None]), 2 * (COLUMN > 10) + ODD),
    ],
    ids=["x", "x and y", "x as classes", "halves", "dark", "squares", "ring", "side and kind"],
)
def test_images_are_not_shifted_where_the_target_is_a_position(x, y):
    assert planned(x, y).augment is None


def test_other_images_are_shifted_and_so_are_any_on_request():
    x, y, *_ = fashion_sample()
    assert planned(x[:500], y[:500]).augment == cr.Augment(shift=2)
    assert planned(X * (1 + ODD[:, None, None]), ODD).augment == cr.Augment(shift=2)
    assert planned(X, COLUMN + 0.5, shift=1).augment == cr.Augment(shift=1)


@pytest.mark.parametrize(
    ("layers", "shape", "cause"),
    [
        ([cr.Conv2D(1, 1), cr.Sigmoid()], (6, 6, 1), "not its target"),
        ([cr.Conv2D(3, 3), cr.Softmax()], (6, 6, 1), "not its target"),
        ([cr.Flatten(), cr.Dense(36)], (6, 6, 3), "not its target"),
        ([cr.Conv1D(2, 3), cr.Flatten(), cr.Dense(1)], (20, 3), "is for images"),
    ],
)
def test_fit_refuses_to_augment_masks_and_signals(layers, shape, cause):
    net = cr.Network(layers, shape)
    y = np.full((4, *net.output_shape), 1 / net.output_shape[-1])
    with pytest.raises(ValueError, match=cause):
        net.fit(noise(4, *shape), y, augment=cr.Augment(flip=True))


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(member, method=zipfile.ZIP_STORED, patch=None):
    """``patch`` is an offset in the member's entry in the directory, and the byte to put there."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("x.npy", member)
    content = bytearray(file.getvalue())
    if patch:
        content[content.rindex(b"PK\1\2") + patch[0]] = patch[1]
    return bytes(content)


SOUND = npy(noise(4, 3))
DAMAGED = {
    "locked.npz": (npz(SOUND, patch=(8, 1)), "encrypted"),
    "deflate64.npz": (npz(SOUND, patch=(10, 9)), "compressed by a method"),
    "version.npz": (npz(SOUND, patch=(6, 99)), "damaged"),
    "header.npz": (npz(SOUND.replace(b"3)", b"3 ")), "damaged"),
    "header.npy": (SOUND.replace(b"3)", b"3 "), "damaged"),
    "text.npz": (npz(b"1,2,3"), "not an array"),
    "text.npy": (b"1,2,3\n4,5,6\n", "not an array"),
    "bomb.npz": (npz(SOUND, zipfile.ZIP_DEFLATED, (27, 0x7F)), "the limit is 100 times"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_array_file_gives_one_line_with_its_name_and_the_cause(name, command):
    Path(name).write_bytes(DAMAGED[name][0])
    line = command.refused("train", name)
    assert name in line
    assert DAMAGED[name][1] in line


@pytest.mark.filterwarnings("ignore")  # NumPy's, about old forms of header
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_random_damage_gives_an_array_or_a_data_error(name):
    rng, refused = random.Random(0), 0
    for _ in range(200):
        content = bytearray(SOUND if name == "a.npy" else npz(SOUND, zipfile.ZIP_DEFLATED))
        content[rng.randrange(len(content))] = rng.choice(b"\0\1\xff(){',9")
        Path(name).write_bytes(content)
        try:
            read(name)
        except DataError as error:
            assert name in str(error) and "\n" not in str(error)
            refused += 1
    assert refused > 50


def test_a_gzipped_bomb_is_refused(monkeypatch):
    monkeypatch.setattr("chainrule.data.reading.LARGE", 1 << 16)
    Path("a.idx.gz").write_bytes(gzip.compress(b"\0\0\x08\1\0\x10\0\0" + bytes(1 << 20)))
    with pytest.raises(DataError, match="the limit is 100 times"):
        read("a.idx.gz")


@pytest.mark.parametrize("keys", ["trainX trainY testX testY", "Xtrain ytrain Xtest ytest"])
def test_arrays_are_known_by_names_without_gaps(keys):
    values = noise(6, 2), np.arange(6), noise(3, 2), np.arange(3)
    np.savez("a.npz", **dict(zip(keys.split(), values, strict=True)))
    assert {part: len(r().y) for part, r in read_parts("a.npz").items()} == {"train": 6, "test": 3}


def test_a_few_samples_with_a_nan_are_passed_over_and_keep_their_place():
    x, y = noise(30, 3), noise(30)
    x[4, 1], x[9, 0] = np.nan, np.inf
    data = prepared((x, y), said=(said := []))
    assert {*data.train.rows, *data.test.rows} == set(range(30)) - {4, 9}
    assert any("sample 4" in line and "sample 9" in line for line in said)
    model = cr.train((x, y), layers="linear", epochs=1, weight_decay=0, verbose=False)
    assert np.flatnonzero(np.isnan(model.predict(x))).tolist() == [4, 9]
    x[:10] = np.nan
    with pytest.raises(DataError, match="skip_bad=True"):
        model.predict(x)
    assert np.isnan(model.predict(x, skip_bad=True)).sum() == 10
