"""Training that tests run under ``mpiexec``, and again alone to compare.

``python -m support.on_ranks FOLDER NAME...`` leaves each rank's outcomes in ``FOLDER/RANK.pickle``.
"""

import os
import pickle
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

import chainrule as cr
from chainrule.runtime.resources import allowed_cores
from chainrule.training.distributed import world

from .networks import random_case

# 37 samples in batches of 12 leave a last batch of one, so some ranks have none of it.
_rng = np.random.default_rng(0)
X, IMAGES, Y = _rng.normal(size=(37, 5)), _rng.normal(size=(37, 6, 6, 2)), _rng.integers(3, size=37)


def launch(ranks, *arguments, **options):
    mpiexec = Path(sysconfig.get_path("scripts")) / "mpiexec"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    environment.pop("OMP_NUM_THREADS", None)
    command = [mpiexec, "-n", ranks, sys.executable, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(list(map(str, command)), env=environment, text=True, **pipes, **options)


def finish(job):
    """Its exit status and what it printed. A job that hangs fails the test."""
    try:
        out, err = job.communicate(timeout=120)
    finally:
        job.terminate()
    return job.returncode, out, err


def saved_network(path):
    return cr.load(path)


def rank_of(comm):
    return comm.Get_rank() if comm else 0


def is_last(comm):
    return not comm or comm.Get_rank() == comm.Get_size() - 1


def dense_net(seed=0):
    return cr.Network(
        [cr.Dense(7), cr.Tanh(), cr.Dense(3), cr.Softmax()], 5, seed=seed, dtype="float64"
    )


def fit(net, comm, x=X, y=Y, **options):
    history = net.fit(x, y, **{"epochs": 3, "batch_size": 12, "comm": comm} | options)
    return {**net.parameters, **net.statistics, **history, "steps": net.steps_trained}


def each_rank_with_its_own_seed(comm):
    return fit(dense_net(rank_of(comm)), comm, validation=0.2, early_stopping=1)


def a_graph(comm):
    a, b, tied = cr.Input(5), cr.Input(5), cr.Shared(cr.Dense(3))
    outputs = [cr.Softmax()(tied(a) * tied(b)), cr.Dense(1)(a + b)]
    net = cr.Network.from_graph([a, b], outputs, dtype="float64")
    return fit(net, comm, [X, X[::-1]], [Y, X[:, 0]], validation=0.2)


def padded_words(comm):
    layers = [cr.Embedding(200, 2, padding=0), cr.RNN(3), cr.Softmax()]
    words = (60 * X).clip(0, 199).astype(int)
    return fit(cr.Network(layers, 5, dtype="float64"), comm, words)


def batch_norm_dropout_and_every_option(comm):
    layers = [cr.Conv2D(3, 3, bias=False), cr.BatchNorm(), cr.ReLU(), cr.MaxPool2D(2), cr.Flatten()]
    layers += [cr.Dropout(0.3), cr.Dense(3), cr.Softmax()]
    return fit(
        cr.Network(layers, IMAGES.shape[1:], dtype="float64"),
        comm,
        IMAGES,
        optimizer=cr.SGD(cr.Cosine(0.1), momentum=0.9, weight_decay=0.01),
        sample_weight=abs(X[:, 0]),
        class_weight="balanced",
        clip_norm=0.5,
        augment=cr.Augment(flip=True, shift=1),
    )


def random_networks(comm, seeds=range(3)):
    outcomes = {}
    for seed in seeds:
        case = random_case(seed, "float64", batch=41)
        options = {"epochs": 1, "batch_size": 23, "optimizer": cr.SGD(0.01)}
        outcome = fit(case.net, comm, case.x, case.y, **options)
        outcomes |= {f"{name} of {seed}": value for name, value in outcome.items()}
    return outcomes


def two_threads_each(comm):
    net = cr.Network([cr.Dense(4, bias=False), cr.BatchNorm(), cr.Dense(5)], 5, dtype="float64")
    return fit(net, comm, y=X**2, epochs=1, threads=2, optimizer=cr.SGD(0.1))


def large_and_small_gradients(comm):
    layers = [cr.Dense(200), cr.Tanh(), cr.Dense(100), cr.Tanh(), cr.Dense(3), cr.Softmax()]
    return fit(cr.Network(layers, 5, dtype="float64"), comm, optimizer=cr.SGD(0.1))


def batches(comm):
    pieces = [(X[rows], Y[rows]) for rows in np.split(np.arange(37), [12, 13, 25])]
    return fit(dense_net(), comm, pieces, None)


def a_callback_on_rank_0_edits_and_stops(comm):
    net = dense_net()

    def callback(epoch, metrics):
        if epoch == 1:
            net.parameters["b1"] = np.ones(7)
        return epoch == 2

    return fit(net, comm, callback=None if rank_of(comm) else callback)


def divergence(comm):
    net = cr.Network([cr.Dense(5)], 5, dtype="float64")
    try:
        fit(net, comm, y=X, epochs=9, optimizer=cr.SGD(1e20))
    except cr.Diverged as error:
        return {"step": error.step, **net.parameters}
    return None


def interrupted_on_the_last_rank_then_resumed(comm):
    def callback(epoch, metrics):
        if epoch == 2 and is_last(comm):
            os.kill(os.getpid(), signal.SIGINT)

    path = f"rank{rank_of(comm)}.safetensors"  # only rank 0's is used
    try:
        fit(dense_net(), comm, checkpoint=path, callback=callback)
    except KeyboardInterrupt:
        saved = saved_network("rank0.safetensors").steps_trained
        return fit(dense_net(), comm, checkpoint=path, resume=True) | {"saved": saved}
    return None


def cores(comm):
    seen = []
    fit(dense_net(), comm, callback=lambda *_: seen.append(allowed_cores()))
    return seen[0], allowed_cores()


def faults(comm):
    """What each rank raises when only the last is given something else."""

    def fail(*_):
        raise KeyError("lost")

    wider = cr.Network([cr.Dense(3), cr.Softmax()], 5, dtype="float64")
    pieces = [(X[:12], Y[:12])] * 3
    changes = {
        "values": ({}, {"x": X + 1e-9}),
        "length": ({}, {"x": X[1:], "y": Y[1:]}),
        "nan": ({}, {"x": X * np.nan}),
        "epochs": ({}, {"epochs": 4}),
        "rate": ({}, {"optimizer": cr.Adam(0.5)}),
        "layers": ({}, {"net": wider}),
        "validation": ({}, {"validation": (X, Y)}),
        "fewer batches": ({"x": iter(pieces), "y": None, "epochs": 1}, {"x": iter(pieces[1:])}),
        "callback": ({}, {"callback": fail}),
    }
    raised = {}
    for name, (usual, last) in changes.items():
        try:
            fit(**{"net": dense_net(), "comm": comm} | usual | (last if is_last(comm) else {}))
        except Exception as error:
            raised[name] = f"{type(error).__name__}: {error}"
    return raised


def _train_until(comm, ending):
    def callback(epoch, metrics):
        if epoch == 3:
            ending()

    checkpoint = cr.Checkpoint("run.safetensors", every=0)
    fit(dense_net(), comm, epochs=10**9, checkpoint=checkpoint, callback=callback)


def the_last_rank_is_killed(comm):
    _train_until(comm, lambda: is_last(comm) and os.kill(os.getpid(), signal.SIGKILL))


def the_first_rank_is_killed(comm):
    _train_until(comm, lambda: rank_of(comm) or os.kill(os.getpid(), signal.SIGKILL))


def endless(comm):
    _train_until(comm, lambda: rank_of(comm) or print("training", flush=True))


def the_last_rank_fails_before_fit(comm):
    if is_last(comm):
        raise OSError("no data here")
    fit(dense_net(), comm)


def all_ranks_fail(comm):
    raise ValueError("the same mistake")


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    os.chdir(folder)
    with world() as comm:
        outcomes = {name: globals()[name](comm) for name in names}
        Path(f"{comm.Get_rank()}.pickle").write_bytes(pickle.dumps(outcomes))
