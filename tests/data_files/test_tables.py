"""A table as people save it gives the same samples as the clean one, or names what is unclear."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.own_files import HEADER, orchard, prepared, write_csv

from chainrule.data import DataError, Reading, read

pytestmark = pytest.mark.platform

ROWS = orchard(60)


def cells(change, *kinds):
    return [[change(c) if isinstance(c, kinds) else c for c in row] for row in ROWS]


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def frame():
    return pd.DataFrame(ROWS, columns=HEADER).astype({"planted": "datetime64[s]"})


def saved(path, write):
    write(path)
    return path


DATE, NOTHING = type(ROWS[0][1]), type(None)
TOTAL = ["Total", "", "", round(sum(row[3] for row in ROWS), 2), "", "", 1, ""]
FORMS = {
    "byte-order mark": lambda: write_csv("t.csv", ROWS, encoding="utf-8-sig"),
    "Windows": lambda: write_csv("t.CSV", ROWS, encoding="cp1252", lineterminator="\r\n"),
    "old Mac": lambda: write_csv("t.csv", ROWS, lineterminator="\r"),
    "UTF-16 tabs": lambda: write_csv("t.txt", ROWS, encoding="utf-16", delimiter="\t"),
    "decimal commas": lambda: write_csv("t.csv", cells(european, float), delimiter=";"),
    "thousands": lambda: write_csv("t.csv", cells("${:,}".format, float)),
    "all quoted": lambda: write_csv("t.csv", ROWS, quoting=csv.QUOTE_ALL),
    "title": lambda: write_csv("t.csv", ROWS, above="Orchard survey, 2024\n\nby plot,,,,,,,\n"),
    "blank rows": lambda: write_csv("t.csv", [[], *ROWS[:9], [], [""] * 8, *ROWS[9:], [""] * 8]),
    "spaces": lambda: write_csv("t.csv", cells(" {} ".format, float, str, DATE)),
    "NA": lambda: write_csv("t.csv", cells(lambda _: "NA", NOTHING)),
    "?": lambda: write_csv("t.csv", cells(lambda _: "?", NOTHING)),
    "formula errors": lambda: write_csv("t.csv", cells(lambda _: "#DIV/0!", NOTHING)),
    "day first": lambda: write_csv("t.csv", cells("{:%d.%m.%Y}".format, DATE)),
    "month first": lambda: write_csv("t.csv", cells("{:%m/%d/%y}".format, DATE)),
    "named months": lambda: write_csv("t.csv", cells("{:%b %d, %Y}".format, DATE)),
    "capitals": lambda: write_csv("t.csv", cells(str.upper, str), [n.upper() for n in HEADER]),
    "totals": lambda: write_csv("t.csv", [*ROWS, TOTAL]),
    "pandas' index": lambda: saved("t.csv", frame().to_csv),
    "gzip": lambda: saved("t.csv.gz", lambda path: frame().to_csv(path, index=False)),
    "Parquet": lambda: saved("t[1].parquet", frame().to_parquet),
    "xlsx": lambda: saved("t.xlsx", lambda path: frame().to_excel(path, index=False, startrow=2)),
    "DataFrame": lambda: frame().astype({"city": "category"}).set_index("id"),
}


def samples(data):
    data = prepared(data, "yield")
    return [array[part.rows] for part in (data.train, data.test) for array in (part.x, part.truth)]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_file_s_samples(form):
    clean = samples(write_csv("clean.csv", ROWS))
    for got, wanted in zip(samples(FORMS[form]()), clean, strict=True):
        np.testing.assert_array_equal(got, wanted)


def table(text, **reading):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read("t.csv", Reading(**reading))


@pytest.mark.parametrize("seed", range(8))
def test_random_numbers_are_read_back_exactly(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(30, 3)) * 10.0 ** rng.integers(0, 7, 3)).round(2)
    spell = [repr, european, "{:,}".format, lambda v: f"{abs(v)}{'-' * (v < 0)}"][seed % 4]
    rows = [list(map(spell, row)) for row in values.tolist()]
    found = read(write_csv("t.csv", rows, list("abc"), delimiter=",;\t|"[rng.integers(4)]))
    np.testing.assert_array_equal(np.transpose([found.numbers(name) for name in "abc"]), values)


@pytest.mark.parametrize("text", ['a,b\n"1,234",x\n950,y\n', "a;b\n1.234;x\n950;y\n"])
def test_an_ambiguous_number_asks_for_the_mark(text):
    with pytest.raises(DataError, match=r"row 1 of column 'a' is '1.234'.*decimal="):
        table(text).numbers("a")
    assert {table(text, decimal=mark).numbers("a")[0] for mark in ".,"} == {1.234, 1234}


def test_an_ambiguous_date_asks_for_the_order():
    text = "a,b\n01/02/1970,x\n01/01/1970,y\n"
    with pytest.raises(DataError, match=r"row 1 .*'01/02/1970'.*dates="):
        table(text).dates("a")
    assert table(text, dates="day-first").dates("a")[0][0] == 31 * 86_400
    assert table(text, dates="month-first").dates("a")[0][0] == 86_400


def test_a_named_encoding_and_sheet_are_used():
    assert table("вид,b\nя,1\n".encode("cp1251"), encoding="cp1251").names == ["вид", "b"]
    with pd.ExcelWriter("t.xlsx") as book:
        frame().to_excel(book, sheet_name="old")
        frame()[:7].to_excel(book, sheet_name="new")
    with pytest.raises(DataError, match=r"'old', 'new'.*sheet="):
        read("t.xlsx")
    assert len(read("t.xlsx", Reading(sheet="new"))) == 7


def test_a_long_cell_is_read_and_a_wide_table_keeps_its_order():
    assert len(table(f'a,b\n1,"{"word " * 40_000}"\n2,x\n')) == 2
    values, names = np.arange(1800).reshape(3, 600), [f"g{n}" for n in range(600)]
    wide = read(write_csv("t.csv", values.tolist(), names))
    np.testing.assert_array_equal([wide.numbers(name) for name in names], values.T)


def test_a_long_table_keeps_its_order():
    count = 300_000  # several of DuckDB's row groups, which its threads share
    long = read(write_csv("t.csv", [(n, f"k{n % 7}") for n in range(count)], ["a", "b"]))
    np.testing.assert_array_equal(long.numbers("a"), np.arange(count))
    np.testing.assert_array_equal(long.levels("b").codes, np.arange(count) % 7)


def test_a_row_that_is_only_called_total_stays():
    assert len(table("firm,wells\nShell,4\nBP,9\nTotal,7\n")) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"\n , \n", "empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b"a,b,c,d,a\n1,2,3,4,5\n", "more than one column is called 'a'"),
        ("t.csv", b"a,b\n1,2\n3,4\n5,6,7\n8,9\n", "row 3 has more cells"),
        ("t.csv", b"a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 2 .* fewer cells"),
        ("t.csv", bytes(range(256)) * 40, "not text"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 99)[:30], "cannot be read"),
        ("t.parquet", b"PAR1 nonsense", "cannot be read"),
        ("t.xlsx", b"PK nonsense", "cannot be read"),
    ],
    ids=range(10),
)
def test_a_broken_table_is_named_with_its_cause(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(DataError, match=f"^{name}: .*{cause}"):
        read(name)
