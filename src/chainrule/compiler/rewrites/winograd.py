"""Sums over a 3×3 window with fewer multiplications (Winograd; Lavin and Gray, 2016).

Filtering is multiplying polynomials, and that is cheap between their values at a few points. So
evaluate each (m+2)×(m+2) patch and each filter there, multiply and sum over the channels, and
interpolate an m×m tile of output: 36 products in place of 144 for m = 4, 16 for 36 for m = 2.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ...equations import Equation, Index, Read, Sheet, Tensor, Term, is_plain, total
from ...equations.expressions import factors

# Small points, in pairs that share sums, keep rounding errors low. Infinity is the last point.
POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}
# The price of one transformed value, in multiply-adds: mostly that of moving it through memory.
DATA_TRANSFORM_COST = 14
FILTER_TRANSFORM_COST = 30


def use_winograd(equations: Sequence[Equation], batch: int, learning: bool) -> list[Equation]:
    sheet = Sheet()
    for equation in equations:
        terms = tuple(_cheaper(term, equation, sheet, batch, learning) for term in equation.terms)
        sheet.equations.append(replace(equation, terms=terms))
    return sheet.equations


def _cheaper(term: Term, equation: Equation, sheet: Sheet, batch: int, learning: bool) -> Term:
    """Match ``Z[i, j, f] = Σ(u, v, c) X[i + u + top, j + v + left, c] · K[f, u, v, c]``."""
    Z = equation.target
    if equation.kind != "sum" or not is_plain(term.at, Z.shape):
        return term
    match factors(term.body), term.at:
        case [Read(X, (row, column, channel)), Read(K, (f, u, v, c))], (i, j, output) if (
            X.batched
            and not K.batched
            and K.shape[1:] == (3, 3, X.shape[2])
            and is_plain((f, u, v, c), K.shape)
            and (f, c) == (output, channel)
            and {index.plain for index in (u, v, c)} == set(term.summed)
            and not (row - i - u).terms + (column - j - v).terms
        ):
            tile = _best_tile(Z, K, batch, learning)
            if tile:
                tiled = _transformed(sheet, Z, X, K, row - i - u, column - j - v, tile)
                return Term(term.at, Read(tiled, term.at), term.vars[:3])
    return term


def _best_tile(Z: Tensor, K: Tensor, batch: int, learning: bool) -> int | None:
    (height, width, filters), channels = Z.shape, K.shape[3]

    def cost(m: int) -> float:
        tiles = batch * -(-height // m) * -(-width // m)
        per_point = tiles * (channels * filters + DATA_TRANSFORM_COST * (channels + filters))
        # Even when they are ready, the larger filters must be read.
        per_point += channels * filters * FILTER_TRANSFORM_COST * (1 if learning else 0.2)
        return (m + 2) ** 2 * per_point

    best = min(POINTS, key=cost)
    return best if cost(best) < 0.85 * batch * height * width * K.size else None


def _transformed(
    sheet: Sheet, Z: Tensor, X: Tensor, K: Tensor, top: Index, left: Index, m: int
) -> Tensor:
    """Z in whole tiles, which may reach past its last row and column."""
    (height, width, filters), channels, n = Z.shape, K.shape[3], m + 2
    tiles = -(-height // m), -(-width // m)
    A, B, G = _matrices(m)
    of = f" for {Z.name}"

    filter_rows = sheet.define(
        "filter rows" + of,
        (n, 3, filters, channels),
        lambda a, v, f, c: total(3, lambda u: G[a, u] * K[f, u, v, c]),
    )
    U = sheet.define(
        "filter points" + of,
        (n, n, filters, channels),
        lambda a, b, f, c: total(3, lambda v: G[b, v] * filter_rows[a, v, f, c]),
    )
    patch_rows = sheet.define(
        "patch rows" + of,
        (n, n, *tiles, channels),
        lambda a, v, i, j, c: total(
            n, lambda u: B[a, u] * X.padded(m * i + u + top, m * j + v + left, c)
        ),
    )
    V = sheet.define(
        "patch points" + of,
        (n, n, *tiles, channels),
        lambda a, b, i, j, c: total(n, lambda v: B[b, v] * patch_rows[a, v, i, j, c]),
    )
    M = sheet.define(
        "products" + of,
        (n, n, *tiles, filters),
        lambda a, b, i, j, f: total(channels, lambda c: V[a, b, i, j, c] * U[a, b, f, c]),
    )
    tile_rows = sheet.define(
        "tile rows" + of,
        (m, n, *tiles, filters),
        lambda p, b, i, j, f: total(n, lambda a: A[p, a] * M[a, b, i, j, f]),
    )
    return sheet.scatter(
        "tiles" + of,
        (m * tiles[0], m * tiles[1], filters),
        (*tiles, m, m, filters),
        lambda i, j, p, q, f: (
            (m * i + p, m * j + q, f),
            total(n, lambda b: A[q, b] * tile_rows[p, b, i, j, f]),
        ),
    )


@cache
def _matrices(m: int) -> tuple[Tensor, Tensor, Tensor]:
    """Tables for the output, the input and the filter: ``y = A · ((G · k) ⊙ (B · x))``."""

    def values_at_points(coefficients: int) -> np.ndarray:
        powers = np.vander(np.array(POINTS[m], float), coefficients, increasing=True)
        return np.vstack([powers, np.eye(coefficients)[-1]])

    A, G = values_at_points(m).T, values_at_points(3)
    B = np.linalg.inv(values_at_points(m + 2)).T
    # Move the fractions into G, which is applied once for all patches.
    scale = np.array([[min(abs(row[abs(row) > 1e-9]))] for row in B])
    B, G = np.round(B / scale, 9), G * scale
    A_table, B_table, G_table = (
        Tensor(f"{name}({m})", matrix.shape, table=tuple(matrix.ravel().tolist()))
        for name, matrix in zip("ABG", (A, B, G), strict=True)
    )
    return A_table, B_table, G_table
