"""Results go to standard output, and all else to standard error."""

from __future__ import annotations

import json
import math
import os
import re
import shlex
import sys
from collections.abc import Mapping
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a label must not steer the terminal


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), file=stream)


def show(text: object) -> None:
    _write(str(text), sys.stdout)


def tell(text: str) -> None:
    _write(text, sys.stderr)


def show_json(values: Mapping[str, object]) -> None:
    finite = {k: v for k, v in values.items() if not isinstance(v, float) or math.isfinite(v)}
    print(json.dumps(dict.fromkeys(values) | finite))


def command_line(*words: object) -> str:
    return shlex.join(["chainrule", *(os.fspath(str(word)) for word in words)])
