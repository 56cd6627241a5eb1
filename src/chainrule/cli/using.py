"""``chainrule predict``, ``evaluate`` and ``export``."""

from __future__ import annotations

from argparse import Namespace

from ..auto import Model
from ..auto.model import is_onnx, scores_of
from ..auto.predictions import csv_pieces
from ..auto.scores import decision_rule
from ..auto.splits.preparing import Part, tell_notes
from ..auto.verdict import findings, not_scored
from ..data import Images
from ..data.encoding.targets import Classes
from ..io import atomic_write
from .operands import model_and_data, open_model
from .paths import check_outputs
from .printing import show, show_bytes, show_json, tell


def predict(arguments: Namespace) -> None:
    check_outputs([arguments.out], [arguments.model, arguments.data])
    model, source = model_and_data(arguments)
    answers = model.answers_to(source)
    tell_notes(source, tell)
    pieces = csv_pieces(model.target, answers, source.files if isinstance(source, Images) else None)
    if arguments.out is None:
        show_bytes(pieces)
    else:
        atomic_write(arguments.out, b"".join(pieces))
        tell(f"Wrote {len(answers):,} predictions to {arguments.out}")


def evaluate(arguments: Namespace) -> None:
    check_outputs([arguments.report], [arguments.model, arguments.data])
    model, source = model_and_data(arguments)
    part = Part.of(source, model.inputs, model.target, tell)
    scored = part if arguments.include_trained else model.unseen(part)
    outcome, flattery = model.outcome(scored) if len(scored.rows) else None, model.flattery(scored)
    if arguments.report:
        from ..auto.report import write_report

        write_report(arguments.report, model, scored, outcome, held_out=False, whole=part)
        tell(f"Wrote {arguments.report}")
    familiar = not_scored(scored.trained_on) + flattery
    if arguments.json:
        honest = {"trained_on": True, "held_out": model.scores} if familiar else {}
        show_json({**scores_of(scored, outcome), **honest})
    elif outcome:
        show("\n".join(findings(outcome, "samples")))
    for line in familiar + (model.own_score() if flattery or not outcome else []):
        (tell if arguments.json else show)(line)


def export(arguments: Namespace) -> None:
    if not is_onnx(arguments.file):
        raise ValueError(f"{arguments.file}: the name of the file to write must end in .onnx")
    check_outputs([arguments.file], [arguments.model])
    found = open_model(arguments)
    found.to_onnx(arguments.file)
    network = found.network if isinstance(found, Model) else found
    shape = ", ".join(map(str, ("batch", *network.input_shape)))
    show(f"Wrote {arguments.file}. Its input is {network.dtype} of shape ({shape}).")
    if isinstance(found, Model):
        show(found.inputs.describe())
        if isinstance(found.target, Classes) and found.target.threshold is not None:
            show(f"{decision_rule(found.target)}.")
