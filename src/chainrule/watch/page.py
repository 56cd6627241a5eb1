"""The page of a run: one HTML file, on the styles and the drawing helpers of the explorer."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from string import Template

import msgspec

from ..explain.page import asset, digest, explorer_script
from .examples import Sample
from .frames import frame
from .insides import Data
from .monitor import Monitor
from .timeline import Timeline, thinned

BORROWED = "trace.js", "dom.js", "insights.js"
SCRIPTS = "chart.js", "pictures.js", "view.js"
SAVED_MOMENTS = 60


def document(
    title: str, scripts: Sequence[str], data: Data | None = None, styles: str = "", **slots: str
) -> str:
    """``slots`` are trusted HTML, for ``run.html``. Only a page with no ``data`` has a server."""
    borrowed = [asset(name) for name in BORROWED]
    own = [*(asset(name, __package__) for name in SCRIPTS), *scripts]
    script = "\n".join([*borrowed, "{", *own, "}"])  # in a block, so that no names clash
    return Template(asset("run.html", __package__)).substitute(
        dict.fromkeys(("menu", "controls", "settings", "sidebar", "tools"), "") | slots,
        title=escape(title),
        # The explorer is shown in a frame, which is bound by this page's policy too.
        scripts=" ".join(f"'sha256-{digest(text)}'" for text in (script, explorer_script())),
        connect="'none'" if data else "'self'",
        styles=asset("page.css") + asset("run.css", __package__) + styles,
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
    return document(title, [asset("saved.js", __package__)], data)
