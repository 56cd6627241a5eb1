"""Results go to standard output, and all else to standard error."""

from __future__ import annotations

import errno
import io
import json
import math
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a label must not steer the terminal
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\+-]+")


def write_utf8() -> None:
    """Redirected on Windows, the streams would use a code page that lacks ∂ and most labels."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            stream.reconfigure(encoding="utf-8", errors="replace")


@contextmanager
def _writing(stream: TextIO | None, name: str) -> Iterator[TextIO]:
    if stream is None or stream.closed:
        raise OSError(errno.EBADF, "it is closed", name)
    try:
        yield stream
        stream.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # or Python would fail again as it exits
            os.dup2(nowhere.fileno(), stream.fileno())
        raise OSError(error.errno, error.strerror, name) from None


def show(text: object) -> None:
    with _writing(sys.stdout, "standard output") as stream:
        print(_CONTROL.sub("?", str(text)), file=stream)


def show_bytes(pieces: Iterable[bytes]) -> None:
    with _writing(sys.stdout, "standard output") as stream:
        stream.buffer.writelines(pieces)


def tell(text: str) -> None:
    """The work goes on even if nobody reads this."""
    with suppress(OSError), _writing(sys.stderr, "standard error") as stream:
        print(_CONTROL.sub("?", text), file=stream)


def show_scores(scores: Mapping[str, object] | list[str], warnings: list[str]) -> None:
    """Lines of text, or a mapping as JSON. Beside JSON, the warnings go to standard error."""
    if isinstance(scores, list):
        show("\n".join(scores + warnings))
        return
    finite = {k: v for k, v in scores.items() if not isinstance(v, float) or math.isfinite(v)}
    show(json.dumps(dict.fromkeys(scores) | finite))
    for line in warnings:
        tell(line)


def command_line(*words: object) -> str:
    """As it would be typed in this system's shell."""
    quote = _quote_for_cmd if sys.platform == "win32" else shlex.quote
    return " ".join(["chainrule", *(quote(str(word)) for word in words)])


def _quote_for_cmd(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word) + '"'  # a last \ would escape the quote
