"""A layer of your own: only its forward equation is written, and the rest is derived."""

from dataclasses import dataclass

import numpy as np

import chainrule as cr


@dataclass(frozen=True)
class RadialBasis(cr.Layer):
    """Each unit answers most strongly to inputs near a centre, which it learns."""

    units: int

    def forward(self, x, scope):
        C = scope.parameter("C", (self.units, x.size), lambda rng, shape: rng.normal(size=shape))
        D = scope.define(
            "D", self.units, lambda o: cr.total(x.size, lambda i: (x[i] - C[o, i]) ** 2)
        )
        return scope.define("A", self.units, lambda o: cr.exp(-D[o]))


x = np.random.default_rng(0).normal(size=(2000, 2))
y = abs(np.hypot(*x.T) - 1.2) < 0.4  # a ring

net = cr.Network([RadialBasis(16), cr.Dense(1), cr.Sigmoid()], input_shape=2)
print(net.equations())
print(cr.check_gradients(net, x[:8], y[:8]))
net.fit(x[:1500], y[:1500], epochs=60, optimizer=cr.Adam(0.03))

net.save("ring.safetensors")  # the file holds the equations, and opens without this class
loaded = cr.load("ring.safetensors")
print(f"accuracy on new points: {loaded.evaluate(x[1500:], y[1500:])['accuracy']:.3f}")
