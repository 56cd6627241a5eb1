"""A sum set out as on a blackboard, in plain text or LaTeX: symbols first, then numbers."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..equations.display.latex import LATEX


@dataclass
class WorkedSum:
    element: str
    value: str
    forms: list[str] = field(default_factory=list)  # each equal to the element
    rows: list[tuple[str, str, str]] = field(default_factory=list)  # symbols, numbers, product
    rest: tuple[str, str] | None = None  # how many terms are left out, and their total

    def text(self) -> str:
        if not self.forms:
            return f"{self.element} = {self.value}"
        lines = [self.element, *(f"  = {form}" for form in self.forms)]
        rows = [
            (symbols, "" if numbers == product else f"= {numbers}", product)
            for symbols, numbers, product in self.rows
        ]
        rows += [(self.rest[0], "", self.rest[1])] if self.rest else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for symbols, numbers, product in rows:
            left = symbols.ljust(widths[0]) + (f" {numbers:<{widths[1]}}" if widths[1] else "")
            lines.append(f"      {left} = {product if product[0] == '−' else ' ' + product}")
        return "\n".join([*lines, f"  = {self.value}"])

    def latex(self) -> str:
        rows = [f"&= {form}" for form in self.forms]
        for symbols, numbers, product in self.rows:
            rows.append(r"&\qquad " + " = ".join(dict.fromkeys([symbols, numbers, product])))
        if self.rest:
            rows.append(rf"&\qquad \text{{{self.rest[0]}}} = {self.rest[1]}")
        rows.append(f"&= {self.value}")
        return LATEX.aligned([f"{self.element} {rows[0]}", *rows[1:]])
