"""JAX at its best: a jitted step, and a whole epoch under ``lax.scan``."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .timing import best_seconds, steps_for

_PLAIN = {
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "silu": jax.nn.silu,
    "sigmoid": jax.nn.sigmoid,
    "flatten": lambda x: x.reshape(len(x), -1),
    "globalpool": lambda x: x.mean(tuple(range(1, x.ndim - 1))),
}


def _forward(specs, x, weights, key):
    """``weights(shape)`` hands out the parameters in order. Running statistics are not kept."""
    for kind, *arguments in specs:
        axes, channels = x.ndim - 2, x.shape[-1]
        if kind == "dense":
            x = x @ weights((channels, *arguments)) + weights(tuple(arguments))
        elif kind == "conv":
            filters, size, stride, padding, groups = arguments
            kernel = weights((*[size] * axes, channels // groups, filters))
            order = ("NHWC", "HWIO", "NHWC") if axes == 2 else ("NWC", "WIO", "NWC")
            x = lax.conv_general_dilated(
                x, kernel, [stride] * axes, [(padding, padding)] * axes, None, None, order, groups
            ) + weights((filters,))
        elif kind in ("maxpool", "avgpool"):  # by reshaping: far quicker than reduce_window
            halves = [n // 2 for n in x.shape[1:-1]]
            x = x[:, *(slice(2 * n) for n in halves)]
            x = x.reshape(len(x), *(size for n in halves for size in (n, 2)), channels)
            x = (x.max if kind == "maxpool" else x.mean)(tuple(range(2, 2 * axes + 1, 2)))
        elif kind == "batchnorm":
            over = tuple(range(x.ndim - 1))
            x = (x - x.mean(over)) * lax.rsqrt(x.var(over) + 1e-5)
            x = x * (1 + weights((channels,))) + weights((channels,))
        elif kind == "dropout":
            key, own = jax.random.split(key)
            x = x * jax.random.bernoulli(own, 1 - arguments[0], x.shape) / (1 - arguments[0])
        elif kind == "residual":
            x = x + _forward(arguments[0], x, weights, key)
        else:
            x = _PLAIN[kind](x)
    return x


def _step_and_state(case):
    rng, parameters = np.random.default_rng(0), []

    def draw(shape):
        values = rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1])) * (len(shape) > 1)
        parameters.append(values.astype(case.dtype))
        return parameters[-1]

    key = jax.random.key(0)
    jax.eval_shape(lambda x: _forward(case.layers, x, draw, key), case.data(1)[0])

    def loss(parameters, x, y, t):
        remaining = iter(parameters)
        z = _forward(case.layers, x, lambda _: next(remaining), jax.random.fold_in(key, t))
        if case.loss == "cross_entropy":
            return -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], 1).mean()
        return ((z - y) ** 2 if case.loss == "mse" else jax.nn.softplus(z) - y * z).mean()

    def step(state, batch):
        w, m, v, t = state
        g, t = jax.grad(loss)(w, *batch, t), t + 1
        if case.optimizer == "sgd":
            return (jax.tree.map(lambda w, g: w - 1e-3 * g, w, g), m, v, t), None
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate = (1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)).astype(case.dtype)
        w = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), w, m, v)
        return (w, m, v, t), None

    def zeros():
        return [jnp.zeros_like(p) for p in parameters] if case.optimizer == "adam" else []

    return step, (list(map(jnp.asarray, parameters)), zeros(), zeros(), jnp.array(0))


def train(case, seconds):
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    step, state = _step_and_state(case)
    one = jax.jit(lambda state, batch: step(state, batch)[0], donate_argnums=0)
    scan = jax.jit(lambda state, batches: lax.scan(step, state, batches)[0], donate_argnums=0)

    def timed(function, feeds, seconds):
        def run():
            nonlocal state
            for feed in feeds:
                state = function(state, feed)
            jax.block_until_ready(state)

        return best_seconds(run, seconds, least=2 if seconds else 1)

    batch = tuple(map(jnp.asarray, case.data(case.batch)))
    rough = timed(one, [batch], 0)
    steps = min(500, steps_for(rough, case))
    times = {"JAX": timed(one, [batch] * steps, seconds) / steps}
    if len(case.shape) == 1:  # under scan, convolutions are many times slower
        steps = steps_for(times["JAX"] / (1 if rough > 1e-3 else 4), case)
        parts = case.data(steps * case.batch)
        batches = tuple(jnp.asarray(a.reshape(steps, case.batch, *a.shape[1:])) for a in parts)
        times["JAX, scan"] = timed(scan, [batches], seconds) / steps
    return times
