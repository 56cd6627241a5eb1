"""Networks that between them use the whole model file, and ways to edit one by hand."""

import json

from safetensors import safe_open
from safetensors.numpy import save_file

import chainrule as cr
from support import own_layers as own


def built_in_layers():
    image = [
        cr.Rescale(0.5, 0.1),
        cr.Conv2D(4, (3, 2), padding="same", dilation=2, groups=2),
        cr.BatchNorm(0.2, 1e-3),
        cr.ReLU(),
        cr.MaxPool2D(2),
        cr.Upsample2D((2, 3)),
        cr.Residual([cr.Conv2D(3, 3, 2, 1, bias=False), cr.GELU()], cr.Conv2D(3, 1, 2)),
        cr.AvgPool2D(2, 1, "same"),
    ]
    signal = [
        cr.Reshape((-1, 3)),
        cr.Conv1D(5, 2),
        cr.LeakyReLU(0.2),
        cr.MaxPool1D(2, 1),
        cr.AvgPool1D(3, 2, 1, count_padding=True),
        cr.LayerNorm(),
        cr.SiLU(),
        cr.GlobalAvgPool(),
    ]
    flat = [cr.Flatten(), cr.Dropout(0.2), cr.Dense(4), cr.Tanh(), cr.Sigmoid(), cr.Dense(3)]
    return cr.Network([*image, *signal, *flat, cr.Softmax()], (6, 4, 2), seed=7)


def own_layers():
    layers = [own.CausalMean(), cr.Flatten(), own.Maxout(3), own.Mish(), own.Cube(), own.Centre()]
    return cr.Network([*layers, own.Gated()], (3, 2), own.LogCosh(), seed=7, dtype="float64")


def parts(path):
    """The tensors and the metadata, with its JSON taken apart."""
    with safe_open(path, "np") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    plain = ("format", "format_version", "checksum")
    return tensors, {k: v if k in plain else json.loads(v) for k, v in metadata.items()}


def assemble(path, tensors, metadata):
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()}
    save_file(tensors, path, texts)


def places(data):
    """(container, key) for everything inside some JSON."""
    for key in range(len(data)) if isinstance(data, list) else data:
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places(data[key])


ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 0.5, 1e300, 10**4, 10**9, 10**30, "", "X", [], [[]], {}]


def damage(data, rng):
    """Remove one value, or put an odd one, or another from the same file, in its place."""
    found = list(places(data))
    holder, key = rng.choice(found)
    alike = [h[k] for h, k in found if type(h[k]) is type(holder[key])]
    if rng.random() < 0.1:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(rng.choice(rng.choice([ODD_VALUES, alike]))))
