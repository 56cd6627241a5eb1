"""HTML in which text is escaped unless it is already markup."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape


class Markup(str):
    pass


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """``class_="x"`` gives ``class="x"``, and ``aria_label`` gives ``aria-label``."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(_text(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name in ("img", "meta", "link"):
        return Markup(f"<{name}{written}>")
    inside = "".join(
        c if isinstance(c, Markup) else escape(str(c)) for c in children if c is not None
    )
    return Markup(f"<{name}{written}>{inside}</{name}>")


def _text(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Markup:
    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return scrolling(tag("table", tag("thead", head), tag("tbody", *body)))


def scrolling(wide: Markup) -> Markup:
    return tag("div", wide, class_="scroll", tabindex=0)


def section(title: str, lead: str, *content: object) -> Markup:
    return tag("section", tag("h2", title), tag("p", lead, class_="lead"), *content)


def figure(content: Markup, *caption: object) -> Markup:
    return tag("figure", content, tag("figcaption", *caption))
