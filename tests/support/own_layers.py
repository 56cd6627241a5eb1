"""Layers and losses as users write them, between them using all that a scope offers."""

import math
from dataclasses import dataclass

import chainrule as cr
from chainrule.nn.losses import CrossEntropy


class Mish(cr.Activation):
    def function(self, z):
        return z * cr.tanh(cr.softplus(z))


class PReLU(cr.Layer):
    def forward(self, x, scope):
        slope = scope.parameter("slope", x.shape[-1], 0.25)
        return scope.define("A", x.shape, lambda *k: cr.where(x[k] > 0, x[k], slope[k[-1]] * x[k]))


@dataclass(frozen=True)
class Maxout(cr.Layer):
    units: int
    pieces: int = 2

    def forward(self, x, scope):
        z = scope.apply([cr.Dense(self.units * self.pieces)], x)
        return scope.define(
            "M", self.units, lambda o: cr.largest(self.pieces, lambda p: z[self.pieces * o + p])
        )


class CausalMean(cr.Layer):
    """Padded reads, an index as a number, and an infinite constant."""

    def forward(self, x, scope):
        def mean(t, c):
            value = cr.total(3, lambda u: x.padded(t - u, c)) / cr.minimum(t + 1, 3)
            return cr.maximum(value, -math.inf)

        return scope.define("C", x.shape, mean)


class Cube(cr.Layer):
    """States its own backward."""

    def forward(self, x, scope):
        a = scope.parameter("a", x.shape, lambda rng, shape: rng.uniform(0.5, 1, shape))
        y = scope.define("Y", x.shape, lambda *k: a[k] * x[k] ** 3)
        with scope.backward(y) as dy:
            common = scope.define("G", x.shape, lambda *k: dy[k] * x[k] ** 2)
            scope.gradient(x, lambda *k: 3 * a[k] * common[k])
            scope.gradient(a, lambda *k: x[k] * common[k])
        return y


@dataclass(frozen=True)
class Jitter(cr.Layer):
    size: float = 0.5

    def forward(self, x, scope):
        if not scope.training:
            return x
        random = scope.random(x.shape)
        return scope.define("J", x.shape, lambda *k: x[k] + self.size * (random(*k) - 0.5))


class Centre(cr.Layer):
    """Keeps a statistic."""

    def forward(self, x, scope):
        centre = running = scope.statistic("centre", x.shape)
        if scope.training:
            centre = scope.batch_mean("mu", x.shape, lambda *k: x[k])
            new = scope.define("next", x.shape, lambda *k: 0.9 * running[k] + 0.1 * centre[k])
            scope.update(running, new)
        return scope.define("C", x.shape, lambda *k: x[k] - centre[k])


class Gated(cr.Layer):
    """Holds built-in layers and others of its kind, and not the same ones in both modes."""

    def forward(self, x, scope):
        gate = scope.apply([cr.Dense(x.size), cr.BatchNorm(), cr.Sigmoid()], x)
        noise = [cr.Dropout(0.2), Jitter()] if scope.training else []
        value = scope.apply([cr.Residual([cr.Dense(x.size), PReLU()]), *noise], x)
        return scope.define("G", x.shape, lambda i: gate[i] * value[i])


class Attention(cr.Layer):
    """Sums of products in which both factors depend on the sample."""

    def forward(self, x, scope):
        n, d = x.shape
        S = scope.define("S", (n, n), lambda t, u: cr.total(d, lambda i: x[t, i] * x[u, i]))
        A = scope.apply([cr.Softmax()], S)
        return scope.define("O", (n, d), lambda t, i: cr.total(n, lambda u: A[t, u] * x[u, i]))


class TiedDecoder(cr.Layer):
    """Uses the weights of the network's first layer, turned round."""

    def forward(self, x, scope):
        W = scope.placed[0].parameters[0]
        return scope.define("Z", W.shape[1], lambda i: cr.total(x.size, lambda o: W[o, i] * x[o]))


class LogCosh(cr.PointwiseLoss):
    def error(self, y, t):
        return y - t + cr.softplus(2 * (t - y)) - math.log(2)


class CosineDistance(cr.Loss):
    def forward(self, y, t, scope):
        def dot(a, b):
            return cr.total(y.size, lambda k: a[k] * b[k])

        return scope.define("ℓ", (), lambda: 1 - dot(y, t) / cr.sqrt(dot(y, y) * dot(t, t)))


class Focal(CrossEntropy):
    def forward(self, y, t, scope):
        return scope.define(
            "ℓ", (), lambda: -cr.total(y.size, lambda k: t[k] * (1 - y[k]) ** 2 * cr.log(y[k]))
        )


class FadingMemory(cr.Layer):
    """A recurrence from the last step to the first, with a learned start and a layer inside."""

    def forward(self, x, scope):
        steps, width = x.shape
        rate, start = scope.parameter("rate", width, 0.5), scope.parameter("start", width, 0.3)
        with scope.recurrence(steps, reverse=True):
            H = scope.state("H", x.shape)
            before = scope.define(
                "B",
                x.shape,
                lambda t, j: cr.where(cr.position(t + 1) < steps, H.padded(t + 1, j), start[j]),
            )
            squashed = scope.apply([cr.Tanh()], before)
            scope.define_state(H, lambda t, j: rate[j] * squashed[t, j] + x[t, j])
        return H


class Codebook(cr.Layer):
    """An index that the network finds for itself."""

    def forward(self, x, scope):
        E = scope.weights("E", (x.size, 3))
        best = scope.define("best", (), lambda: cr.position_of_largest(x.size, lambda k: x[k]))
        return scope.define("A", 3, lambda j: E[best[()], j] * x[best[()]])
