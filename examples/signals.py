"""Telling sine, square and sawtooth waves apart, at any pitch and phase, through noise."""

import numpy as np

import chainrule as cr

rng = np.random.default_rng(0)


def waves(count, length=128):
    kind = rng.integers(3, size=count)
    cycles = rng.uniform(3, 8, (count, 1)) * np.arange(length) / length + rng.random((count, 1))
    sine = np.sin(2 * np.pi * cycles)
    shapes = np.stack([sine, np.sign(sine), 2 * (cycles % 1) - 1])
    signal = rng.uniform(0.5, 1.5, (count, 1)) * shapes[kind, np.arange(count)]
    return signal + rng.normal(0, 0.2, signal.shape), kind


net = cr.Network(
    [
        cr.Conv1D(8, 7),
        cr.BatchNorm(),
        cr.ReLU(),
        cr.MaxPool1D(2),
        cr.Conv1D(16, 5, dilation=2),
        cr.ReLU(),
        cr.GlobalAvgPool(),  # where in the signal a feature lies does not matter
        cr.Dense(3),
        cr.Softmax(),
    ],
    input_shape=(128, 1),
)
net.fit(*waves(2000), epochs=10, optimizer=cr.Adam(cr.Cosine(1e-2)))
print(f"accuracy on new signals: {net.evaluate(*waves(1000))['accuracy']:.3f}")
