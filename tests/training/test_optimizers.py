"""Optimizers and schedules against the algorithms in PyTorch's documentation, in NumPy."""

from math import cos, pi

import numpy as np
import pytest
from support.small import linear, linear_data, linear_gradient, linear_weights

import chainrule as cr


def sgd(w, g, t, kept, lr, momentum=0, nesterov=False, weight_decay=0):
    g = g + weight_decay * w
    if momentum:
        kept["b"] = g if t == 1 else momentum * kept["b"] + g
        g = g + momentum * kept["b"] if nesterov else kept["b"]
    return w - lr * g


def adam(w, g, t, kept, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0):
    g = g + weight_decay * w
    m = kept["m"] = betas[0] * kept.get("m", 0) + (1 - betas[0]) * g
    v = kept["v"] = betas[1] * kept.get("v", 0) + (1 - betas[1]) * g**2
    return w - lr * m / (1 - betas[0] ** t) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)


def adamw(w, g, t, kept, lr=1e-3, weight_decay=1e-2, **others):
    return adam(w - lr * weight_decay * w, g, t, kept, lr, **others)


def rmsprop(w, g, t, kept, lr=1e-2, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0):
    g = g + weight_decay * w
    v = kept["v"] = alpha * kept.get("v", 0) + (1 - alpha) * g**2
    kept["b"] = momentum * kept.get("b", 0) + g / (np.sqrt(v) + eps)
    return w - lr * kept["b"]


def check_run(optimizer, step, clip_norm=None, epochs=10):
    """Batches of 8, 8 and 3, in order, with ``step(w, g, t)`` beside the compiled code."""
    net, (x, y) = linear(), linear_data(19)
    w = linear_weights(net)
    for t, start in enumerate([0, 8, 16] * epochs, 1):
        g = linear_gradient(w, x[start : start + 8], y[start : start + 8])
        w = step(w, g * min(1, clip_norm / (np.linalg.norm(g) + 1e-6)) if clip_norm else g, t)
    net.fit(
        x, y, epochs=epochs, batch_size=8, shuffle=False, optimizer=optimizer, clip_norm=clip_norm
    )
    np.testing.assert_allclose(linear_weights(net), w, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        (cr.SGD, sgd, {"lr": 0.1}),
        (cr.SGD, sgd, {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}),
        (cr.SGD, sgd, {"lr": 0.1, "momentum": 0.8, "nesterov": True}),
        (cr.Adam, adam, {}),
        (cr.Adam, adam, {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.1, "weight_decay": 0.2}),
        (cr.AdamW, adamw, {}),
        (cr.AdamW, adamw, {"lr": 0.1, "weight_decay": 0.3, "eps": 0.01}),
        (cr.RMSprop, rmsprop, {}),
        (cr.RMSprop, rmsprop, {"alpha": 0.8, "eps": 0.1, "weight_decay": 0.1, "momentum": 0.5}),
    ],
)
def test_thirty_steps_follow_the_formula(kind, formula, options):
    kept = {}
    check_run(kind(**options), lambda w, g, t: formula(w, g, t, kept, **options))


@pytest.mark.parametrize("limit", [0.05, 1.0, 1e6])
def test_the_whole_gradient_is_clipped_before_the_weight_decay_joins_it(limit):
    optimizer = cr.SGD(0.1, weight_decay=0.1)
    check_run(optimizer, lambda w, g, t: sgd(w, g, t, {}, 0.1, weight_decay=0.1), clip_norm=limit)


def one_cycle(step):
    """Up for 9 steps of 30. PyTorch's reaches the same peak and floor one step sooner."""
    start, end, done = (0.2 / 25, 0.2, step / 9) if step < 9 else (0.2, 0.2 / 25e4, (step - 9) / 21)
    return end + (start - end) / 2 * (cos(pi * done) + 1)


class Inverse(cr.Schedule):
    def rate(self, epoch, epochs):
        return 0.1 / (1 + epoch)


@pytest.mark.parametrize(
    ("schedule", "rate_at_step"),
    [
        (cr.Cosine(0.2, 0.01), lambda s: 0.01 + 0.19 * (1 + cos(pi * s / 30)) / 2),
        (cr.StepDecay(0.2, every=3, factor=0.5), lambda s: 0.2 * 0.5 ** (s // 9)),
        (cr.OneCycle(0.2), one_cycle),
        (cr.WarmUp(0.2, epochs=2), lambda s: 0.2 * min(1, s / 6)),
        (cr.WarmUp(cr.Cosine(0.2)), lambda s: min(1, s / 3) * 0.1 * (1 + cos(pi * s / 30))),
        (Inverse(), lambda s: 0.1 / (1 + s / 3)),
    ],
)
def test_a_schedule_sets_the_rate_of_every_step(schedule, rate_at_step):
    kept = {}
    check_run(cr.AdamW(schedule), lambda w, g, t: adamw(w, g, t, kept, rate_at_step(t - 1)))


def test_a_schedule_that_goes_below_zero_is_refused():
    class Line(cr.Schedule):
        def rate(self, epoch, epochs):
            return 0.1 - 0.1 * epoch

    with pytest.raises(ValueError, match=r"Line gave the learning rate -0\.1"):
        linear().fit(*linear_data(), epochs=3, optimizer=cr.SGD(Line()))


def test_a_loss_cannot_take_the_name_of_an_optimizers_setting():
    class Offset(cr.Loss):
        def forward(self, y, t, scope):
            mu = scope.batch_mean("μ", (), lambda: y[0])
            return scope.define("ℓ", (), lambda: (mu[()] - t[0]) ** 2)

    with pytest.raises(ValueError, match="the loss defines μ"):
        cr.Network([cr.Dense(2)], 3, Offset()).fit(*linear_data(), optimizer=cr.SGD(0.1, 0.9))
