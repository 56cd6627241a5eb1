"""A network solves u″ + u′/2 + 4u = 0, a damped spring, from u(0) = 1 and u′(0) = 0.

It is given no solution to copy. Its loss is the equation itself, with the derivatives of its
output by its input.
"""

import numpy as np

import chainrule as cr


class Released(cr.Layer):
    """``u = 1 + t² · x`` starts at 1 and at rest, whatever ``x`` is."""

    def forward(self, x, scope):
        return scope.define("u", 1, lambda i: 1 + scope.input[0] ** 2 * x[i])


class Spring(cr.Loss):
    def forward(self, u, target, scope):
        speed = scope.derivative(u, scope.input)
        acceleration = scope.derivative(speed, scope.input)
        return scope.define("ℓ", (), lambda: (acceleration[0] + speed[0] / 2 + 4 * u[0]) ** 2)


layers = [cr.Rescale(1, -1), *[cr.Dense(16), cr.Tanh()] * 2, cr.Dense(1), Released()]
net = cr.Network(layers, input_shape=1, loss=Spring())
print(
    net.fit(np.linspace(0, 2, 64), epochs=4000, batch_size=64, optimizer=cr.Adam(cr.Cosine(1e-2)))
)

t, w = np.linspace(0, 2, 1000), np.sqrt(4 - 1 / 16)
exact = np.exp(-t / 4) * (np.cos(w * t) + np.sin(w * t) / (4 * w))
error = abs(net.predict(t)[:, 0] - exact)
print(f"largest error: {error.max():.1e}; share of times within 1e-3: {np.mean(error < 1e-3):.3f}")
