"""``chainrule predict``."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ..arrays import Array
from ..auto import Model
from ..auto.analysis.findings import Findings
from ..auto.analysis.predicted_masks import write_masks
from ..data import Dataset, Images
from ..data.datasets import table_of, tell_notes
from ..data.encoding.masks import Masks
from ..data.encoding.tags import Tags
from ..data.encoding.targets import Quantities, TargetEncoding
from ..data.wording import counted
from ..io import atomic_write
from .operands import model_and_data
from .paths import check_outputs
from .printing import show_bytes, tell

Columns: TypeAlias = list[tuple[str, str, Array]]  # each with its name and its % format

_CELLS_AT_ONCE = 1 << 16
# A spreadsheet would run these. Labels such as -1, +ve and - are harmless, and stay as they are.
_FORMULA = re.compile(r"[=@\t\r].|[+-](?![\d.]+e[+-]\d+$).*[-+*/^&=(|!]", re.DOTALL)


def run(arguments: Namespace) -> None:
    model, dataset = model_and_data(arguments)
    if isinstance(model.target, Masks):
        _masks(arguments, model, dataset)
        return
    check_outputs([arguments.out], [arguments.model, arguments.data])
    answers = model.answers_to(dataset)
    tell_notes(dataset, tell)
    columns = _kept(dataset, arguments.keep) + _predictions(model.target, answers)
    if arguments.interval is not None:
        _, lower, upper = model.interval(answers, arguments.interval)
        target = model.target
        assert isinstance(target, Quantities)
        columns += _numbers("lower", target, lower) + _numbers("upper", target, upper)
    pieces = csv_pieces(columns)
    if arguments.out is None:
        show_bytes(pieces)
    else:
        atomic_write(arguments.out, b"".join(pieces))
        tell(f"Wrote {len(answers):,} predictions to {arguments.out}")


def _masks(arguments: Namespace, model: Model, dataset: Dataset) -> None:
    if arguments.out is None or arguments.keep or arguments.interval is not None:
        raise ValueError("masks are written to a folder: give --out FOLDER, and no other output")
    count = write_masks(model, dataset, arguments.out)
    tell_notes(dataset, tell)
    tell(f"Wrote {counted(count, 'mask')} to {arguments.out}")


def cell(text: str) -> str:
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


def _cells(texts: Iterable[str]) -> Array:
    return np.array(list(map(cell, texts)), object)


def _kept(dataset: Dataset, wanted: Sequence[str]) -> Columns:
    """What tells the samples apart: their files, and the columns ``wanted`` as they are written."""
    columns = [("file", "%s", _cells(dataset.files))] if isinstance(dataset, Images) else []
    table = table_of(dataset)
    if not wanted:
        return columns
    if table is None:
        raise ValueError(f"{dataset.name}: --keep is only for tables")
    for name in dict.fromkeys(map(table.column, wanted)):
        levels = table.levels(name, frozenset())
        columns.append((name, "%s", np.append(_cells(levels.texts), "")[levels.codes]))
    return columns


def _numbers(name: str, target: Quantities, values: Array) -> Columns:
    # Enough digits to resolve the target's spread, however far from zero it lies.
    offset = max(abs(c) / s for c, s in zip(target.centre, target.scale, strict=True))
    form = f"%.{min(17, 8 + int(np.log10(max(1, offset))))}g"
    each = target.columns if target.further else range(target.size)
    names = [name] if target.size == 1 else [f"{name}_{one}" for one in each]
    return [(one, form, column) for one, column in zip(names, values.T, strict=True)]


def _predictions(target: TargetEncoding, answers: Array, decided: Array | None = None) -> Columns:
    if isinstance(target, Quantities):
        return _numbers("prediction", target, answers)
    assert not isinstance(target, Masks)
    if isinstance(target, Tags):
        labels = _tag_cells(target, target.decide(answers))
    else:
        labels = _cells(target.labels)[target.decide(answers) if decided is None else decided]
    chances = zip(target.labels, answers.T, strict=True)
    return [
        ("prediction", "%s", np.where(np.isnan(answers[:, 0]), "", labels)),
        *((f"probability_{label}", "%.7g", column) for label, column in chances),
    ]


def _tag_cells(target: Tags, marks: Array) -> Array:
    return _cells(target.separator.join(target.named(row)) for row in marks)


def held_out_csv(findings: Findings) -> Iterator[bytes]:
    """The scored samples, counted from 0 as ``explain`` does, with their truth and predictions."""
    scored, files = findings.evaluation, findings.part.files
    assert scored
    columns = [("sample", "%d", scored.rows)]
    columns += [("file", "%s", _cells(files)[scored.rows])] if files else []
    columns += [] if scored.folds is None else [("fold", "%d", scored.folds)]
    if isinstance(target := scored.target, Quantities):
        columns += _numbers("truth", target, scored.truth)
    elif isinstance(target, Masks):
        return csv_pieces([*columns, ("dice", "%.4f", scored.overlap.by_sample())])
    elif isinstance(target, Tags):
        columns.append(("truth", "%s", _tag_cells(target, scored.truth)))
    else:
        columns.append(("truth", "%s", _cells(scored.named[0])[scored.named[1]]))
    return csv_pieces(columns + _predictions(target, scored.answers, scored.decided))


def csv_pieces(columns: Columns) -> Iterator[bytes]:
    """A line for each sample, in UTF-8."""
    names, forms, values = zip(*columns, strict=True)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the output has a column {twice[0]!r} of its own, so cannot keep another")
    yield (",".join(map(cell, names)) + "\n").encode()
    line, step = ",".join(forms) + "\n", _CELLS_AT_ONCE // len(names) + 1
    for start in range(0, len(values[0]), step):
        cells = np.column_stack([column[start : start + step].astype(object) for column in values])
        yield (line * len(cells) % tuple(cells.ravel().tolist())).encode(errors="surrogateescape")
