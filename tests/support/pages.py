"""Reading numbers off a page, as a person would."""

import pytest


def number(text):
    return float(text.replace("−", "-").replace("≈", ""))


def as_shown(value):
    """The page shows four figures."""
    return pytest.approx(value, rel=6e-4, abs=1e-12)


def chosen(root):
    """The name, index and value of the element that is worked out."""
    name, at, value = root.locator(".worked .element").evaluate(
        "e => [e.dataset.tensor, e.dataset.at, e.querySelector('.result').textContent]"
    )
    return name, tuple(int(n) for n in at.split(",") if n), number(value)


def click_cell(plane, row, column, rows, columns):
    box = plane.bounding_box()
    x, y = (column + 0.5) * box["width"] / columns, (row + 0.5) * box["height"] / rows
    plane.click(position={"x": x, "y": y})


def cells(plane):
    return [number(text) for text in plane.locator("text").all_text_contents()]
