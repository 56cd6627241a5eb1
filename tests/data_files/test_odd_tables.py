"""Tables in less usual forms, with a few faults, or past a limit."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.own_files import prepared

import chainrule as cr
from chainrule.data import DataError, Reading, read

pytestmark = pytest.mark.platform

X = np.random.default_rng(0).normal(0, 20, 100).round(2)
LINES = [f"{x},{n % 3 * 2 + 4},{'yes' if x > 0 else 'no'}" for n, x in enumerate(X)]


def table(lines, name="t.csv", **reading):
    Path(name).write_text("\n".join(lines) + "\n", "utf-8")
    return read(name, Reading(**reading))


ARFF = ["% trial", "@RELATION t", "@attribute x real", "@attribute 'k' real", "@attribute y {a,b}"]
FORMS = {
    "t.data": ["{:>9} {:>4}   {}  ".format(*line.split(",")) for line in ["x,k,y", *LINES]],
    "t.arff": [*ARFF, "", "@data", *(line.replace("no", "'no'") for line in LINES), "% end"],
    "t.tab": [line.replace(",", "\t") for line in ["x,k,y", "c,c,discrete", ",,class", *LINES]],
    "units.csv": ["x,k,y", "(mm),kg,", *LINES, "Source: a trial"],
    "ruled.csv": ["x,k,y", "-,-,", *LINES],
    "joined.csv": ["x,k,y", *LINES[:50], "x,k,y", *LINES[50:]],
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_its_names_and_rows(name):
    found = table(FORMS[name], name)
    assert (found.names, found.levels("y").texts) == (["x", "k", "y"], ["no", "yes"])
    np.testing.assert_array_equal(found.numbers("x"), X)


def test_a_first_row_of_words_is_data_if_they_recur_and_the_option_overrules():
    lines = ["low,big", "low,small", "mid,big"]
    assert table(lines).names == ["column1", "column2"]
    assert table(lines, header="yes").names == ["low", "big"]
    assert len(table(["tiny,huge", *lines], header="no")) == 4
    assert table(["2019,2020", "1,2", "3,4"], header=True).names == ["2019", "2020"]


def test_repeated_names_are_the_cause_that_is_given():
    with pytest.raises(DataError, match=r"more than one column is called 'x'.*header="):
        table(["x,x,y", *LINES])
    assert table(["x,x,y", *LINES], header="yes").names == ["x_1", "x_2", "y"]


def test_a_few_bad_cells_and_rows_are_all_named_and_passed_over():
    lines, said = list(LINES), []
    lines[3], lines[7], lines[9] = "ask,4,yes", "inf,4,no", "1.5,rotary,no"
    lines[20], lines[30] = "1,5,4,yes", "4,no"
    data = prepared(table(["x,k,y", *lines]), "y", said)
    for named in (
        "'ask' in row 4, 'inf' in row 8",
        "'rotary' in row 10",
        "21 has more, row 31 has",
    ):
        assert named in " ".join(said)
    assert {"x", "k"} <= set(data.inputs.features())
    assert set(range(100)) - {*data.train.rows, *data.test.rows} == {20, 30}


def test_a_shifted_row_keeps_its_place_and_gets_no_prediction(made):
    lines = (made / "orchard.csv").read_text("utf-8").splitlines()
    lines[5] = lines[5].replace(",", ",,", 1)
    with pytest.warns(UserWarning, match="row 5 has more cells"):
        predicted = cr.load(made / "yield.safetensors").predict(table(lines))
    np.testing.assert_array_equal(np.isnan(predicted), np.arange(120) == 4)


def test_a_stray_word_among_numbered_classes_is_no_class():
    data = prepared(table(["x,k,y", *LINES, "1.5,oops,no"]), "k")
    assert data.target.values().tolist() == [4, 6, 8] and data.train.truth[-1] == -1


@pytest.mark.parametrize("bad", ["<0.5,4,no", "1,5,4,no"])
def test_many_bad_cells_or_rows_are_an_error_that_names_the_option(bad):
    lines = ["x,k,y", *LINES, *[bad] * 15]
    with pytest.raises(DataError, match=r"row 101.*row 115.*skip_bad="):
        prepared(table(lines), "y")
    np.testing.assert_array_equal(table(lines, skip_bad=True).numbers("x"), [*X, *[np.nan] * 15])


def test_pandas_own_types_are_read():
    frame = pd.DataFrame(
        {
            "band": pd.cut(X, [-99, 0, 99]),
            "month": pd.period_range("1970-01", periods=100, freq="M"),
            "sparse": pd.arrays.SparseArray(X),
            "half": X.astype(np.float16),
        }
    )
    found = read(frame)
    np.testing.assert_array_equal(found.levels("band").codes, X > 0)
    assert found.dates("month")[0][1] == 31 * 86_400
    np.testing.assert_array_equal(found.numbers("sparse"), X)
    np.testing.assert_array_equal(found.numbers("half"), X.astype(np.float16))


def test_a_duration_is_the_same_in_a_frame_and_in_parquet():
    frame = pd.DataFrame({"a": pd.to_timedelta(abs(X) * 1e4, "s").round("s"), "y": X})
    frame.to_parquet("t.parquet")
    for first, later in ((frame, "t.parquet"), ("t.parquet", frame)):
        (column,) = prepared(first, "y").inputs.columns
        np.testing.assert_array_equal(column.read(read(later), "a"), frame.a.dt.total_seconds())


def test_one_fraction_among_whole_numbers_is_not_rounded():
    values = [*range(2502), 2.6, *range(2498)]
    assert (
        read(pd.DataFrame({"a": pd.Series(values, dtype=object)})).numbers("a").tolist() == values
    )


def test_order_is_asked_for_and_not_assumed():
    values = np.arange(130_000 * 8).reshape(-1, 8)
    found = read(pd.DataFrame(values, columns=list("abcdefgh")))
    found.database.execute("SET preserve_insertion_order = false; SET threads = 4")
    np.testing.assert_array_equal(np.transpose([found.numbers(n) for n in found.names]), values)


def test_a_damaged_or_far_flung_sheet_is_refused_with_its_cause():
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    book.save("good.xlsx")
    with zipfile.ZipFile("good.xlsx") as good, zipfile.ZipFile("bad.xlsx", "w") as bad:
        for name in good.namelist():
            bad.writestr(
                name, good.read(name).replace(b"</v></c></row></sheetData>", b"</v></c</sheetData>")
            )
    with pytest.raises(DataError, match=r"^bad\.xlsx: .*it is damaged"):
        read("bad.xlsx")
    book.active["Z100000"] = 1
    book.save("far.xlsx")
    with pytest.raises(DataError, match="7 cells reach to row 100,000 and column Z, and the limit"):
        read("far.xlsx")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("chainrule.data.reading.LARGE", 10_000)
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 9999))
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        read("t.csv.gz")
