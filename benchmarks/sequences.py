"""Layers for sequences: compile time, the cost of a large table, and exact gradients.

Times are CPU time on one thread. The comparison of gradients needs PyTorch, and fails past 1e-10.
"""

import argparse
from time import process_time

import numpy as np
from harness.timing import print_table

import chainrule as cr

TOLERANCE = 1e-10
TORCH_NAMES = {"W": "weight_ih_l0", "U": "weight_hh_l0", "b": "bias_ih_l0", "c": "bias_hh_l0"}
rng = np.random.default_rng(0)


def seconds(net, x, y, batch, optimizer):
    """For the first call, which compiles, beyond a later one; and for one step."""
    times = []
    for _ in range(6):
        began = process_time()
        net.fit(x, y, batch_size=batch, optimizer=optimizer, threads=1)
        times.append(process_time() - began)
    return times[0] - min(times), min(times) * batch / len(x)


def lstm_row(steps):
    net = cr.Network([cr.LSTM(64), cr.Dense(6), cr.Softmax()], (steps, 9))
    samples = 32 * max(2, 3000 // steps)
    x, y = rng.normal(size=(samples, steps, 9)).astype("float32"), rng.integers(6, size=samples)
    compiling, step = seconds(net, x, y, 32, cr.Adam())
    flops = 2 * 32 * steps * 256 * (3 * 64 + 2 * 9) / step
    return [f"{steps:,}", f"{compiling:.2f}", f"{1e3 * step:.2f}", f"{flops / 1e9:.0f}"]


def embedding_row(count):
    net = cr.Network([cr.Embedding(count, 64), cr.GlobalAvgPool(), cr.Dense(1)], 50)
    x, y = rng.integers(count, size=(3200, 50)), rng.normal(size=3200)
    _, step = seconds(net, x, y, 32, cr.Adam())
    entries = net.profile(x, y, threads=1).entries
    updates = sum(entry.seconds for entry in entries if "new E1" in entry.name)
    share = updates / sum(entry.seconds for entry in entries)
    return [f"{count:,}", f"{1e3 * step * (1 - share):.2f}", f"{1e3 * step * share:.2f}"]


def gradient_error(kind, sequence):
    """Of an embedding and a recurrent layer on padded sequences, which PyTorch gets one by one."""
    import torch

    net = cr.Network([cr.Embedding(30, 7, padding=0), kind(12, sequence)], 40, dtype="float64")
    table = torch.tensor(net.parameters["E1"], requires_grad=True)
    theirs = getattr(torch.nn, kind.__name__)(7, 12).double()
    twins = {f"{name}2": getattr(theirs, own) for name, own in TORCH_NAMES.items()}
    for name, twin in twins.items():
        twin.data = torch.tensor(net.parameters[name]).reshape(twin.shape)

    lengths = rng.integers(1, 41, size=20)
    x = rng.integers(1, 30, size=(20, 40)) * (np.arange(40) < lengths[:, None])
    y = rng.normal(size=(20, *net.output_shape))
    for words, target, length in zip(x, torch.tensor(y), lengths, strict=True):
        states, _ = theirs(table[words[:length]])
        error = states - target[:length] if sequence else states[-1] - target
        (error.square().mean() / len(x)).backward()
    _, gradients = net.gradients(x, y)
    return max(error_of(gradients[name], twin) for name, twin in {"E1": table, **twins}.items())


def attention_error(causal):
    """Against ``nn.MultiheadAttention``, which keeps the three projections in one matrix."""
    import torch

    net = cr.Network([cr.Attention(3, causal)], (10, 12), dtype="float64")
    net.parameters.update(
        {name: rng.normal(size=a.shape) / 3 for name, a in net.parameters.items()}
    )
    theirs = torch.nn.MultiheadAttention(12, 3, batch_first=True).double()
    twins = {
        ("Wq1", "Wk1", "Wv1"): theirs.in_proj_weight,
        ("bq1", "bk1", "bv1"): theirs.in_proj_bias,
        ("Wo1",): theirs.out_proj.weight,
        ("bo1",): theirs.out_proj.bias,
    }
    for names, twin in twins.items():
        twin.data = torch.tensor(np.stack([net.parameters[n] for n in names])).reshape(twin.shape)

    x, y = torch.tensor(rng.normal(size=(2, 20, 10, 12)))
    hidden = torch.ones(10, 10, dtype=bool).triu(1) if causal else None
    (theirs(x, x, x, attn_mask=hidden)[0] - y).square().mean().backward()
    _, gradients = net.gradients(x.numpy(), y.numpy())
    return max(error_of(np.stack([gradients[n] for n in names]), t) for names, t in twins.items())


def error_of(gradient, twin):
    return abs(gradient.ravel() - twin.grad.numpy().ravel()).max() / twin.grad.abs().max().item()


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    cr.Network([cr.Dense(1)], 1).fit([[0]], [0])  # loads LLVM
    header = ["LSTM(64), batch 32: steps", "compile, s", "a step, ms", "GFLOP/s"]
    print_table(header, map(lstm_row, (10, 100, 1000)))
    header = ["1,600 lookups of width 64: rows", "a step without the optimizer, ms", "Adam, ms"]
    print_table(header, map(embedding_row, (500, 50_000, 500_000)))
    errors = {
        f"{kind.__name__}(sequence={sequence})": gradient_error(kind, sequence)
        for kind in (cr.RNN, cr.LSTM, cr.GRU)
        for sequence in (False, True)
    }
    errors |= {f"Attention(causal={causal})": attention_error(causal) for causal in (False, True)}
    rows = ([name, f"{error:.1e}"] for name, error in errors.items())
    print_table(["Against PyTorch", "largest relative error of a gradient"], rows)
    if not max(errors.values()) < TOLERANCE:
        raise SystemExit(f"a gradient is off by more than {TOLERANCE}")
