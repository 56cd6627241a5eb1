"""The pieces of notes and error messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from typing import TypeAlias

Say: TypeAlias = Callable[[str], None]  # shows a line to the user

IN_COMMAND = ContextVar("in_command", default=False)


def option(name: str, value: object = None) -> str:
    """As the user would type it: ``--header no`` to the command, and ``header='no'`` in Python."""
    if IN_COMMAND.get():
        return flag(name, value)
    return f"{name}=" if value is None else f"{name}={value!r}"


def flag(name: str, value: object = None) -> str:
    name = f"--{name.replace('_', '-')}"
    if value is None or value is True:
        return name
    if isinstance(value, str) and " " in value:
        return f'{name} "{value}"'
    return f"{name} {value}".removesuffix(".0")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(wanted: str, names: Iterable[str]) -> str:
    known = {name.casefold(): name for name in names}
    near = get_close_matches(wanted.casefold(), known, 1)
    return (
        f"did you mean {known[near[0]]!r}?" if near else f"there are {listed(known.values(), 12)}"
    )
