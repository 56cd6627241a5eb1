"""Made-up data of any size: `table ROWS FILE.csv` or `images FILES FOLDER`."""

import sys
from pathlib import Path

import numpy as np


def table(count, path):
    """Ten numbers, two categories, a date and an identifier; the target is not linear in them."""
    import duckdb

    rng = np.random.default_rng(0)
    x, city = rng.random((10, count)), rng.integers(20, size=count)
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + city % 4
    x[4, rng.random(count) < 0.05] = np.nan
    columns = {f"x{n}": values.round(4) for n, values in enumerate(x)}
    columns |= {"city": city, "y": (y + rng.normal(size=count)).round(3), "id": np.arange(count)}
    duckdb.register("made", columns)
    duckdb.sql(
        "SELECT * REPLACE ('city ' || city AS city), if(x5 > 0.5, 'yes', 'no') AS member, "
        "DATE '2020-01-01' + (x6 * 1500)::INT AS joined FROM made"
    ).write_csv(path)


def images(count, path):
    """Fashion-MNIST's shipped sample over and over, so the score means nothing."""
    from PIL import Image

    from chainrule.data import fashion_sample

    x, y, _, _ = fashion_sample()
    for label in set(y):
        Path(path, str(label)).mkdir(parents=True)
    for n in range(count):
        Image.fromarray(x[n % len(x)]).save(Path(path, str(y[n % len(x)]), f"{n}.jpg"))


{"table": table, "images": images}[sys.argv[1]](int(sys.argv[2]), sys.argv[3])
