"""A training step with a user's own activation, over one with the built-in that it stands for.

The same formula compiles to the very same code, so all but the first are written another way.
"""

import argparse
from functools import partial

from harness.cases import STANDARD
from harness.timing import best_in_turn, print_table
from harness.with_chainrule import build, fit

import chainrule as cr

PAIRS = {
    "`z * sigmoid(z)` / SiLU": (cr.SiLU(), lambda z: z * cr.sigmoid(z)),
    "`maximum(z, 0)` / ReLU": (cr.ReLU(), lambda z: cr.maximum(z, 0)),
    "`where(z > 0, z, 0)` / ReLU": (cr.ReLU(), lambda z: cr.where(z > 0, z, 0)),
    "`maximum(z, 0.01 * z)` / LeakyReLU": (cr.LeakyReLU(), lambda z: cr.maximum(z, 0.01 * z)),
    "`z / (1 + exp(-z))` / SiLU": (cr.SiLU(), lambda z: z / (1 + cr.exp(-z))),
    "`2 * sigmoid(2 * z) - 1` / Tanh": (cr.Tanh(), lambda z: 2 * cr.sigmoid(2 * z) - 1),
    "the tanh approximation / GELU": (
        cr.GELU(),
        lambda z: 0.5 * z * (1 + cr.tanh(0.7978845608 * (z + 0.044715 * z**3))),
    ),
}
STEPS = {"tabular": 1500, "mlp": 30, "lenet": 20, "convnet": 4}


class Own(cr.Activation):
    def __init__(self, formula):
        self.formula = formula

    def function(self, z):
        return self.formula(z)


def ratio(name, built_in, formula, seconds):
    case = STANDARD[name]
    data, fits = case.data(STEPS[name] * case.batch), []
    for activation in (Own(formula), built_in):
        layers = [activation if layer == cr.ReLU() else layer for layer in build(case).layers]
        fits.append(partial(fit, cr.Network(layers, case.shape), case, *data))
    ours, theirs = best_in_turn(fits, seconds)
    return f"{ours / theirs:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.8, help="for each figure")
    seconds = parser.parse_args().seconds
    rows = ([pair, *(ratio(name, *PAIRS[pair], seconds) for name in STEPS)] for pair in PAIRS)
    print_table(["Own / built in", *STEPS], rows)
