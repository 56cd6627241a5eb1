"""``chainrule summary``."""

from argparse import Namespace

import numpy as np

from ..auto import Model
from ..auto.metrics.verdict import verdict
from ..auto.splits.leaks import describe_leaks
from ..nn.checks import whole
from .operands import network_of, open_model
from .printing import show


def run(arguments: Namespace) -> None:
    found = open_model(arguments)
    network = network_of(found)
    show(found.summary())
    if isinstance(found, Model) and found.scores:
        lines = verdict(found.scores, found.target, "held-out samples")
        show("\n".join(["", *lines, *describe_leaks(found.record.leaks)]))
    if arguments.equations:
        show(f"\n{network.equations()}")
    if arguments.profile:
        from ..explain.random_data import random_inputs, random_targets

        batch, rng = whole("batch size", arguments.batch_size), np.random.default_rng(0)
        x, y = (draw(network.architecture, batch, rng) for draw in (random_inputs, random_targets))
        show(f"\n{network.profile(x, y, batch_size=batch)}")
