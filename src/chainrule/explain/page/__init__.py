"""The page: one HTML file with its script, styles and data inside.

``payload`` turns a trace into data, ``assets`` draws it, and a body says which figures go where.
"""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from ..passes import Passes
from .notation import Html
from .payload import Data, numbers_in, payload

# Joined into one module, in this order.
SCRIPTS = (
    "functions", "evaluator", "trace", "dom", "plane", "neurons", "network", "wires", "sources",
    "worked", "walk", "explorer", "descent", "verdict", "insights", "lesson", "main",
)  # fmt: skip
MAX_NUMBERS = 20_000_000
MAX_INLINE_NUMBERS = 2_000_000  # a notebook stores its outputs


def asset(name: str, package: str | None = __package__) -> str:
    return (files(package or "") / "assets" / name).read_text(encoding="utf-8")


def explorer_script() -> str:
    return "\n".join(asset(f"{name}.js") for name in SCRIPTS)


def digest(script: str) -> str:
    """By which a page's policy allows this script alone."""
    return b64encode(sha256(script.encode()).digest()).decode()


def document(title: str, body: str, traces: Mapping[str, Data]) -> str:
    """``body`` is trusted HTML. The browser is told to run this one script and to fetch nothing."""
    script = explorer_script()
    data = json.dumps(traces, separators=(",", ":"), allow_nan=False)
    return Template(asset("document.html")).substitute(
        title=escape(title),
        digest=digest(script),
        styles=asset("page.css"),
        body=body,
        data=data.replace("<", "\\u003c"),
        script=script,
    )


def trace_page(trace: Passes) -> str:
    """A trace that is too large for a browser gets an overview."""
    title, count = str(trace.title or "Inside the network"), numbers_in(trace)
    inside = count <= MAX_NUMBERS
    template = Template(asset("trace.html" if inside else "overview.html"))
    body = template.substitute(title=escape(title), count=f"{count:,}", limit=f"{MAX_NUMBERS:,}")
    return document(title, body, {"main": payload(trace, Html(), insights=True, inside=inside)})


def notebook_frame(trace: Passes) -> str | None:
    """The page in an iframe. With None, for a large trace, a notebook shows the table."""
    if numbers_in(trace) > MAX_INLINE_NUMBERS:
        return None
    return (
        '<iframe sandbox="allow-scripts" title="A network’s trace" '
        'style="width: 100%; height: 860px; border: 1px solid #d5d9e0; resize: vertical" '
        f'srcdoc="{escape(trace_page(trace))}"></iframe>'
    )
