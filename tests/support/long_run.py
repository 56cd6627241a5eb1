"""A run with every kind of state in it. ``python -m support.long_run FILE EPOCHS`` does it too."""

import sys

import numpy as np

import chainrule as cr

X = np.random.default_rng(0).integers(0, 256, (300, 8, 8), np.uint8)
Y = X[:, :4].mean((1, 2)) > X[:, 4:].mean((1, 2))


def network(seed=0):
    block = [cr.Conv2D(4, 3), cr.BatchNorm(), cr.ReLU(), cr.Flatten(), cr.Dropout(0.2)]
    return cr.Network([*block, cr.Dense(2), cr.Softmax()], (8, 8, 1), seed=seed)


def train(net, epochs=6, **changes):
    options = {
        "optimizer": cr.AdamW(cr.OneCycle(0.01)),
        "augment": cr.Augment(flip=True, shift=1),
        "validation": 0.2,
        "early_stopping": 10**6,
        "clip_norm": 1.0,
        "threads": 2,
    }
    return net.fit(**{"x": X, "y": Y, "epochs": epochs} | options | changes)


if __name__ == "__main__":

    def announce(epoch, metrics):
        if epoch == 1:
            print("training", flush=True)

    # Saving at every chance makes a kill in the middle of a save likely.
    checkpoint = cr.Checkpoint(sys.argv[1], every=0)
    train(network(), int(sys.argv[2]), checkpoint=checkpoint, callback=announce)
    sys.stdin.read()  # so that a signal that comes late still finds the process
