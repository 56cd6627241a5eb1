"""``chainrule explain``, ``lesson``, ``summary`` and ``check``."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from ..auto import Model
from ..auto.scores import verdict
from ..auto.splits.leaks import leak_warning
from ..data.reading import suggestion
from ..io import atomic_write
from ..network import Network
from ..nn.checks import whole
from ..nn.layers import Softmax
from .operands import model_and_data, open_model
from .paths import check_outputs, new_name
from .printing import command_line, show, tell


@contextmanager
def _page(out: str | None, stem: str, inputs: list[str | None]) -> Iterator[str]:
    with new_name(stem, ".html") if out is None else nullcontext(out) as path:
        check_outputs([path], inputs)
        yield path
    show(f"Wrote {path}")


def explain(arguments: Namespace) -> None:
    from ..auto.tracing import trace_of

    with _page(arguments.out, "explain", [arguments.model, arguments.data]) as path:
        model, source = model_and_data(arguments)
        trace_of(model, source, arguments.sample, tell).save_html(path)


def lesson(arguments: Namespace) -> None:
    from ..explain import LESSONS, lesson_html

    if arguments.name is None:
        width = max(map(len, LESSONS))
        show("\n".join(f"{name:{width}}  {title}" for name, title in LESSONS.items()))
        if arguments.out is None:
            tell(f"Next: {command_line('lesson', next(iter(LESSONS)))}")
            return
    name = (arguments.name or next(iter(LESSONS))).lower()
    if name not in LESSONS:
        raise ValueError(f"there is no lesson {name!r}; {suggestion(name, LESSONS)}")
    with _page(arguments.out, name, []) as path:
        atomic_write(path, lesson_html(name, whole("seed", arguments.seed, 0)).encode())


def summary(arguments: Namespace) -> None:
    found = open_model(arguments)
    network = _network(found)
    show(found.summary())
    if isinstance(found, Model) and found.scores:
        lines = verdict(found.scores, found.target, "held-out samples")
        show("\n".join(["", *lines, *leak_warning(found.record.leaks)]))
    if arguments.equations:
        show(f"\n{network.equations()}")
    if arguments.profile:
        batch, rng = whole("batch size", arguments.batch_size), np.random.default_rng(0)
        x, y = (
            rng.random((batch, *shape)) for shape in (network.input_shape, network.output_shape)
        )
        y = y.argmax(axis=-1) if isinstance(network.layers[-1], Softmax) else y
        show(f"\n{network.profile(x.astype(network.dtype), y, batch_size=batch)}")


def check(arguments: Namespace) -> int:
    from ..network.check import check_gradients

    result = check_gradients(_network(open_model(arguments)))
    show(result)
    return 0 if result.ok else 1


def _network(found: Model | Network) -> Network:
    return found.network if isinstance(found, Model) else found
