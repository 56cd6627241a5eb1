"""Each cell is read as what it means, in training and again in a later file."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support.own_files import prepared, write_csv

import chainrule as cr
from chainrule.data import DataError, read

pytestmark = pytest.mark.platform

N = 100
RNG = np.random.default_rng(0)
NOISE, OTHER = RNG.normal(size=(2, N)).round(3)
AMOUNTS = RNG.uniform(20, 120, N).round(1)
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(0, 700, N), "D")
SECONDS = RNG.permutation(1440)[:N] * 60


def learnt(cells, said=None, name="a", **options):
    """The encoding of one column, and the values that it reads."""
    frame = pd.DataFrame({name: cells, "b": OTHER, "y": NOISE})
    column = prepared(frame, "y", said, **options).inputs.columns[0]
    assert column.name == name
    return column, column.read(read(frame), name)


def later(column, text):
    Path("new.txt").write_text(text, "utf-8")
    return column.read(read("new.txt"), column.name).tolist()


def test_a_later_file_is_read_with_the_decimal_mark_of_training():
    rows = [
        (f"{km * 1000:,.0f}".replace(",", "."), f"{km}".replace(".", ","), int(km))
        for km in AMOUNTS
    ]
    data = prepared(write_csv("t.tsv", rows, ["km", "litres", "y"], delimiter="\t"), "y")
    km, litres = data.inputs.columns
    assert later(km, "km\tlitres\n90.000\t2\n") == [90_000]
    assert later(litres, "km\tlitres\n90\t1,625\n") == [1.625]
    assert later(litres, "km,litres\n90,1.625\n") == [1.625]
    assert later(litres, "litres\n1,6\n2,5\n") == [1.6, 2.5]


def test_columns_with_no_header_keep_their_meaning_without_the_target():
    rows = np.column_stack([AMOUNTS, NOISE, OTHER, np.arange(N)]).tolist()
    data = prepared(write_csv("t.data", rows[1:], rows[0]), "column1")
    bare = write_csv("new.data", [row[1:] for row in rows[1:]], rows[0][1:])
    np.testing.assert_array_equal(data.inputs.encode(read(bare)), data.train.x)
    with pytest.raises(DataError, match="needs the 4 columns of training"):
        data.inputs.encode(read(write_csv("few.data", [[1.5, 2]], [0.5, 3])))


def test_a_time_with_a_zone_is_the_same_in_each_form_and_place():
    times = (DAYS + pd.to_timedelta(SECONDS, "s")).tz_localize("UTC").tz_convert("Europe/Berlin")
    column, seconds = learnt(times)
    np.testing.assert_array_equal(seconds, times.as_unit("s").asi8)
    frame = pd.DataFrame({"a": times, "b": OTHER})
    assert later(column, frame.to_csv(index=False)) == seconds.tolist()
    assert later(column, "a,b\n1970-01-01 09:00+02:00,1\n1970-01-01T07:00Z,2\n") == [25_200] * 2
    frame.to_parquet("t.parquet")
    code = "from chainrule.data import read; print(read('t.parquet').dates('a')[0][0])"
    abroad = os.environ | {"TZ": "Asia/Tokyo"}
    assert float(subprocess.check_output([sys.executable, "-c", code], env=abroad)) == seconds[0]


@pytest.mark.parametrize(
    ("first", "last"), [(1940, 1999), (1925, 2005), (2015, 2032), (1955, 1966)]
)
def test_years_of_two_digits_get_the_century_that_the_column_shows(first, last):
    days = pd.to_datetime([f"{year:.0f}-03-25" for year in np.linspace(first, last, N)])
    column, seconds = learnt(days.strftime("%d/%m/%y"))
    np.testing.assert_array_equal(seconds, days.as_unit("s").asi8)
    assert later(column, f"a,b\n{days[20]:%d/%m/%y},1\n") == [seconds[20]]


@pytest.mark.parametrize(
    ("cells", "stand_in"),
    [
        (AMOUNTS, -200),
        (AMOUNTS, 9999),
        (AMOUNTS + 1000, -1),
        (NOISE, -999.9),
        (np.arange(N) % 5 + 1, 99),
        (DAYS.strftime("%Y-%m-%d"), "9999-12-31"),
        (DAYS.strftime("%Y-%m-%d"), "1900-01-01"),
    ],
    ids=range(7),
)
def test_a_stand_in_far_from_the_rest_is_missing(cells, stand_in):
    said, gaps = [], np.arange(N) % 20 == 3
    column, values = learnt(np.where(gaps, stand_in, cells), said)
    np.testing.assert_array_equal(np.isnan(values), gaps)
    assert any(f"{stand_in} is taken as missing" in line for line in said)
    assert np.isnan(later(column, f"a,b\n{stand_in},1\n"))


@pytest.mark.parametrize(
    "cells",
    [
        np.where(NOISE > 0, 0, AMOUNTS + 5000),
        10 ** (np.arange(N) % 6),
        np.minimum(AMOUNTS, 99),
        np.exp(3 * NOISE),
    ],
    ids=["zeros", "doses", "capped", "long tail"],
)
def test_true_extremes_stay(cells):
    np.testing.assert_array_equal(learnt(cells)[1], cells)


def test_rows_whose_target_is_a_stand_in_are_skipped_unless_it_is_called_numeric():
    frame = pd.DataFrame({"a": NOISE, "y": np.where(np.arange(N) % 5, AMOUNTS / 10, -200)})
    for options, count in (({}, 80), ({"numeric": "y"}, 100)):
        data = prepared(frame, "y", **options)
        assert len(data.train.rows) + len(data.test.rows) == count


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["EU", "NA", "APAC", "EU"], ("APAC", "EU", "NA")),
        (["Cl", "Na", "K", ""], ("Cl", "K", "Na")),
        (["YES", "NA", "NO", "NO"], ("NO", "YES")),
    ],
)
def test_na_is_a_class_among_codes_like_it(labels, classes):
    data = prepared(write_csv("t.csv", zip(NOISE, labels * 25, strict=True), "ay"), "y")
    assert data.target.labels == classes
    assert data.train.truth[1] == (classes.index(labels[1]) if labels[1] in classes else -1)


@pytest.mark.parametrize("form", ["{} m2", "{}kg", "{} °C", "USD {}", "{} km/h", "{} years"])
def test_a_number_with_one_unit_is_a_number(form):
    cells = [form.format(amount) for amount in AMOUNTS]
    column, values = learnt(cells)
    np.testing.assert_array_equal(values, AMOUNTS)
    assert later(column, f"a,b\n{cells[0]},1\n7,2\n") == [AMOUNTS[0], 7]
    with pytest.raises(DataError, match="'7 ft' in row 1"):
        later(column, "a,b\n7 ft,1\n")
    truth = prepared(pd.DataFrame({"a": NOISE, "y": cells}), "y").train.truth
    np.testing.assert_array_equal(truth[:, 0], AMOUNTS)


TIMES = pd.to_datetime(SECONDS, unit="s")
SPANS = pd.to_timedelta(SECONDS * 1000 - 3600, "s")


@pytest.mark.parametrize(
    ("cells", "seconds", "daily"),
    [
        (TIMES.strftime("%H:%M"), SECONDS, True),
        (TIMES.strftime("%I:%M %p"), SECONDS, True),
        (TIMES.time, SECONDS, True),
        (SPANS, SPANS.total_seconds(), False),
        ([str(span) for span in SPANS.to_pytimedelta()], SPANS.total_seconds(), False),
        (
            [f"{s // 1200}:{s // 60 % 20:02}" for s in SECONDS],
            SECONDS // 1200 * 60 + SECONDS // 60 % 20,
            False,
        ),
        ([f"{s // 3600 + 20}h {s // 60 % 60}min" for s in SECONDS], SECONDS + 72_000, False),
    ],
    ids=range(7),
)
def test_a_time_of_day_is_a_cycle_and_a_duration_a_number(cells, seconds, daily):
    column, values = learnt(cells)
    np.testing.assert_array_equal(values, seconds)
    assert ("a (sin of day)" in column.features()) == daily


@pytest.mark.parametrize("name", ["Reynolds number", "NO", "index"])
def test_measurements_are_kept_whatever_their_name(name):
    values = RNG.integers(5, 90_000, N)
    np.testing.assert_array_equal(learnt(values, name=name)[1], values)


@pytest.mark.parametrize(
    "values", [np.arange(N) * 2, 536_000 + RNG.permutation(9999)[:N]], ids="ab"
)
def test_serial_numbers_are_left_out(values):
    frame = pd.DataFrame({"Invoice No": values, "b": OTHER, "y": NOISE})
    assert prepared(frame, "y").inputs.features() == ["b"]


@pytest.mark.parametrize("form", ["{}-14-7331", "{}.1.2", "4{}-77"])
def test_text_that_resembles_a_date_is_text(form):
    frame = pd.DataFrame({"a": [form.format(n + 400) for n in range(N)], "b": OTHER, "y": NOISE})
    assert prepared(frame, "y").inputs.features() == ["b"]


def test_whether_a_useless_cell_is_missing_is_an_input():
    column, places = learnt([f"C{n}" if n % 4 == 0 else None for n in range(N)])
    assert column.features() == ["a = missing"]
    np.testing.assert_array_equal(places == 0, np.arange(N) % 4 > 0)


def test_contact_details_and_rare_levels_are_stored_nowhere(command):
    frame = pd.DataFrame(
        {
            "patient": [f"secret{n % 10}@clinic.example" for n in range(N)],
            "call": [f"+44 20 7946 0{n % 10}77" for n in range(N)],
            "cell": [f"+4915{n % 9}23456{n % 7}" for n in range(N)],
            "ward": ["north", "south"] * 48 + ["secret wing"] * 3 + ["north"],
            "who": [f"Secret {n // 3}" for n in range(N)],
            "y": NOISE,
        }
    )
    frame.to_csv("t.csv", index=False)
    quick = ["--epochs", 1, "--weight-decay", 0, "--layers", "linear"]
    command(
        "train", "t.csv", "--target", "y", "--out", "m.safetensors", "--report", "r.html", *quick
    )
    command("export", "m.safetensors", "m.onnx")
    command("explain", "m.safetensors", "t.csv", "--out", "p.html")
    assert cr.load("m.safetensors").features == ["ward = north", "ward = south"]
    for name in ("m.safetensors", "m.onnx", "r.html", "p.html"):
        content = Path(name).read_bytes().lower()
        assert b"secret" not in content and b"20 7946" not in content


def test_two_targets_are_named_and_one_that_is_never_negative_stays_so(command):
    write_csv("t.csv", zip(AMOUNTS, 130 - AMOUNTS, 70 - AMOUNTS, strict=True), "xab")
    fit = ["--layers", "linear", "--weight-decay", 0, "--lr", 0.1, "--out", "m.safetensors"]
    command("train", "t.csv", "--target", "a", "--target", "b", *fit)
    rows = command.csv("predict", "m.safetensors", write_csv("new.csv", [[100], [900]], "x"))
    got = [[float(row[f"prediction_{name}"]) for name in "ab"] for row in rows]
    np.testing.assert_allclose(got, [[30, -30], [0, -830]], rtol=0.02)
    assert "1 row far outside the training range of x (row 2)" in command.err

    model = cr.load("m.safetensors")
    with pytest.warns(UserWarning, match="far outside"):
        x = model.encode("new.csv")
    model.to_onnx("m.onnx")
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(None, {"input": x})
    np.testing.assert_allclose(exported, got, rtol=1e-5)
    np.testing.assert_allclose(cr.load("m.onnx").answers(x), got, rtol=1e-5)
    with pytest.raises(DataError, match="several targets must all be numbers"):
        prepared(pd.DataFrame({"x": NOISE, "a": OTHER, "b": ["u", "v"] * 50}), ["a", "b"])
