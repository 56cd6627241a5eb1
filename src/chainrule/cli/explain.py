"""``chainrule explain``."""

from argparse import Namespace

from ..auto.tracing import trace_of
from .operands import model_and_data
from .paths import page_path
from .printing import tell


def run(arguments: Namespace) -> None:
    with page_path(arguments.out, "explain", [arguments.model, arguments.data]) as path:
        model, dataset = model_and_data(arguments)
        trace_of(model, dataset, arguments.sample, tell).save_html(path)
