"""One network used from several threads."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

import chainrule as cr


def test_threads_that_fit_one_network_take_turns():
    x = np.random.default_rng(0).normal(size=(64, 3))
    together, in_turn = (cr.Network([cr.Dense(4), cr.Tanh(), cr.Dense(3)], 3) for _ in range(2))

    def fit(net):
        net.fit(x, x, epochs=3, callback=lambda *_: time.sleep(0.005))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fit, [together] * 3))
    for _ in range(3):
        fit(in_turn)
    assert together.steps_trained == 18
    assert_array_equal(together.parameters["W1"], in_turn.parameters["W1"])
