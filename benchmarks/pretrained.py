"""Each pretrained network against its publisher's code, timm: outputs, and time for an image."""

import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

import numpy as np
import torch
from harness.timing import best_seconds, duration, print_table
from PIL import Image
from safetensors.torch import load_file

import chainrule as cr
from chainrule.data import fashion_sample
from chainrule.zoo import CATALOGUE

if not find_spec("torchvision"):  # timm imports it, but its networks make no use of it
    parts = ("", ".datasets", ".ops", ".ops.misc", ".transforms", ".transforms.functional")
    sys.modules.update({f"torchvision{part}": MagicMock() for part in parts})
import timm

SIZES = ((224, 224), (96, 150))


def images(height, width):
    """Four of noise, and four with a piece of clothing in each channel."""
    clothes = fashion_sample()[0][:12].reshape(4, 3, 28, 28).transpose(0, 2, 3, 1)
    enlarged = [Image.fromarray(image).resize((width, height)) for image in clothes]
    noise = np.random.default_rng(0).integers(0, 256, (4, height, width, 3), np.uint8)
    return np.concatenate([enlarged, noise])


def compare(name, size):
    release, x = CATALOGUE[name].release, images(*size)
    peer = timm.create_model(release.repository.removeprefix("timm/")).eval()
    peer.load_state_dict(load_file(release.path(print)))
    mean, spread = (torch.tensor(peer.pretrained_cfg[key]) for key in ("mean", "std"))
    given = ((torch.from_numpy(x) / 255 - mean) / spread).movedim(-1, 1)
    net = cr.pretrained(name, size).with_head([cr.Flatten()], keep=-1)[0]  # before the softmax
    with torch.no_grad():
        error = np.abs(net.predict(x) - peer(given).numpy()).max()
        times = [best_seconds(call, 0, 1) for call in (lambda: net.predict(x), lambda: peer(given))]
    cells = [name, "×".join(map(str, size)), f"{error:.1e}"]
    assert error < 1e-4, cells
    return cells + [duration(seconds / len(x)) for seconds in times]


if __name__ == "__main__":
    header = ["Network", "Size", "Largest difference of a logit", "An image", "In PyTorch"]
    print_table(header, (compare(name, size) for name in CATALOGUE for size in SIZES))
