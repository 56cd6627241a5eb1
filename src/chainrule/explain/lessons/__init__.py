"""Guided pages. The words are in the HTML files here; every number comes from a trace."""

from __future__ import annotations

from importlib.resources import files

import numpy as np

from ...nn.checks import whole
from ..page import document
from ..page.notation import Html
from ..page.payload import payload
from . import dense, images, sequences
from .material import Material
from .typesetting import typeset

_LESSONS = {
    "chain-rule": ("The chain rule, from one path to a network", dense.chain_rule),
    "backprop": ("Backpropagation, weight by weight", dense.backprop),
    "matrices": ("The same passes, with matrices", dense.matrices),
    "convolution": ("Convolution: a filter slides over an image", images.convolution),
    "cnn-backprop": ("Backwards through a convolutional network", images.cnn_backprop),
    "recurrent": ("Backwards through time, and why gradients vanish", sequences.recurrent),
    "attention": ("Attention: each word looks at the others", sequences.attention),
}
LESSONS = {name: title for name, (title, _) in _LESSONS.items()}


def material_of(name: str, seed: int = 0) -> Material:
    if name not in _LESSONS:
        raise ValueError(f"there is no lesson {name!r}; choose from {', '.join(LESSONS)}")
    return _LESSONS[name][1](np.random.default_rng(whole("seed", seed, 0)))


def lesson_html(name: str, seed: int = 0) -> str:
    """One offline page. ``seed`` decides the numbers of its exercise, and nothing else."""
    material, title = material_of(name, seed), LESSONS[name]
    facts = {
        "title": title,
        "seed": seed,
        "number": list(LESSONS).index(name) + 1,
        "of": len(LESSONS),
    }
    html = Html(material.renamed, terse=True)
    text = (files(__package__) / f"{name}.html").read_text(encoding="utf-8")
    body = typeset(text, material.traces, material.facts | facts, html)
    traces = {key: payload(trace, html, insights=False) for key, trace in material.traces.items()}
    return document(title, f'<main class="lesson">\n{body}</main>', traces)
