"""A curved surface from noisy measurements, of which one in twenty is wildly wrong."""

import numpy as np

import chainrule as cr


def surface(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] ** 2 / 2


rng = np.random.default_rng(0)
x = rng.uniform(-2, 2, (2000, 2))
y = surface(x) + rng.normal(0, 0.1, 2000) + 10 * (rng.random(2000) < 0.05)

# Huber's loss grows only in a straight line for large errors, so the outliers pull little.
layers = [cr.Dense(32), cr.GELU(), cr.Dense(32), cr.GELU(), cr.Dense(1)]
net = cr.Network(layers, input_shape=2, loss=cr.Huber(0.2))
history = net.fit(x, y, epochs=500, optimizer=cr.Adam(3e-3), validation=0.2, early_stopping=20)
print(f"stopped after epoch {history.epochs}, and kept epoch {history.best_epoch}")

new = rng.uniform(-2, 2, (1000, 2))
error = np.mean((net.predict(new)[:, 0] - surface(new)) ** 2)
print(f"R² against the true surface: {1 - error / surface(new).var():.3f}")
