"""The command from a file to predictions, with no library but those that chainrule needs."""

import csv
from pathlib import Path

import pytest

from chainrule.cli import main

pytestmark = pytest.mark.processor

IRIS = Path(__file__).parents[1] / "data" / "iris.csv"


def column(path, name):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_a_table_is_learnt_in_a_folder_whose_name_is_not_ascii(tmp_path):
    (folder := tmp_path / "Blüten 花").mkdir()
    table, model, out = (str(folder / name) for name in ("iris.csv", "m.safetensors", "out.csv"))
    Path(table).write_bytes(IRIS.read_bytes())
    brief = ["--epochs", "25", "--weight-decay", "0", "--layers", "mlp"]
    assert main(["train", table, "--target", "species", "--out", model, *brief]) == 0
    assert main(["predict", model, table, "--out", out]) == 0
    pairs = zip(column(out, "prediction"), column(table, "species"), strict=True)
    assert sum(found == true for found, true in pairs) > 135
