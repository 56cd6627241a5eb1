"""A variational autoencoder, whose decoder then draws new clothes from random codes.

It has two outputs, each with its loss: the image drawn again, and the distribution of its code.
"""

import math

import numpy as np

import chainrule as cr
from chainrule.data import fashion_sample

CODE = 8
images, _, test_images, _ = fashion_sample()
x, x_test = images.reshape(-1, 784) / 255, test_images.reshape(-1, 784) / 255


class Draw(cr.Layer):
    """A code from the normal distribution with means ``x[0]`` and log variances ``x[1]``."""

    def forward(self, x, scope):
        if not scope.training:
            return scope.define("code", CODE, lambda k: x[0, k])
        u, v = scope.random(CODE), scope.random(CODE)
        normal = scope.define(  # Box and Muller's formula
            "ε", CODE, lambda k: cr.sqrt(-2 * cr.log(1 - u(k))) * cr.cos(2 * math.pi * v(k))
        )
        return scope.define("code", CODE, lambda k: x[0, k] + cr.exp(x[1, k] / 2) * normal[k])


class Divergence(cr.Loss):
    """Kullback and Leibler's, from the standard normal distribution. It needs no target."""

    def forward(self, y, t, scope):
        def term(k):
            return (y[0, k] ** 2 + cr.exp(y[1, k]) - y[1, k] - 1) / 2

        return scope.define("ℓ", (), lambda: cr.total(CODE, term))


image = cr.Input(784)
distribution = cr.Reshape((2, CODE))(cr.Dense(2 * CODE)(cr.ReLU()(cr.Dense(64)(image))))
code = Draw()(distribution)
drawn = cr.Sigmoid()(cr.Dense(784)(cr.ReLU()(cr.Dense(64)(code))))
net = cr.Network.from_graph(
    image, [drawn, distribution], ["binary_cross_entropy", Divergence()], loss_weights=[784, 1]
)
print(net.fit(x, [x, None], epochs=4, optimizer=cr.Adam(cr.OneCycle(5e-3))))

decoder = net.part(code, drawn)
new = decoder.predict(np.random.default_rng(0).normal(size=(100, CODE)))
print(f"mean brightness of new images: {new.mean():.2f}, and of real ones: {x.mean():.2f}")

unexplained = np.mean((net.predict(x_test)[0] - x_test) ** 2) / x_test.var(axis=0).mean()
print(f"share of the variance that is kept: {1 - unexplained:.3f}")
