"""Equations as text: ``Z1[o] = Σ(i) W1[o, i] · X[i] + b1[o]``."""

from __future__ import annotations

from .equation import Equation, Term, is_plain
from .expressions import Apply, Const, Expr, Position, Read
from .indices import Index

SAMPLE = "n"

# How tightly each form binds; a part that binds less tightly than its place needs brackets.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_FORMS: dict[str, tuple[str, int, tuple[int, ...]]] = {
    "add": ("{} + {}", _SUM, (_SUM, _SUM)),
    "subtract": ("{} − {}", _SUM, (_SUM, _PRODUCT)),
    "negative": ("−{}", _SUM, (_PRODUCT,)),
    "multiply": ("{} · {}", _PRODUCT, (_PRODUCT, _PRODUCT)),
    "divide": ("{} / {}", _PRODUCT, (_PRODUCT, _POWER)),
    "power": ("{}^{}", _POWER, (_ATOM, _ATOM)),
    "greater": ("[{} > {}]", _ATOM, (_SUM, _SUM)),
    "at_least": ("[{} ≥ {}]", _ATOM, (_SUM, _SUM)),
    "equal": ("[{} = {}]", _ATOM, (_SUM, _SUM)),
    "abs": ("|{}|", _ATOM, (_SUM,)),
    "sigmoid": ("σ({})", _ATOM, (_SUM,)),
    "relu": ("max({}, 0)", _ATOM, (_SUM,)),
}


def index_text(index: Index) -> str:
    parts = [
        (step, f"{abs(step) if abs(step) != 1 else ''}{var.name}") for var, step in index.terms
    ]
    if index.offset or not parts:
        parts.append((index.offset, str(abs(index.offset))))
    text = " ".join(f"{'−' if sign < 0 else '+'} {part}" for sign, part in parts)
    return text[2:] if text[0] == "+" else "−" + text[2:]


def expression_text(expr: Expr, place: int = _SUM) -> str:
    match expr:
        case Const(value):
            text, binding = f"{value:.6g}".replace("-", "−"), _SUM if value < 0 else _ATOM
        case Position(index):
            text, binding = index_text(index), _ATOM if index.plain else _SUM
        case Read(tensor, at):
            subscript = ", ".join(map(index_text, at))
            text, binding = tensor.name + (f"[{subscript}]" if at else ""), _ATOM
        case Apply("power", (base, Const(2.0))):
            text, binding = expression_text(base, _ATOM) + "²", _POWER
        case Apply(function, args):
            call = f"{function}({', '.join('{}' for _ in args)})", _ATOM, (_SUM,) * len(args)
            form, binding, places = _FORMS.get(function, call)
            text = form.format(*map(expression_text, args, places))
        case _:
            raise TypeError(f"{expr} is not part of an equation")
    return f"({text})" if binding < place else text


def equation_text(equation: Equation) -> str:
    """One line; or, if the terms land in different places, a ``+=`` line for each."""
    target = equation.target
    if not equation.terms:
        return f"{target.name} = 0"
    left = [expression_text(Read(target, term.at)) for term in equation.terms]
    right = [_term_text(equation, term) for term in equation.terms]
    if len(set(left)) == 1 and is_plain(equation.terms[0].at, target.shape):
        return f"{left[0]} = {' + '.join(right)}".replace("+ −", "− ")
    return "\n".join(f"{place} += {value}" for place, value in zip(left, right, strict=True))


def _term_text(equation: Equation, term: Term) -> str:
    over = [var.name for var in term.summed if var.size > 1 or equation.kind != "sum"]
    if term.batched and not equation.target.batched:
        over.insert(0, SAMPLE)
    if not over:
        return expression_text(term.body)
    symbol = "Σ" if equation.kind == "sum" else equation.kind
    return f"{symbol}({', '.join(over)}) {expression_text(term.body, _PRODUCT)}"
