"""``chainrule evaluate``."""

from argparse import Namespace

from ..auto.analysis.findings import Findings
from ..auto.report import write_report
from ..auto.splits.part import Part
from ..data.datasets import tell_notes
from .operands import model_and_data
from .paths import check_outputs
from .printing import show_scores, tell


def run(arguments: Namespace) -> None:
    check_outputs([arguments.report], [arguments.model, arguments.data])
    model, dataset = model_and_data(arguments)
    part = Part.of(dataset, model.inputs, model.target)
    tell_notes(dataset, tell)
    findings = Findings(model, part, arguments.include_trained)
    if arguments.report:
        write_report(arguments.report, findings)
        tell(f"Wrote {arguments.report}")
    honest = {"trained_on": True, "held_out": model.scores}
    warnings = findings.leakage_warning()
    scores = findings.scores() | (honest if warnings else {})
    show_scores(scores if arguments.json else findings.lines(), warnings)
