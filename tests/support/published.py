"""Stand-ins for the publishers' files: the same names, few channels and random values."""

import numpy as np
from safetensors.numpy import save_file

from chainrule.zoo import CATALOGUE, convnext

WIDTHS = (8, 8, 16, 32)


def resnet_shapes():
    def unit(conv, norm, *shape):
        parts = ("weight", "bias", "running_mean", "running_var")
        return {f"{conv}.weight": shape} | {f"{norm}.{part}": shape[:1] for part in parts}

    shapes, before = unit("conv1", "bn1", WIDTHS[0], 3, 7, 7), WIDTHS[0]
    for stage, width in enumerate(WIDTHS, 1):
        if stage > 1:
            name = f"layer{stage}.0.downsample"
            shapes |= unit(f"{name}.0", f"{name}.1", width, before, 1, 1)
        for block, n in np.ndindex(2, 2):
            name = f"layer{stage}.{block}"
            shapes |= unit(f"{name}.conv{n + 1}", f"{name}.bn{n + 1}", width, before, 3, 3)
            before = width
    return shapes | {"fc.weight": (5, before), "fc.bias": (5,)}


def convnext_shapes():
    weights = {"stem.0": (WIDTHS[0], 3, 4, 4), "stem.1": WIDTHS[:1]}
    for stage, width in enumerate(WIDTHS):
        before, name = WIDTHS[stage - 1], f"stages.{stage}"
        weights |= {
            f"{name}.downsample.0": (before,),
            f"{name}.downsample.1": (width, before, 2, 2),
        }
        block = {"conv_dw": (width, 1, 7, 7), "norm": (width,), "mlp.fc1": (16, width)}
        block["mlp.fc2"] = (width, 16)
        weights |= {f"{name}.blocks.0.{part}": shape for part, shape in block.items()}
    weights |= {"head.norm": WIDTHS[-1:], "head.fc": (5, WIDTHS[-1])}
    shapes = {f"stages.{n}.blocks.0.gamma": (width,) for n, width in enumerate(WIDTHS)}
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def tensors(name):
    rng, shapes = np.random.default_rng(0), {"resnet18": resnet_shapes}.get(name, convnext_shapes)

    def draw(key, shape):
        if len(shape) > 1:
            return rng.normal(size=shape) / np.prod(shape[1:]) ** 0.5
        return rng.normal(0 if key.endswith(("bias", "mean")) else 1, 0.1, shape)

    return {key: draw(key, shape).astype(np.float32) for key, shape in shapes().items()}


def fill_cache(folder, monkeypatch, names=CATALOGUE):
    """Lay the stand-ins out as Hugging Face's cache would, and point that at ``folder``."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder))
    monkeypatch.setattr(convnext, "BLOCKS", (1, 1, 1, 1))
    for name in names:
        release = CATALOGUE[name].release
        model = f"models/{release.repository}".replace("/", "--")
        (snapshot := folder / model / "snapshots" / release.revision).mkdir(parents=True)
        save_file(tensors(name), snapshot / "model.safetensors")
