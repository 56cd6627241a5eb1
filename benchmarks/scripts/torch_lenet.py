"""LeNet on a folder of IDX files, as a careful PyTorch user would write it."""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn


def pair(name):
    def read(file, offset):
        content = gzip.decompress((Path(sys.argv[1]) / file).read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=offset).copy())

    images = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    return images, read(f"{name}-labels-idx1-ubyte.gz", 8).long()


def scaled(images):
    return (images / 255).contiguous(memory_format=torch.channels_last)


torch.manual_seed(0)
torch.set_flush_denormal(True)
(x, y), (x_test, y_test) = pair("train"), pair("t10k")
model = nn.Sequential(
    *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
    *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
).to(memory_format=torch.channels_last)
optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
for _ in range(10):
    for rows in torch.randperm(len(x)).split(64):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(scaled(x[rows])), y[rows]).backward()
        optimizer.step()
with torch.no_grad():
    said = torch.cat([model(scaled(part)).argmax(1) for part in x_test.split(256)])
print(json.dumps({"accuracy": (said == y_test).float().mean().item()}))
