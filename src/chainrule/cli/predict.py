"""``chainrule predict``."""

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Array
from ..data import Images
from ..data.datasets import tell_notes
from ..data.encoding.targets import Classes, TargetEncoding
from ..io import atomic_write
from .operands import model_and_data
from .paths import check_outputs
from .printing import show_bytes, tell

_CELLS_AT_ONCE = 1 << 16
# A spreadsheet would run these. Labels such as -1, +ve and - are harmless, and stay as they are.
_FORMULA = re.compile(r"[=@\t\r].|[+-](?![\d.]+e[+-]\d+$).*[-+*/^&=(|!]", re.DOTALL)


def run(arguments: Namespace) -> None:
    check_outputs([arguments.out], [arguments.model, arguments.data])
    model, dataset = model_and_data(arguments)
    answers = model.answers_to(dataset)
    tell_notes(dataset, tell)
    pieces = csv_pieces(
        model.target, answers, dataset.files if isinstance(dataset, Images) else None
    )
    if arguments.out is None:
        show_bytes(pieces)
    else:
        atomic_write(arguments.out, b"".join(pieces))
        tell(f"Wrote {len(answers):,} predictions to {arguments.out}")


def cell(text: str) -> str:
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


def csv_pieces(
    target: TargetEncoding, answers: Array, files: Sequence[str] | None
) -> Iterator[bytes]:
    """A line for each sample, in UTF-8."""
    width = answers.shape[1]
    texts = {"file": np.array([cell(file) for file in files], object)} if files else {}
    if isinstance(target, Classes):
        labels = np.array([cell(label) for label in target.labels], object)
        texts["prediction"] = np.where(np.isnan(answers[:, 0]), "", labels[target.decide(answers)])
        names, number = [f"probability_{label}" for label in target.labels], "%.7g"
    else:
        each = target.columns if target.further else range(width)
        names = ["prediction"] if width == 1 else [f"prediction_{name}" for name in each]
        # Enough digits to resolve the target's spread, however far from zero it lies.
        offset = max(abs(c) / s for c, s in zip(target.centre, target.scale, strict=True))
        number = f"%.{min(17, 8 + int(np.log10(max(1, offset))))}g"
    yield (",".join(map(cell, [*texts, *names])) + "\n").encode()
    line = ",".join(["%s"] * len(texts) + [number] * width) + "\n"
    step = _CELLS_AT_ONCE // width + 1
    for start in range(0, len(answers), step):
        parts = [part[start : start + step] for part in (*texts.values(), answers)]
        values = np.column_stack([part.astype(object) for part in parts]).ravel().tolist()
        yield (line * len(parts[0]) % tuple(values)).encode(errors="surrogateescape")
