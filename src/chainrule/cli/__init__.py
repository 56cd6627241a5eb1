"""The ``chainrule`` command: arguments and printing only. Each command has its module."""

from __future__ import annotations

import gc
import signal
from collections.abc import Sequence
from importlib import import_module

from ..data.wording import IN_COMMAND
from ..training.trainer import Diverged
from .arguments import parser
from .printing import tell, write_utf8

INTERRUPTED = 130
MISTAKES = (ValueError, OSError, ImportError, MemoryError, Diverged)


def main(argv: Sequence[str] | None = None) -> int:
    write_utf8()
    arguments = parser().parse_args(argv)
    if argv is None:  # the process is ours
        _tune_process()
    before = IN_COMMAND.set(True)
    try:
        return import_module(f".{arguments.command}", __name__).run(arguments) or 0
    except KeyboardInterrupt as stop:
        tell(str(stop) or "Stopped.")
        return INTERRUPTED
    except BrokenPipeError:  # as after `| head`
        return 1
    except MISTAKES as error:
        tell(f"chainrule: error: {' '.join(_cause(error).split(chr(10)))}")
        return 1
    finally:
        IN_COMMAND.reset(before)


def _tune_process() -> None:
    # Compiling makes many objects and few cycles, so collecting often only wastes time.
    gc.freeze()
    gc.set_threshold(100_000)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # Batch systems end a job with SIGTERM, which should save as Ctrl-C does.
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"not enough memory ({error})" if isinstance(error, MemoryError) else str(error)
