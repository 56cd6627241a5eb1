"""``chainrule check``."""

from argparse import Namespace

from ..network.check import check_gradients
from .operands import network_of, open_model
from .printing import show


def run(arguments: Namespace) -> int:
    result = check_gradients(network_of(open_model(arguments)))
    show(result)
    return 0 if result.ok else 1
