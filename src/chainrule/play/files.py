"""The user's own data: read, encoded and split just as ``train`` does it."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from ..arrays import Array
from ..auto.defaults.networks import build
from ..auto.model import Model
from ..auto.options import TrainOptions
from ..auto.splits.preparing import Splits, prepare
from ..data import DataError, Dataset, Images, Reading, Table, read, read_parts
from ..data.arrays import is_array_file
from ..data.datasets import with_images
from ..data.encoding.table_inputs import Inputs, TableInputs
from ..data.encoding.targets import Classes, Quantities, TargetEncoding
from ..data.images import is_image_file
from ..data.reading import visible
from ..network import Network
from ..nn.layers import Dense, Rescale, Softmax
from ..watch.examples import Examples
from .limits import MAX_FILES, MAX_NUMBERS, MAX_UPLOAD
from .outline import spelt
from .problem import MOST_FIELDS, Problem

TABLE_LAYERS = "dense 24, relu, dense 12, relu"  # small enough to look into


@dataclass(frozen=True, kw_only=True)
class FileProblem(Problem):
    inputs: Inputs
    encoding: TargetEncoding
    table: Table | None

    def keepsake(self, network: Network) -> Model:
        return Model(network, self.inputs, self.encoding)

    def fields(self, number: int) -> dict[str, str]:
        inputs = self.inputs
        if not (self.table and isinstance(inputs, TableInputs)):
            return super().fields(number)
        row, columns = self.table.row(number), inputs.columns
        return {c.name: row[c.name] for c in columns if len(columns) <= MOST_FIELDS}

    def typed(self, fields: Mapping[str, str]) -> Array:
        if not self.table:
            return super().typed(fields)
        with TemporaryDirectory() as folder:
            with open(path := Path(folder, "row.csv"), "w", encoding="utf-8", newline="") as file:
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows([fields, fields.values()])
            row = read(path, Reading(encoding="utf-8", decimal=self.table.mark, header=True))
        assert isinstance(row, Table)
        row.name = "the row"
        return np.asarray(self.inputs.encode(row)[0])


def read_problem(path: str, options: TrainOptions, within: Path | None = None) -> FileProblem:
    """Files that were dropped lie ``within`` a folder, and may name no image outside it."""
    notes, name = list[str](), Path(path).resolve().name
    datasets = [reader() for reader in read_parts(path, options).values()]
    if not options.targets and isinstance(first := with_images(datasets[0]), Table):
        options = replace(options, target=first.names[-1])
    datasets = [with_images(dataset, options.targets) for dataset in datasets]
    if within and not all(_lies_within(dataset, within) for dataset in datasets):
        raise DataError(f"{name}: it names images that were not dropped with it")
    table = datasets[0] if isinstance(datasets[0], Table) else None
    splits = prepare(datasets[0] if len(datasets) == 1 else path, options, notes.append)
    if not isinstance(target := splits.target, Classes | Quantities):
        raise DataError(f"{name}: the playground takes classes or numbers, not tags or masks")
    x, truth, held_out = _joined(splits)

    wanted = TABLE_LAYERS if isinstance(splits.inputs, TableInputs) else None
    layers = build(wanted, splits, seed=0)[0].layers
    front = tuple(layer for layer in layers[:1] if isinstance(layer, Rescale))
    head = max(place for place, layer in enumerate(layers) if isinstance(layer, Dense))
    classes = target.labels if isinstance(target, Classes) else None
    y, features = target.for_network(truth, target.size, True), splits.inputs.features()
    examples = Examples(
        x, y, splits.train.rows, held_out, classes, tuple(features or ()) or None, "",
        target.from_network,
    )  # fmt: skip
    return FileProblem(
        name,
        tuple(note.replace(path, name) for note in notes),
        examples,
        ", ".join(map(spelt, layers[len(front) : head])),  # the head is added to whatever is built
        target.size,
        Softmax() if classes else None,
        front,
        columns=tuple(table.names) if table else (),
        target=target.columns[0] if table else None,
        inputs=splits.inputs,
        encoding=target,
        table=table,
    )


def _lies_within(dataset: Dataset, folder: Path) -> bool:
    if not isinstance(dataset, Images):
        return True
    paths = (Path(dataset.path(row)).resolve() for row in range(len(dataset)))
    return all(path.is_relative_to(folder.resolve()) for path in paths)


def _joined(splits: Splits) -> tuple[Array, Array, Array]:
    """All samples, their targets, and the rows that are held out."""
    train, test = splits.train, splits.test
    apart = test.x is not train.x
    if (numbers := train.x.size + test.x.size * apart) > MAX_NUMBERS:
        raise DataError(
            f"the data has {numbers:,} numbers, and the playground takes {MAX_NUMBERS:,}; "
            "'chainrule train' takes any"
        )
    x, truth, rows = train.x, train.truth, test.rows
    if apart:
        x, truth, rows = np.r_[x, test.x], np.r_[truth, test.truth], rows + len(x)
    if isinstance(splits.target, Classes):
        rows = rows[truth[rows] >= 0]  # not those of a class that training lacks
    return np.ascontiguousarray(x), truth, rows


def unpack(files: Mapping[str, bytes], folder: Path) -> Path:
    """Write what was dropped on the page into an empty folder. Returns the file or folder."""
    if not 0 < len(files) <= MAX_FILES or sum(map(len, files.values())) > MAX_UPLOAD:
        raise DataError(f"drop 1 to {MAX_FILES:,} files, of at most {MAX_UPLOAD // 10**6} MB")
    for name, contents in files.items():
        parts = PurePosixPath(name).parts
        if not parts or any(not part.strip(". ") or set(part) & set("/\\:") for part in parts):
            raise DataError(f"{name!r} is no name for a dropped file")
        (path := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    entries = visible(folder)
    files_only = (entry for entry in entries if entry.is_file())
    tables = [e for e in files_only if not (is_image_file(e.name) or is_array_file(e.name))]
    # One table among images holds their labels.
    return Path(alone[0].path) if len(alone := tables or entries) == 1 else folder
