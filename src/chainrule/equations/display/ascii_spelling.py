"""Mathematics in ASCII, for a stream that lacks its symbols, such as a pipe on Windows."""

from __future__ import annotations

import codecs
import io
from typing import cast

SPELLINGS = {
    "∂": "d",
    "Σ": "sum",
    "√": "sqrt",
    "∞": "inf",
    "½": "1/2",
    "‖": "||",
    "…": "...",
    "−": "-",
    "±": "+-",
    "·": "*",
    "×": "x",
    "⊙": ".*",
    "⋆": "(*)",
    "≥": ">=",
    "←": "<-",
    "→": "->",
    "′": "'",
    "²": "^2",
    "ᵀ": "^T",
    "₁": "1",
    "₂": "2",
    "ₜ": "_t",
    "α": "alpha",
    "β": "beta",
    "ε": "eps",
    "λ": "lambda",
    "μ": "mu",
    "ρ": "rho",
    "σ": "sigma",
    "Φ": "Phi",
    "ℓ": "l",
    "ŷ": "y_hat",
    "Ỹ": "Y~",
    "\N{MICRO SIGN}": "u",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat",
    "\N{COMBINING MACRON}": "_bar",
}


def spell_out_on(stream: object) -> None:
    """Have ``stream`` spell those symbols that it would refuse. All other text is as it was."""
    if not isinstance(stream, io.TextIOWrapper) or stream.closed:
        return
    if codecs.lookup(stream.encoding).name.startswith("utf"):
        return
    usual = codecs.lookup_error(stream.errors or "strict")

    def spell(error: UnicodeError) -> tuple[str | bytes, int]:
        if not isinstance(error, UnicodeEncodeError):  # a stream that is read as well
            return usual(cast(UnicodeDecodeError, error))
        if spelling := SPELLINGS.get(error.object[error.start]):
            return spelling, error.start + 1
        error.end = error.start + 1  # the next character may be one of ours
        return usual(error)

    name = f"chainrule-{stream.errors}"
    codecs.register_error(name, spell)
    stream.reconfigure(errors=name)
