"""The page of a run: one HTML file, on the styles and the drawing helpers of the explorer."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from ..explain import page as explorer
from .examples import Sample
from .frames import frame
from .insides import Data
from .monitor import Monitor
from .timeline import Timeline, thinned

BORROWED = "trace.js", "dom.js", "insights.js"
SCRIPTS = "chart.js", "pictures.js", "view.js"
SAVED_MOMENTS = 60


def asset(package: str | None, name: str) -> str:
    return (files(package or "") / "assets" / name).read_text(encoding="utf-8")


def document(
    title: str, scripts: Sequence[str], data: Data | None = None, styles: str = "", **slots: str
) -> str:
    """``slots`` are trusted HTML, for ``run.html``. Only a page with no ``data`` has a server."""
    borrowed = [asset(explorer.__name__, name) for name in BORROWED]
    own = [*(asset(__package__, name) for name in SCRIPTS), *scripts]
    script = "\n".join([*borrowed, "{", *own, "}"])  # in a block, so that no names clash
    own_digest = b64encode(sha256(script.encode()).digest()).decode()
    explorers_digest = explorer.document("", "", {}).split("'sha256-")[1].split("'")[0]
    return Template(asset(__package__, "run.html")).substitute(
        dict.fromkeys(("menu", "controls", "settings", "sidebar", "tools"), "") | slots,
        title=escape(title),
        # The explorer is shown in a frame, which is bound by this page's policy too.
        scripts=" ".join(f"'sha256-{digest}'" for digest in (own_digest, explorers_digest)),
        connect="'none'" if data else "'self'",
        styles=asset(explorer.__name__, "page.css") + asset(__package__, "run.css") + styles,
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        script=script,
    )


def saved_page(
    title: str, text: str, scene: Data, monitor: Monitor, timeline: Timeline, sample: Sample
) -> str:
    """It needs no server. The explorer opens on ``sample``, at the last moment."""
    frames = [frame(monitor, m, sample) for m in thinned(timeline.moments, SAVED_MOMENTS)]
    data = {"scene": scene, "curves": timeline.curves(), "frames": frames, "text": text}
    data["why"] = monitor.trace(sample).html()
    return document(title, [asset(__package__, "saved.js")], data)
