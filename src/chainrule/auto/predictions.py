"""Predictions as CSV."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..arrays import Array
from ..data.encoding.targets import Classes, Target

_CELLS_AT_ONCE = 1 << 16
# A spreadsheet would run these. Labels such as -1, +ve and - are harmless, and stay as they are.
_FORMULA = re.compile(r"[=@\t\r].|[+-](?![\d.]+e[+-]\d+$).*[-+*/^&=(|!]", re.DOTALL)


def cell(text: str) -> str:
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


def csv_pieces(target: Target, answers: Array, files: Sequence[str] | None) -> Iterator[bytes]:
    """A line for each sample, in UTF-8."""
    width, texts = (
        answers.shape[1],
        {"file": np.array([cell(f) for f in files], object)} if files else {},
    )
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
    line, step = (
        ",".join(["%s"] * len(texts) + [number] * width) + "\n",
        _CELLS_AT_ONCE // width + 1,
    )
    for start in range(0, len(answers), step):
        parts = [part[start : start + step] for part in (*texts.values(), answers)]
        values = np.column_stack([part.astype(object) for part in parts]).ravel().tolist()
        yield (line * len(parts[0]) % tuple(values)).encode(errors="surrogateescape")
