"""Weka's ARFF, as CSV text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace

from ..reading import DataError
from .table import Table

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)


def arff_as_text(lines: Iterable[str], table: Table) -> io.TextIOBase:
    kept = (line for line in map(str.strip, lines) if line and not line.startswith("%"))
    names = []
    for line in kept:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            names.append("".join(match.groups("")))
    text = io.StringIO(newline=None)
    writer = csv.writer(text)
    writer.writerow(names)
    for line in kept:
        if line.startswith("{"):
            raise DataError(f"{table.name}: sparse ARFF cannot be read; save it as CSV")
        quote = "'" if "'" in line.partition('"')[0] else '"'
        writer.writerows(
            csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
        )
    text.seek(0)
    table.reading, table.mark = replace(table.reading, header=True), "."
    return text
