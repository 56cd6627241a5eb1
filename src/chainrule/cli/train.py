"""``chainrule train``."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import fields
from time import perf_counter
from typing import Any

from ..auto.model import is_onnx
from ..auto.options import Choices
from ..auto.saving import Stopped
from ..auto.splits.leaks import leak_warning
from ..auto.training import Job, Result, as_choices
from ..auto.verdict import findings, not_scored
from ..data import Reading
from ..data.datasets import SAMPLE_NAME
from ..network import world
from ..training.distributed import Ranks
from .paths import check_outputs, earlier_names, new_name, stem_of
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
        unnamed = arguments.resume and arguments.out is None and not ranks.rank
        earlier = earlier_names(stem_of(data), SUFFIX) if unnamed else []
        job = Job(choices, out, arguments.resume, arguments.report, say, None, comm, earlier)
        try:
            result = job.run(data)
        except Stopped as stop:
            flags = command_line("--out", stop.out, "--resume").partition(" ")[2]
            raise KeyboardInterrupt(
                f"{stop}. To go on, run the same command with {flags}"
            ) from None
    if not ranks.rank:
        _conclude(arguments, result, data, str(result.out), perf_counter() - began)


def _output(arguments: Namespace, data: str, stack: ExitStack) -> str:
    out: str | None = arguments.out
    if out is None:
        out = stack.enter_context(new_name(stem_of(data), SUFFIX))
    if is_onnx(out):
        raise ValueError(f"{out}: train saves a {SUFFIX} file; 'chainrule export' then makes ONNX")
    check_outputs([out, arguments.report], [data, arguments.test])
    return out


def _conclude(arguments: Namespace, result: Result, data: str, out: str, seconds: float) -> None:
    model = result.model
    if arguments.profile:
        (tell if arguments.json else show)(f"\n{result.profile(arguments.threads)}\n")
    leaks = model.record.leaks
    if arguments.json:
        named = {"likely_leaks": leaks} if leaks else {}
        show_json({**model.scores, **named, "model": out, "seconds": round(seconds, 3)})
    else:
        lines = findings(result.outcome, "held-out samples")
        show("\n".join(lines + not_scored(result.data.test.trained_on)))
    for line in leak_warning(leaks):
        (tell if arguments.json else show)(line)
    report = f" and {arguments.report}" if arguments.report else ""
    tell(f"Saved {out}{report} after {seconds:.1f} s. Next:")
    tell(f"  {command_line('predict', out, arguments.test or data, '--out', 'predictions.csv')}")
    tell(f"  {command_line('explain', out, arguments.test or data)}")
