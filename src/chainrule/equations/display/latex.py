"""Equations as LaTeX, for slides and notebooks. It needs amsmath and nothing else."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import ClassVar

from .printing import ATOM, POWER, PRODUCT, SUM, Form, Notation

_WORDS = {"alpha": r"\alpha", "beta": r"\beta", "gamma": r"\gamma", "mu": r"\mu"}
_WORDS |= {"1/N": r"\frac{1}{N}", "ŷ": r"\hat{y}", "ℓ": r"\ell", "α": r"\alpha"}
_ESCAPES = {ord(sign): "\\" + sign for sign in "#$%&_{} "}
_ESCAPES |= {ord("\\"): r"\backslash ", ord("^"): r"\wedge ", ord("~"): r"\sim "}
_ESCAPES |= {ord("′"): r"\prime ", ord("<"): "< "}  # a notebook must not see a tag
_NUMBERED = re.compile(r"(.*?\D)(\d+)(?:_(\d+))?")  # A3_2 is the second A of layer 3


class Latex(Notation):
    forms: ClassVar[dict[str, Form]] = Notation.forms | {
        "subtract": ("%s - %s", SUM, (SUM, PRODUCT)),
        "negative": ("-%s", SUM, (PRODUCT,)),
        "multiply": (r"%s \cdot %s", PRODUCT, (PRODUCT, PRODUCT)),
        "divide": (r"\frac{%s}{%s}", POWER, (SUM, SUM)),
        "power": ("{%s}^{%s}", POWER, (ATOM, SUM)),
        "square": ("{%s}^{2}", POWER, (ATOM,)),
        "sqrt": (r"\sqrt{%s}", ATOM, (SUM,)),
        "at_least": (r"[%s \geq %s]", ATOM, (SUM, SUM)),
        "abs": (r"\left|%s\right|", ATOM, (SUM,)),
        "sigmoid": (r"\sigma\left(%s\right)", ATOM, (SUM,)),
        "relu": (r"\max\left(%s, 0\right)", ATOM, (SUM,)),
        "brackets": (r"\left(%s\right)", ATOM, (SUM,)),
        "fraction": (r"\frac{%s}{%s}", PRODUCT, (ATOM, ATOM)),
        "partial": (r"\frac{\partial %s}{\partial %s}", ATOM, (ATOM, ATOM)),
        "elementwise": (r"%s \odot %s", PRODUCT, (PRODUCT, PRODUCT)),
        "slide": (r"%s \star %s", PRODUCT, (POWER, POWER)),
        "transpose": (r"{%s}^{\top}", POWER, (ATOM,)),
    }
    minus = "-"

    def name(self, name: str, subscript: str = "") -> str:
        """``W2[o, i]`` has its layer above and its indices below."""
        numbered = _NUMBERED.fullmatch(name)
        stem, *numbers = numbered.groups() if numbered else (name,)
        above = f"^{{({'.'.join(filter(None, numbers))})}}" if numbers else ""
        return self.letter(stem) + above + (f"_{{{subscript}}}" if subscript else "")

    def letter(self, name: str) -> str:
        if len(name) == 1 and name.isascii() and name.isalpha():
            return name
        return _WORDS.get(name) or rf"\mathrm{{{name.translate(_ESCAPES)}}}"

    def function(self, name: str) -> str:
        return rf"\operatorname{{{name}}}"

    def number(self, value: float, digits: int = 6) -> str:
        mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")
        mantissa = mantissa.replace("inf", r"\infty")
        return rf"{mantissa}{{\times}}10^{{{int(exponent)}}}" if exponent else mantissa

    def big_operator(self, kind: str, over: str) -> str:
        sign = r"\operatorname*{argmax}" if kind == "argmax" else f"\\{kind}"
        return f"{sign}_{{{over}}}"

    def aligned(self, rows: Iterable[str]) -> str:
        # The braces keep a row that starts with [ from being read as a length.
        return "\\begin{aligned}\n" + " \\\\{}\n".join(rows) + "\n\\end{aligned}"


LATEX = Latex()
