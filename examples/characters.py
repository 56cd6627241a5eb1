"""A character model: a small transformer learns to guess the next letter, and then writes."""

from pydoc_data.topics import topics

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import chainrule as cr

CONTEXT = 24
text = " ".join(" ".join(topics.values()).split())[:60_000]  # the help that comes with Python
letters, codes = np.unique(list(text), return_inverse=True)
windows = sliding_window_view(codes, CONTEXT + 1)[::5]
x, y = windows[:, :-1], windows[:, 1:]  # at each place, the target is the letter after it
cut = len(x) * 9 // 10

net = cr.Network(
    [
        cr.Embedding(len(letters), 48),
        cr.PositionEmbedding(),
        cr.TransformerBlock(heads=4, causal=True),  # try cr.LSTM(96, sequence=True)
        cr.LayerNorm(),
        cr.Dense(len(letters)),
        cr.Softmax(),
    ],
    input_shape=CONTEXT,
)
net.fit(x[:cut], y[:cut], epochs=3, optimizer=cr.AdamW(cr.OneCycle(1e-2)))

rng, written = np.random.default_rng(0), list(x[-1])
for _ in range(200):
    chances = net.predict([written[-CONTEXT:]])[0, -1].astype(float) ** 2  # favour the likely
    written.append(rng.choice(len(letters), p=chances / chances.sum()))
print("".join(letters[written]))
print(f"next letters guessed in new text: {net.evaluate(x[cut:], y[cut:])['accuracy']:.3f}")
