"""A character transformer of nanoGPT's small CPU sizes, on a text whose last tenth validates."""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import chainrule as cr

BLOCKS, HEADS, WIDTH, CONTEXT, BATCH, STEPS = 4, 4, 128, 64, 12, 2000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path, help="such as Andrej Karpathy's tiny Shakespeare")
parser.add_argument("--threads", type=int)
arguments = parser.parse_args()

letters, codes = np.unique(list(arguments.text.read_text("utf-8")), return_inverse=True)
training, validation = np.split(codes, [len(codes) * 9 // 10])
windows = sliding_window_view(training, CONTEXT + 1)
windows = windows[np.random.default_rng(0).integers(len(windows), size=BATCH * STEPS)]
held_out = sliding_window_view(validation, CONTEXT + 1)[::CONTEXT]

net = cr.Network(
    [
        cr.Embedding(len(letters), WIDTH),
        cr.PositionEmbedding(),
        *[cr.TransformerBlock(HEADS, causal=True)] * BLOCKS,
        cr.LayerNorm(),
        cr.Dense(len(letters)),
        cr.Softmax(),
    ],
    CONTEXT,
)
optimizer = cr.AdamW(cr.WarmUp(cr.Cosine(3e-3, 1e-4), 0.05), (0.9, 0.99), weight_decay=0.1)
began = perf_counter()
net.fit(
    windows[:, :-1],
    windows[:, 1:],
    batch_size=BATCH,
    optimizer=optimizer,
    clip_norm=1.0,
    threads=arguments.threads,
)
seconds = perf_counter() - began
loss = net.evaluate(held_out[:, :-1], held_out[:, 1:], threads=arguments.threads)["loss"]
print(f"validation loss {loss:.3f} after {STEPS:,} steps in {seconds:.1f} s, compiling included")
