"""Equations as HTML. Every name is escaped here, so the page may take the result as it is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape
from typing import ClassVar

from ...equations import Equation
from ...equations.display.printing import ATOM, POWER, SUM, Form, Notation

FRACTION = '<span class="fraction"><span>%s</span><span>%s</span></span>'


class Html(Notation):
    forms: ClassVar[dict[str, Form]] = Notation.forms | {
        "power": ("%s<sup>%s</sup>", POWER, (ATOM, SUM)),
        "greater": ("[%s &gt; %s]", ATOM, (SUM, SUM)),
        "sqrt": ("√(%s)", ATOM, (SUM,)),
        "partial": (FRACTION % ("∂%s", "∂%s"), ATOM, (ATOM, ATOM)),
        "transpose": ("%s<sup>T</sup>", POWER, (ATOM,)),
    }

    def __init__(self, renamed: Mapping[str, str] | None = None, terse: bool = False) -> None:
        """``terse`` leaves out every index that can only be 0, as a textbook would."""
        self.renamed, self.terse = renamed or {}, terse

    def shows(self, size: int) -> bool:
        return size > 1 or not self.terse

    def label(self, name: str) -> str:
        """The name as plain text."""
        return re.sub(r"\w+", lambda word: self.renamed.get(word[0], word[0]), name)

    def name(self, name: str, subscript: str = "") -> str:
        below = f'<sub class="at">{subscript}</sub>' if subscript else ""
        return f'<span class="name">{escape(self.renamed.get(name, name))}{below}</span>'

    def letter(self, name: str) -> str:
        return f"<i>{escape(name)}</i>"

    def big_operator(self, kind: str, over: str) -> str:
        sign = '<span class="sigma">Σ</span>' if kind == "sum" else f"<span>{kind}</span>"
        return f'<span class="operator">{sign}<small>{over}</small></span>'

    def equation(self, equation: Equation) -> str:
        return "<br>".join(" ".join(line) for line in self.lines(equation))
