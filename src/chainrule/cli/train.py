"""``chainrule train``."""

from __future__ import annotations

from argparse import Namespace
from contextlib import ExitStack
from dataclasses import fields, replace
from time import perf_counter

import numpy as np

from ..auto.model import is_onnx
from ..auto.options import TrainOptions
from ..auto.run import Run
from ..auto.saving import Stopped
from ..auto.segmentation.crops import Crops
from ..auto.splits.leaks import describe_leaks
from ..auto.training import Result, pipeline
from ..data.datasets import SAMPLE_NAME
from ..data.encoding.masks import Masks
from ..io import atomic_write
from ..network import world
from ..network.profile import Profile
from ..nn.optimizers import AdamW
from .paths import check_outputs, earlier_names, new_name, stem_of
from .predict import held_out_csv
from .printing import command_line, show, show_scores, tell

SUFFIX = ".safetensors"


def run(arguments: Namespace) -> None:
    began, data = perf_counter(), SAMPLE_NAME if arguments.data is None else arguments.data
    options = TrainOptions(**{f.name: getattr(arguments, f.name) for f in fields(TrainOptions)})
    with ExitStack() as stack:
        comm = stack.enter_context(world()) if arguments.distributed else None
        this = Run(tell=tell, resume=arguments.resume, report=arguments.report, comm=comm)
        if this.is_first:
            this = _with_output(this, arguments, data, stack)
        try:
            result = pipeline(data, options, this)
        except Stopped as stop:
            flags = command_line("--out", stop.out, "--resume").partition(" ")[2]
            advice = f"To go on, run the same command with {flags}"
            raise KeyboardInterrupt(f"{stop}. {advice}") from None
    if this.is_first:
        _conclude(arguments, result, data, perf_counter() - began)


def _with_output(this: Run, arguments: Namespace, data: str, stack: ExitStack) -> Run:
    out, earlier = arguments.out, []
    if out is None:
        out = stack.enter_context(new_name(stem_of(data), SUFFIX))
        earlier = earlier_names(stem_of(data), SUFFIX) if this.resume else []
    if is_onnx(out):
        raise ValueError(f"{out}: train saves a {SUFFIX} file; 'chainrule export' then makes ONNX")
    check_outputs(
        [out, arguments.report, arguments.held_out], [data, arguments.test, arguments.start]
    )
    return replace(this, out=out, earlier=earlier)


def _profile(result: Result, threads: int | None) -> Profile:
    """The time of a step like this run's."""
    recipe, batch = result.recipe, result.recipe.hyper.batch_size
    rows = recipe.rows[: 64 * batch]
    x, y = recipe.splits.train.x[rows], recipe.y[rows]
    if isinstance(result.model.target, Masks):
        x, y = Crops(result.model.network, x, y, batch).draw(batch, np.random.default_rng(0))
    return recipe.network.profile(x, y, batch_size=batch, optimizer=AdamW(), threads=threads)


def _conclude(arguments: Namespace, result: Result, data: str, seconds: float) -> None:
    findings, out, leaks = result.findings, result.out, result.model.record.leaks
    if arguments.held_out:
        atomic_write(arguments.held_out, b"".join(held_out_csv(findings)))
    if arguments.profile:
        (tell if arguments.json else show)(f"\n{_profile(result, arguments.threads)}\n")
    named = {"likely_leaks": leaks} if leaks else {}
    scores = {**result.model.scores, **named, "model": out, "seconds": round(seconds, 3)}
    warnings = findings.leakage_warning() + describe_leaks(leaks)
    show_scores(scores if arguments.json else findings.lines(), warnings)
    report = f" and {arguments.report}" if arguments.report else ""
    tell(f"Saved {out}{report} after {seconds:.1f} s. Next:")
    given = [arguments.test or data, *(("--images", arguments.images) if arguments.images else ())]
    predicted = "predicted-masks" if arguments.masks else "predictions.csv"
    tell(f"  {command_line('predict', out, *given, '--out', predicted)}")
    tell(f"  {command_line('explain', out, *given)}")
