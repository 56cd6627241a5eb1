"""Export small networks with both of PyTorch's exporters, as the fixtures of the ONNX tests.

Beside each file goes an .npz with an input ``x`` and PyTorch's output ``y``, both channels-last
and with the batch first. It needs torch, onnx and onnxscript.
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


class UNet(nn.Module):
    """Two levels. One goes up by a transposed convolution, and one by interpolation."""

    def __init__(self):
        super().__init__()
        sizes = [(3, 2), (2, 4), (4, 6), (8, 4), (6, 2)]
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.Tanh())
            for a, b in sizes
        )
        self.up, self.out = nn.ConvTranspose2d(6, 4, 2, stride=2), nn.Conv2d(2, 3, 1)

    def forward(self, x):
        top = self.blocks[0](x)
        middle = self.blocks[1](functional.max_pool2d(top, 2))
        x = self.blocks[2](functional.max_pool2d(middle, 2))
        x = self.blocks[3](torch.cat([middle, self.up(x)], 1))
        x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
        return self.out(self.blocks[4](torch.cat([top, x], 1)))


def normed(inputs, outputs, size):
    convolution = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.BatchNorm2d(inputs), nn.ReLU(), convolution


class DenseBlock(nn.ModuleList):
    """Each of its layers sees the output of all before it."""

    def __init__(self, inputs):
        super().__init__(nn.Sequential(*normed(inputs + n, 4, 1), *normed(4, 2, 3)) for n in (0, 2))

    def forward(self, x):
        features = [x]
        for layer in self:
            features.append(layer(torch.cat(features, 1)))
        return torch.cat(features, 1)


class Gate(nn.Sequential):
    def forward(self, x):
        return super().forward(x) * x


def activated(inputs, outputs, *window, groups=1):
    convolution = nn.Conv2d(inputs, outputs, *window, groups=groups, bias=False)
    return convolution, nn.BatchNorm2d(outputs), nn.SiLU()


def inverted_bottleneck(inputs, outputs, stride):
    """EfficientNet's block, with its squeeze and excitation."""
    wide = 2 * inputs
    squeeze = nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 2, 1), nn.SiLU(), nn.Conv2d(2, wide, 1)
    expand = *activated(inputs, wide, 1), *activated(wide, wide, 3, stride, 1, groups=wide)
    return *expand, Gate(*squeeze, nn.Sigmoid()), *activated(wide, outputs, 1)[:2]


class SelfAttention(nn.Module):
    """As timm writes it: one product for the queries, keys and values."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.qkv, self.out = heads, nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x):
        batch, steps, width = x.shape
        qkv = self.qkv(x).reshape(batch, steps, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*qkv.unbind(0))
        return self.out(mixed.transpose(1, 2).reshape(batch, steps, width))


class MultiheadAttention(nn.MultiheadAttention):
    """As torchvision calls it."""

    def forward(self, x):
        return super().forward(x, x, x, need_weights=False)[0]


class VisionTransformer(nn.Module):
    """Two blocks, one with each way of writing attention."""

    def __init__(self):
        super().__init__()
        self.patches, self.out = nn.Conv2d(3, 8, 4, 4), nn.Linear(8, 3)
        self.token, self.places = (nn.Parameter(torch.randn(1, n, 8)) for n in (1, 7))
        self.blocks = nn.Sequential()
        for attention in (SelfAttention(8, 2), MultiheadAttention(8, 2, batch_first=True)):
            self.blocks.append(Skip(nn.LayerNorm(8), attention))
            self.blocks.append(Skip(nn.LayerNorm(8), nn.Linear(8, 12), nn.GELU(), nn.Linear(12, 8)))
        self.blocks.append(nn.LayerNorm(8))

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1)
        return self.out(self.blocks(x + self.places)[:, 0])


class Text(nn.Module):
    """Words to a class, from the last state of two layers."""

    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Embedding(11, 4), nn.Linear(5, 3)
        self.lstm = nn.LSTM(4, 5, 2, batch_first=True)

    def forward(self, words):
        _, (last, _) = self.lstm(self.embed(words))
        return self.out(last[-1])


class Tagger(nn.Module):
    """A class for each word. The steps come before the batch, as is PyTorch's default."""

    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.out = nn.Embedding(11, 4), nn.LSTM(4, 5), nn.Linear(5, 3)

    def forward(self, words):
        return self.out(self.lstm(self.embed(words))[0])


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(2, 3, batch_first=True, bidirectional=True)
        self.lstm, self.out = nn.LSTM(6, 4, batch_first=True), nn.Linear(4, 2)

    def forward(self, x):
        return self.out(self.lstm(self.gru(x)[0])[0][:, -1])


class Encoder(nn.Module):
    """PyTorch's own transformer layer, whose attention torchvision's ViT uses too."""

    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Embedding(11, 8), nn.Linear(8, 3)
        self.layer = nn.TransformerEncoderLayer(8, 2, 12, batch_first=True)

    def forward(self, words):
        return self.out(self.layer(self.embed(words)).mean(1))


def graphs():
    """Each with a batch as it takes it."""
    images, words = torch.randn(3, 3, 12, 12), torch.randint(11, (3, 6))
    yield "unet", images[..., :8, :12], UNet()
    pooled = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    # fmt: off
    yield "densenet", images, nn.Sequential(
        nn.Conv2d(3, 4, 3, 2, 1), DenseBlock(4), *normed(8, 4, 1), nn.AvgPool2d(2), DenseBlock(4),
        nn.BatchNorm2d(8), nn.ReLU(), *pooled, nn.Linear(8, 3),
    )
    yield "efficientnet", images, nn.Sequential(
        *activated(3, 4, 3, 2, 1), Skip(*inverted_bottleneck(4, 4, 1)),
        *inverted_bottleneck(4, 6, 2), *pooled, nn.Dropout(0.2), nn.Linear(6, 3),
    )
    # fmt: on
    yield "vit", images[..., :8, :12], VisionTransformer()
    yield "lstm", words, Text()
    yield "tagger", words.T, Tagger()
    yield "gru", torch.randn(3, 7, 2), Forecaster()
    yield "encoder", words, Encoder()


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


def export(net, x, path, dynamo, free_batch=True, batch_axis=0, **options):
    if free_batch and dynamo:
        options["dynamic_shapes"] = ({batch_axis: "batch"},)
    elif free_batch:
        options |= {"input_names": ["x"], "dynamic_axes": {"x": {batch_axis: "batch"}}}
    torch.onnx.export(net, (x,), path, dynamo=dynamo, verbose=False, **options)


def drop_stack_traces(path):
    """They name folders of the machine that made the file, and are most of its size."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        node.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    model.graph.ClearField("metadata_props")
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
    torch.manual_seed(0)
    for number, (name, x, net) in enumerate(graphs()):
        batch_axis = int(name == "tagger")
        pair = {"x": x, "y": unsettle(net)(x).detach()}
        pair = {key: t.movedim(1, -1) if t.ndim == 4 else t for key, t in pair.items()}
        pair = {key: t.movedim(batch_axis, 0).numpy() for key, t in pair.items()}
        np.savez(folder / f"torch-{name}.npz", **pair)
        for exporter, dynamo in (("script", False), ("dynamo", True)):
            path, free = folder / f"torch-{name}.{exporter}.onnx", number % 2 != dynamo
            example = x if free else x.narrow(batch_axis, 0, 1)
            export(net, example.contiguous(), path, dynamo, free, batch_axis, external_data=False)
            drop_stack_traces(path)


if __name__ == "__main__":
    main()
