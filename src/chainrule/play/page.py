"""The playground's page: that of a run, with the controls that change it."""

from __future__ import annotations

import msgspec

from ..explain.page import asset
from ..watch.page import document
from . import limits
from .built_in import BUILT_IN
from .experiments import EXPERIMENTS
from .playground import OWN

SCRIPTS = "connection.js", "layers.js", "data.js", "sample.js", "main.js"
SLOTS = "menu", "controls", "settings", "sidebar", "tools"


def playground_page() -> str:
    menus = {
        "data": {name: title for name, (title, _) in BUILT_IN.items()},
        "own": OWN,
        "experiments": EXPERIMENTS,
        "limits": {"upload": limits.MAX_UPLOAD, "files": limits.MAX_FILES, "dots": limits.MAX_DOTS},
    }
    scripts = [f"const MENUS = {msgspec.json.encode(menus).decode()};"]
    scripts += (asset(name, __package__) for name in SCRIPTS)
    slots = {name: asset(f"{name}.html", __package__) for name in SLOTS}
    return document("chainrule playground", scripts, None, asset("play.css", __package__), **slots)
