"""Equations that no layer would write, drawn at random: any affine index, sum, maximum or scatter.

The compiled values and gradients are held to the evaluator's, and those to finite differences.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.networks import pick
from support.programs import compiled_results

import chainrule as cr
from chainrule.compiler import apply_rewrites
from chainrule.equations import Index, Sheet, Tensor, backward, evaluate, gradient_of, needed_for
from chainrule.equations.batch import FRACTION

pytestmark = pytest.mark.sampled(every=3)

UNARY = [
    cr.tanh, cr.sin, cr.cos, cr.sigmoid, cr.softplus, cr.erf, cr.relu, abs,
    lambda a: -a, lambda a: a**2, lambda a: cr.exp(-(a**2)), lambda a: cr.log(1 + a**2),
    lambda a: cr.sqrt(1 + a**2), lambda a: (2 + a**2) ** -1.5,
]  # fmt: skip
BINARY = [
    lambda a, b: a * b, lambda a, b: a * b, lambda a, b: a + b, lambda a, b: a - 0.5 * b,
    lambda a, b: a / (1 + b**2), lambda a, b: cr.maximum(a, b - 0.123),
    lambda a, b: cr.minimum(a, b + 0.123), lambda a, b: cr.where(a > 0.123, b, a),
]  # fmt: skip


class Drawing:
    """Each tensor reads the one before it, and any others. Weights are used again and again."""

    def __init__(self, seed):
        self.rng, self.sheet = np.random.default_rng(seed), Sheet()
        self.x = Tensor("x", self.shape(1), batched=True)
        self.weights = [Tensor(f"w{n}", self.shape(0)) for n in range(2)]
        self.tensors = [*self.weights, self.x]
        for _ in range(self.rng.integers(1, 5)):
            self.tensors.append(pick(self.rng, [self.define] * 4 + [self.scatter, self.mean])())
        loss = sum(map(self.summary, self.tensors))
        each = self.sheet.define("each", (), lambda: loss)
        self.loss = self.sheet.define("L", (), lambda: FRACTION[()] * each[()], batched=False)

    def shape(self, least):
        axes = self.rng.integers(least, 4)
        return tuple(pick(self.rng, [1, 2, 3, 5, 8, 17][: 7 - axes]) for _ in range(axes))

    def summary(self, tensor):
        return cr.mean(tensor.shape, lambda *k: cr.sin(tensor[k] + cr.position(sum(k, Index()))))

    def index(self, variables):
        if variables and self.rng.random() < 0.6:
            return pick(self.rng, variables)
        chosen = (v * pick(self.rng, [0, 0, 1, 1, 2, -1]) for v in variables)
        return sum(chosen, Index.of(pick(self.rng, [0, 0, 1, -1, 2])))

    def read(self, tensor, variables):
        if tuple(v.plain.size for v in variables) == tensor.shape and self.rng.random() < 0.8:
            return tensor[variables]
        return tensor.padded(*(self.index(variables) for _ in tensor.shape))

    def formula(self, *variables):
        value = self.read(self.tensors[-1], variables)
        for _ in range(self.rng.integers(3)):
            if self.rng.random() < 0.4:
                value = pick(self.rng, UNARY)(value)
            else:
                other = self.read(pick(self.rng, self.tensors), variables)
                value = pick(self.rng, BINARY)(value, other)
        return value

    def term(self, *free):
        kind, last = self.rng.random(), self.tensors[-1]
        if kind < 0.4:
            return self.formula(*free)
        if kind < 0.55 and last.shape:
            scale, rest = self.read(pick(self.rng, self.tensors), free), (0,) * len(last.shape[2:])
            return cr.largest(last.shape[:2], lambda *u: last[*u, *rest]) * scale
        sizes = self.shape(1)[:2]
        return cr.mean(sizes, lambda *u: self.formula(*free, *u))

    def define(self):
        shape, terms = pick(self.rng, [self.tensors[-1].shape, self.shape(0)]), self.rng.integers(2)
        return self.sheet.define(
            "T", shape, lambda *at: sum(self.term(*at) for _ in range(1 + terms))
        )

    def scatter(self):
        (m, n), step = self.rng.integers(1, 7, 2).tolist(), pick(self.rng, [1, 2, 3])
        size = step * m + n
        return self.sheet.scatter(
            "S", size, (m, n), lambda i, j: ([step * i + j], self.formula(i, j))
        )

    def mean(self):
        """Over the samples, as in batch norm."""
        return self.sheet.define(
            "M", self.shape(0), lambda *at: FRACTION[()] * self.formula(*at), batched=False
        )


@pytest.mark.parametrize("seed", range(30))
def test_values_and_gradients(seed):
    drawn = Drawing(seed)
    rng, x, loss, forward = drawn.rng, drawn.x, drawn.loss, drawn.sheet.equations
    batch, by = pick(rng, [1, 3, 8, 19, 150]), [x, *drawn.weights]
    given = {t.name: rng.normal(size=(batch,) * t.batched + t.shape) for t in by}
    given[FRACTION.name] = np.full(batch, 1 / batch)
    true = evaluate([*forward, *backward(forward, loss, by)], given)

    for tensor in by:
        step = 1e-7 * rng.normal(size=given[tensor.name].shape)
        ahead, behind = (
            evaluate(forward, given | {tensor.name: given[tensor.name] + move})[loss.name]
            for move in (step, -step)
        )
        change = np.sum(true[gradient_of(tensor).name] * step)
        assert change == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-14)

    results = [loss, *map(gradient_of, by)]
    cheaper = apply_rewrites(forward, [loss], batch, learning=True)
    both = needed_for(results, [*cheaper, *backward(cheaper, loss, by)])
    weights = {tensor: given[tensor.name] for tensor in drawn.weights}
    found = compiled_results(both, results, x, given[x.name], "float64", weights, 1 + seed % 3)
    for tensor, values in zip(results, found, strict=True):
        assert_allclose(values, true[tensor.name], rtol=1e-9, atol=1e-12, err_msg=tensor.name)
