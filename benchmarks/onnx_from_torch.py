"""Export small networks with both of PyTorch's exporters, as the fixtures of the ONNX tests.

Beside each file goes an .npz with an input ``x`` and PyTorch's output ``y``, both channels-last.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    """ResNet's basic block, under the names that published weights use."""

    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, x):
        main = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (main + self.downsample(x)).relu()


class Skip(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Tutorial(nn.Module):
    """As people write their first one: functions, ``view`` and ``log_softmax``."""

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 3, 3), nn.Conv2d(3, 4, (3, 2), padding="same")
        self.fc1, self.drop, self.fc2 = nn.Linear(24, 8), nn.Dropout(0.25), nn.Linear(8, 3)

    def forward(self, x):
        x = functional.max_pool2d(self.conv1((x - 0.13) / 0.31).relu(), 2)
        x = functional.avg_pool2d(self.conv2(x).tanh(), 2)
        x = self.drop(self.fc1(x.view(x.size(0), -1)).relu())
        return functional.log_softmax(self.fc2(x), dim=1)


class Standardise(nn.Module):
    def forward(self, x):
        mean, spread = torch.tensor([[0.5, 0.4, 0.3], [0.2, 0.25, 0.3]]).view(2, 3, 1, 1)
        return (x - mean) / spread


def networks():
    """Each with the shape of a sample, channels first."""
    # fmt: off
    yield "dense", (5,), nn.Sequential(
        nn.BatchNorm1d(5), nn.Linear(5, 8), nn.BatchNorm1d(8), nn.GELU(),
        Skip(nn.LayerNorm(8), nn.Linear(8, 6), nn.SiLU(), nn.Linear(6, 8, bias=False)),
        nn.LeakyReLU(0.2), nn.Linear(8, 3), nn.Softmax(dim=1),
    )
    yield "tutorial", (1, 10, 14), Tutorial()
    yield "resnet", (3, 20, 18), nn.Sequential(
        Standardise(), nn.Conv2d(3, 4, 5, 2, 2, bias=False), nn.BatchNorm2d(4), nn.ReLU(),
        nn.MaxPool2d(3, 2, 1), Block(4, 4, 1), Block(4, 6, 2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 4),
    )
    yield "mobile", (3, 11, 12), nn.Sequential(
        nn.Conv2d(3, 4, 3, dilation=2, padding=2), nn.Hardswish(), nn.MaxPool2d(2, ceil_mode=True),
        Skip(nn.Conv2d(4, 8, 1), nn.ReLU6(), nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.PReLU(8),
             nn.BatchNorm2d(8), nn.Conv2d(8, 4, 1, groups=2)),
        nn.AvgPool2d(3, 2, 1), nn.ELU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(4, 2),
    )
    yield "signal", (2, 21), nn.Sequential(
        nn.Conv1d(2, 4, 3, stride=2), nn.GELU("tanh"), nn.MaxPool1d(2), nn.Conv1d(4, 3, 2),
        nn.Mish(), nn.AvgPool1d(2), nn.Flatten(), nn.BatchNorm1d(6), nn.Linear(6, 1), nn.Sigmoid(),
    )
    yield "autoencoder", (3, 6, 8), nn.Sequential(
        nn.Flatten(), nn.Linear(144, 3), nn.Softplus(), nn.Linear(3, 24),
        nn.Unflatten(1, (2, 3, 4)), nn.Upsample(scale_factor=2), nn.ZeroPad2d(1),
        nn.Conv2d(2, 3, 3), nn.Sigmoid(),
    )
    # fmt: on


def unsettle(net):
    """Move the normalising layers off their first values, where a mix-up would go unnoticed."""
    with torch.no_grad():
        for tensor in net.state_dict().values():
            if tensor.ndim == 1:
                tensor += torch.empty_like(tensor).uniform_(-0.3, 0.3)
    return net.eval()


def export(net, x, path, dynamo, free_batch=True, **options):
    if free_batch and dynamo:
        options["dynamic_shapes"] = ({0: "batch"},)
    elif free_batch:
        options |= {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(net, (x,), path, dynamo=dynamo, verbose=False, **options)


def drop_stack_traces(path):
    """They name folders of the machine that made the file, and are most of its size."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        node.ClearField("metadata_props")
    onnx.save(model, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the tests, tests/onnx_files/exported")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for number, (name, shape, net) in enumerate(networks()):
        net, x = unsettle(net), torch.randn(3, *shape)
        with torch.no_grad():
            pair = {"x": x.movedim(1, -1).numpy(), "y": net(x).movedim(1, -1).numpy()}
        np.savez(folder / f"torch-{name}.npz", **pair)
        for exporter, dynamo in (("script", False), ("dynamo", True)):
            path, free = folder / f"torch-{name}.{exporter}.onnx", number % 2 != dynamo
            apart = {"external_data": name == "resnet"} if dynamo else {}
            export(net, x if free else x[:1], path, dynamo, free, **apart)
            drop_stack_traces(path)


if __name__ == "__main__":
    main()
