"""``chainrule train``."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import fields
from time import perf_counter
from typing import Any

from ..data import Reading
from ..data.sources import SAMPLE_NAME
from ..model.choices import Choices
from ..model.findings import findings
from ..model.model import is_onnx
from ..model.training import Job, Result, as_choices
from ..network import world
from ..network.ranks import Ranks
from .paths import check_outputs, new_name, newest_name, stem_of
from .printing import command_line, show, show_json, tell

SUFFIX = ".safetensors"


def train(arguments: Namespace) -> None:
    began, data = perf_counter(), SAMPLE_NAME if arguments.data is None else arguments.data
    names = {field.name for field in (*fields(Choices), *fields(Reading))}
    choices = as_choices({name: value for name, value in vars(arguments).items() if name in names})
    with ExitStack() as stack:
        comm: Any = stack.enter_context(world()) if arguments.distributed else None
        ranks = Ranks(comm)
        out = ranks.agree("" if ranks.rank else _output(arguments, data, stack))
        say = (lambda _: None) if ranks.rank else tell
        before = _changed_at(out)
        try:
            job = Job(choices, out, arguments.resume, arguments.report, say, None, comm)
            result = job.run(data)
        except KeyboardInterrupt:
            if _changed_at(out) == before:
                raise
            flags = command_line("--out", out, "--resume").partition(" ")[2]
            raise KeyboardInterrupt(
                f"Stopped, and saved in {out}. To go on, run the same command with {flags}"
            ) from None
    if not ranks.rank:
        _conclude(arguments, result, data, out, perf_counter() - began)


def _output(arguments: Namespace, data: str, stack: ExitStack) -> str:
    out: str | None = arguments.out
    if out is None:
        out = newest_name(stem_of(data), SUFFIX) if arguments.resume else None
        out = out or stack.enter_context(new_name(stem_of(data), SUFFIX))
    if is_onnx(out):
        raise ValueError(f"{out}: train saves a {SUFFIX} file; 'chainrule export' then makes ONNX")
    check_outputs([out, arguments.report], [data, arguments.test])
    if arguments.resume:
        tell(
            f"Resuming {out}" if os.path.exists(out) else f"There is no {out} yet: starting afresh"
        )
    return out


def _changed_at(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def _conclude(arguments: Namespace, result: Result, data: str, out: str, seconds: float) -> None:
    model = result.model
    if arguments.profile:
        (tell if arguments.json else show)(f"\n{result.profile(arguments.threads)}\n")
    if arguments.json:
        show_json(model.scores | {"model": out, "seconds": round(seconds, 3)})
    else:
        show("\n".join(findings(result.outcome, "held-out samples")))
    report = f" and {arguments.report}" if arguments.report else ""
    tell(f"Saved {out}{report} after {seconds:.1f} s. Next:")
    tell(f"  {command_line('predict', out, arguments.test or data, '--out', 'predictions.csv')}")
    tell(f"  {command_line('explain', out, arguments.test or data)}")
