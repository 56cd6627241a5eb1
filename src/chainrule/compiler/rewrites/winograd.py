"""Sums over a sliding window with fewer multiplications (Winograd; Lavin and Gray, 2016).

Filtering is multiplying polynomials, and that is cheap between their values at a few points. So
evaluate each patch and each filter there, multiply and sum over the channels, and interpolate a
tile of output. Along one axis, 4 outputs of a 3-tap filter then take 6 products in place of 12;
along two, 36 in place of 144. The transforms cost something too, so narrow layers use one axis.

The price is that each output takes a rounding error from every input of its tile, even from those
outside its window. So it is used only where that is harmless: see ``safe_convolutions``.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod

import numpy as np

from ...equations import Equation, Expr, Index, Read, Shape, Sheet, Tensor, Term, is_plain, total
from ...equations.expressions import Apply, factors

# Small points keep rounding errors low. Infinity is always the last.
POINTS = (0, 1, -1, 2, -2, 0.5, -0.5, 4)
MOST_POINTS = {1: 9, 2: 7}  # on each axis, by the number of axes: the errors multiply

# Prices in multiply-adds, for one transformed value.
TRANSFORM_COST = {1: 6, 2: 9}
BEYOND_CACHE_COST, CACHED_VALUES = 6, 12_000  # for one sample, of the several that go together
FILTER_COST = 30
WORTH_IT = 0.85


@dataclass(frozen=True)
class _Convolution:
    """``Z[i, j, f] = Σ(u, v, c) X[i + u + top, j + v + left, c] · K[f, u, v, c]``, or in 1D."""

    Z: Tensor
    X: Tensor
    K: Tensor
    corner: Shape

    @property
    def is_one_sided(self) -> bool:
        """Whether the padding of some axis is on one side only, or lets no output look ahead."""
        axes = zip(self.corner, self.Z.shape, self.K.shape[1:], self.X.shape, strict=False)
        return any(
            (start < 0) != (start + outputs + taps - 1 > inputs) or 0 < taps - 1 <= -start
            for start, outputs, taps, inputs in axes
        )

    def tiles(self, tile: Shape) -> Shape:
        """``tile`` has the outputs in a tile for each of the first axes; any other stays direct."""
        return tuple(-(-size // m) for size, m in zip(self.Z.shape, tile, strict=False))

    def points(self, tile: Shape) -> Shape:
        return tuple(m + taps - 1 for m, taps in zip(tile, self.K.shape[1:], strict=False))

    def options(self) -> Iterator[Shape]:
        for axes in range(1, min(2, len(self.corner)) + 1):
            taps = self.K.shape[1 : 1 + axes]
            if min(taps) > 1:
                yield from product(*(range(2, MOST_POINTS[axes] + 2 - k) for k in taps))

    def cost(self, tile: Shape, batch: int, learning: bool) -> float:
        axes, points = len(tile), prod(self.points(tile))
        places = points * prod(self.tiles(tile))
        inputs, outputs = (places * prod(t.shape[axes:]) for t in (self.X, self.Z))
        terms = prod(self.K.shape[1 + axes :])
        price = TRANSFORM_COST[axes] + BEYOND_CACHE_COST * (inputs + outputs > CACHED_VALUES)
        # In prediction the filters are transformed only once, but each step still reads them.
        filters = points * terms * self.K.shape[0] * FILTER_COST * (1 if learning else 0.2)
        return batch * (outputs * (terms + 2) + price * (inputs + outputs)) + filters


def safe_convolutions(equations: Sequence[Equation]) -> set[str]:
    """The names of the convolutions in which neighbouring outputs may share rounding errors.

    One-sided padding promises that an output owes nothing to what comes later. And data that no
    weight has scaled may hold a value so large that its rounding error swamps the others.
    """
    names = set()
    unscaled = {tensor for e in equations for tensor in e.inputs if tensor.batched and tensor.shape}
    unscaled -= {equation.target for equation in equations}
    for equation in equations:
        found = [match for term in equation.terms if (match := _match(equation, term))]
        if found and not any(match.is_one_sided or match.X in unscaled for match in found):
            names.add(equation.target.name)
        if equation.target.batched and any(_passes_on(t.body, unscaled) for t in equation.terms):
            unscaled.add(equation.target)
    return names


def _passes_on(expr: Expr, unscaled: Collection[Tensor]) -> bool:
    """Whether one of these tensors reaches the result without being multiplied by a weight."""
    if not isinstance(expr, Apply):
        return isinstance(expr, Read) and expr.tensor in unscaled
    tensors = (factor.tensor for factor in factors(expr) if isinstance(factor, Read))
    weighted = any(not tensor.batched and tensor.table is None for tensor in tensors)
    return not weighted and any(_passes_on(arg, unscaled) for arg in expr.args)


def use_winograd(
    equations: Sequence[Equation], allowed: Collection[str], batch: int, learning: bool
) -> list[Equation]:
    sheet = Sheet()
    for equation in equations:
        terms = []
        for term in equation.terms:
            found = _match(equation, term) if equation.target.name in allowed else None
            costs = {t: found.cost(t, batch, learning) for t in found.options()} if found else {}
            if found and costs and min(costs.values()) < WORTH_IT * batch * term.multiply_adds:
                tiled = _transformed(sheet, found, min(costs, key=costs.__getitem__))
                term = Term(term.at, Read(tiled, term.at), term.vars[: len(term.at)])
            terms.append(term)
        sheet.equations.append(replace(equation, terms=tuple(terms)))
    return sheet.equations


def _match(equation: Equation, term: Term) -> _Convolution | None:
    Z = equation.target
    match factors(term.body), term.at:
        case [Read(X, (*cell, channel)), Read(K, (f, *taps, c))], (*position, output) if (
            equation.kind == "sum"
            and Z.batched
            and X.batched
            and not K.batched
            and 1 <= len(cell) == len(taps) == len(position) <= 2
            and is_plain(term.at, Z.shape)
            and is_plain((f, *taps, c), K.shape)
            and (f, c, K.shape[-1]) == (output, channel, X.shape[-1])
            and {index.plain for index in (*taps, c)} == set(term.summed)
        ):
            corner = [x - i - u for x, i, u in zip(cell, position, taps, strict=True)]
            if not any(index.terms for index in corner):
                return _Convolution(Z, X, K, tuple(index.offset for index in corner))
    return None


def _transformed(sheet: Sheet, found: _Convolution, tile: Shape) -> Tensor:
    """Z in whole tiles, which may reach past its last row and column."""
    Z, X, K, axes, tiles = found.Z, found.X, found.K, len(tile), found.tiles(tile)
    A, B, G = zip(*map(_tables, tile, K.shape[1:]), strict=True)

    def transform(
        name: str, tables: Sequence[Tensor], rest: Shape, value: Callable[..., Expr]
    ) -> Tensor:
        """Multiply each of the first axes of ``value`` by its table, one after the other."""
        shape = [table.shape[1] for table in tables]
        for axis, table in enumerate(tables):

            def formula(*at: Index, k: int = axis, source: Callable[..., Expr] = value) -> Expr:
                return total(
                    tables[k].shape[1],
                    lambda u: tables[k][at[k], u] * source(*at[:k], u, *at[k + 1 :]),
                )

            shape[axis] = table.shape[0]
            result = sheet.define(f"{name} for {Z.name}", (*shape, *rest), formula)
            value = result.padded
        return result

    def in_image(at: Sequence[Index]) -> list[Index]:
        """From (place in a tile, tile, the rest) to a place in the image."""
        tiled = zip(tile, at[axes:], at[:axes], strict=False)
        return [*(m * i + p for m, i, p in tiled), *at[2 * axes :]]

    def patch(*at: Index) -> Expr:
        cell = in_image(at)
        return X.padded(*map(Index.__add__, cell[:axes], found.corner), *cell[axes:])

    U = transform(
        "filter points",
        G,
        (K.shape[0], *K.shape[1 + axes :]),
        lambda *at: K[at[axes], *at[:axes], *at[axes + 1 :]],
    )
    V = transform("patch points", B, (*tiles, *X.shape[axes:]), patch)

    def summed(*at: Index) -> Expr:
        *direct, f = at[2 * axes :]

        def term(*taps: Index) -> Expr:
            cell = (i + u + o for i, u, o in zip(direct, taps, found.corner[axes:], strict=False))
            return V.padded(*at[: 2 * axes], *cell, taps[-1]) * U[*at[:axes], f, *taps]

        return total(K.shape[1 + axes :], term)

    rest = (*tiles, *Z.shape[axes:])
    M = sheet.define(f"products for {Z.name}", (*found.points(tile), *rest), summed)
    Y = transform("tiles", A, rest, M.padded)
    shape = (*(m * count for m, count in zip(tile, tiles, strict=True)), *Z.shape[axes:])
    return sheet.scatter(f"tiled {Z.name}", shape, Y.shape, lambda *at: (in_image(at), Y[at]))


@cache
def _tables(m: int, taps: int) -> tuple[Tensor, ...]:
    """For the output, the input and the filter: ``y = A · ((G · k) ⊙ (B · x))``."""
    n = m + taps - 1

    def values_at_points(coefficients: int) -> np.ndarray:
        powers = np.vander(np.array(POINTS[: n - 1], float), coefficients, increasing=True)
        return np.vstack([powers, np.eye(coefficients)[-1]])

    A, G, B = values_at_points(m).T, values_at_points(taps), np.linalg.inv(values_at_points(n)).T
    # Scale each row of B to end in 1. Its entries are then exact, and G takes the odd fractions.
    scale = np.array([row[abs(row) > 1e-9][-1:] for row in B])
    B, G = np.round(B / scale, 9), G * scale
    return tuple(
        Tensor(f"{name}({m}, {taps})", matrix.shape, table=tuple(matrix.ravel().tolist()))
        for name, matrix in zip("ABG", (A, B, G), strict=True)
    )
