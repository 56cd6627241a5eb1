"""The lessons' shorthand, turned into HTML.

``{{Z1[0]}}`` is a number from the main trace, and ``{{other: Z1[0]}}`` one from another trace.
Without its index, a tensor is set as a matrix. ``{{(Z1[0])}}`` is in brackets if it is negative,
and ``{{=Z1[0]}}`` is in full, for a script. ``{{seed}}`` is one of the lesson's other facts.

Between dollar signs is mathematics: ``∂L/∂W1[0, 1]``, ``Σ(i)``, and ``«1 / 2n»`` for a fraction.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape

import numpy as np

from ..derivation import DIGITS
from ..page.notation import FRACTION, Html
from ..passes import Passes

_SLOT = re.compile(r"\{\{([(=]?)(?:(\w+): )?([^{}\[\])]+)(?:\[([\d, ]+)\])?\)?\}\}")
_ELEMENT = r"\w+(?:\[[^\]]*\])?"


def typeset(
    text: str, traces: Mapping[str, Passes], facts: Mapping[str, object], html: Html
) -> str:
    def with_facts(match: re.Match[str]) -> str:
        return escape(str(facts[match[1]])) if match[1] in facts else match[0]

    def number(match: re.Match[str]) -> str:
        style, trace, name, index = match.groups()
        array = traces[trace or "main"].tape_with_updates.arrays[name]
        array = array[tuple(map(int, index.split(",")))] if index else array.squeeze()
        if style == "=":
            return repr(float(array))
        if array.ndim:
            rows = np.reshape(array, (len(array), -1))
            cells = ("".join(f"<td>{html.number(n, 3)}</td>" for n in row) for row in rows)
            return f'<table class="matrix">{"".join(f"<tr>{row}</tr>" for row in cells)}</table>'
        shown = html.number(float(array), DIGITS)
        return f"({shown})" if style == "(" and array < 0 else shown

    def mathematics(match: re.Match[str]) -> str:
        formula = re.sub(rf"(∂{_ELEMENT})/(∂{_ELEMENT})", FRACTION % (r"\1", r"\2"), match[1])
        formula = re.sub(r"«(.*?) / (.*?)»", FRACTION % (r"\1", r"\2"), formula)
        formula = re.sub(r"Σ\((.*?)\)", lambda m: html.big_operator("sum", _italic(m[1])), formula)
        formula = re.sub(r"(\w+)\[(.*?)\]", lambda m: html.name(m[1], _italic(m[2])), formula)
        kind = "math goes-on" if formula.startswith("=") else "math"
        return f'<span class="{kind}">{formula.replace("ᵀ", "<sup>T</sup>")}</span>'

    text = _SLOT.sub(number, re.sub(r"\{\{(\w+)\}\}", with_facts, text))
    return re.sub(r"\$(.*?)\$", mathematics, text, flags=re.DOTALL)


def _italic(indices: str) -> str:
    return re.sub("[a-z]", r"<i>\g<0></i>", indices)
