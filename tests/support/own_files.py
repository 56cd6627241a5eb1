"""Made-up tables and image folders, and the command line run in this process."""

import csv
import datetime
import json

import numpy as np
from PIL import Image

from chainrule.auto.options import TrainOptions
from chainrule.auto.splits.preparing import prepare
from chainrule.cli import main

CITIES = ("Zürich", "São Paulo", "New York")
HEADER = ["id", "planted", "city", "height", "mass", "note", "yield", "kind"]


def orchard(count=120, seed=0):
    """Rows sorted by ``kind``, which follows from ``height``; ``yield`` also needs ``city``."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(count):
        kind, city = 3 * n // count, int(rng.integers(3))
        height = round(2 + 3 * kind + rng.uniform(-1, 1), 2)
        planted = datetime.date(2019, 1, 1) + datetime.timedelta(int(rng.integers(1200)))
        mass = None if n % 11 == 5 else round(rng.uniform(500, 9000), 1)
        note = f"tree {n} of the row by the gate"
        harvest = round(1000 + 40 * height + 60 * city + rng.normal(), 2)
        label = ("apple", "Pear", "plum, wild")[kind]
        rows.append([n + 1, planted, CITIES[city], height, mass, note, harvest, label])
    return rows


def write_csv(path, rows, header=HEADER, encoding="utf-8", above="", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        file.write(above)
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return path


def write_stripes(root, each=12, seed=0):
    """Noisy images of mixed sizes, with stripes ``across`` or ``down``."""
    rng = np.random.default_rng(seed)
    for label in ("across", "down"):
        (root / label).mkdir(parents=True)
        for n in range(each):
            pixels = rng.integers(0, 60, (12, 12)) + 180 * (np.arange(12) // 3 % 2)
            image = Image.fromarray((pixels if label == "down" else pixels.T).astype(np.uint8))
            side = 24 if n % 4 == 0 else 12
            image.resize((side, side)).save(root / label / f"{n}.{'PNG' if n % 2 else 'jpg'}")
    return root


def prepared(data, target=None, said=None, **options):
    say = (lambda _: None) if said is None else said.append
    return prepare(data, TrainOptions(target=target, **options), say)


class Command:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *words):
        status = main(list(map(str, words)))
        self.out, self.err = self.capsys.readouterr()
        assert status == 0, self.err
        return self.out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def csv(self, *words):
        return list(csv.DictReader(self(*words).splitlines()))

    def refused(self, *words):
        """The one line that names a mistake."""
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        out, err = self.capsys.readouterr()
        assert status and not out
        (line,) = (line for line in err.splitlines() if line.startswith("chainrule: error: "))
        assert err.endswith(line + "\n")
        return line
