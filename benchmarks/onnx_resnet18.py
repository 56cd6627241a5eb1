"""ResNet-18 from PyTorch: import it, compare with ONNX Runtime, explain it, and fine-tune it.

The weights are model.safetensors of timm/resnet18.a1_in1k on Hugging Face.
"""

import argparse
import tempfile
from collections import OrderedDict
from pathlib import Path
from time import perf_counter

import numpy as np
import onnxruntime
import torch
from harness.timing import best_seconds, duration, print_table
from matplotlib import cbook, pyplot
from onnx_from_torch import Block, export
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn

import chainrule as cr
from chainrule.data import fashion_sample

SIDE = 224
MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def resnet18(weights):
    parts = OrderedDict(conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False), bn1=nn.BatchNorm2d(64))
    parts |= {"relu": nn.ReLU(), "maxpool": nn.MaxPool2d(3, 2, 1)}
    for stage, width in enumerate((64, 128, 256, 512), 1):
        stride = min(stage, 2)
        first = Block(width // stride, width, stride)
        parts[f"layer{stage}"] = nn.Sequential(first, Block(width, width, 1))
    parts |= {"pool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    net = nn.Sequential(parts)
    net.load_state_dict(load_file(weights))
    return net.eval()


def prepared(images):
    fitted = [ImageOps.fit(image.convert("RGB"), (SIDE, SIDE)) for image in images]
    return (np.array(fitted, np.float32) / 255 - MEAN) / SPREAD


def fashion(count):
    x, y, *_ = fashion_sample()
    rows = np.random.default_rng(0).permutation(len(x))[:count]
    return prepared(map(Image.fromarray, x[rows].reshape(-1, 28, 28))), y[rows]


def timed(call):
    began = perf_counter()
    return call(), duration(perf_counter() - began)


def compare(path, x):
    net, reading = timed(lambda: cr.from_onnx(path))
    _, first = timed(lambda: net.predict(x[:1]))
    error = np.abs(net.predict(x) - runtime(path, x)()).max()
    cells = [path.stem, f"{error:.1e}", reading, first]
    assert error < 1e-4, cells
    for count in (1, len(x)):
        ours = best_seconds(lambda count=count: net.predict(x[:count]), 0.5)
        cells.append(f"{duration(ours)} ({duration(best_seconds(runtime(path, x[:count]), 0.5))})")
    return cells


def runtime(path, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    feed = {session.get_inputs()[0].name: np.ascontiguousarray(np.moveaxis(x, -1, 1))}
    return lambda: session.run(None, feed)[0]


def grad_cam(net, peer, x, picture):
    label = net.predict(x).argmax(axis=1)
    found, seconds = timed(lambda: net.trace(x, label, training=False).attribution().grad_cam[0])
    maps = peer[:-3](torch.from_numpy(x).movedim(-1, 1))
    (slopes,) = torch.autograd.grad(peer[-3:](maps).max(), maps)
    wanted = (slopes.mean((2, 3), keepdim=True) * maps).sum(1).relu()[0].detach().numpy()
    error = np.abs(found - wanted).max() / wanted.max()
    print(
        f"\nGrad-CAM of class {label[0]} in {seconds}, within {error:.1e} of PyTorch's: {picture}"
    )
    assert error < 1e-4
    figure, panel = pyplot.subplots(figsize=(3, 3), layout="tight")
    panel.imshow(np.clip(x[0] * SPREAD + MEAN, 0, 1))
    panel.imshow(found, "inferno", alpha=0.5, extent=(0, SIDE, SIDE, 0), interpolation="bicubic")
    panel.set_axis_off()
    figure.savefig(picture)


def fine_tune(base, x, y, epochs):
    net, body = base.with_head([cr.Dense(10), cr.Softmax()])
    train, test = slice(len(x) // 2), slice(len(x) // 2, None)
    options = {"epochs": epochs, "batch_size": 16, "optimizer": cr.Adam(0.01), "frozen": body}
    _, seconds = timed(lambda: net.fit(x[train], y[train], **options))
    accuracy = net.evaluate(x[test], y[test])["accuracy"]
    print(f"\nA new last layer, {epochs} epochs of {len(x[train])} images, in {seconds}:", end=" ")
    print(f"{accuracy:.0%} of {len(x[test])} others right")
    assert all(np.array_equal(net.parameters[name], base.parameters[name]) for name in body)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--picture", default="grad-cam.png")
    options = parser.parse_args()
    peer, (x, y) = resnet18(options.weights), fashion(384)
    photo = prepared([Image.open(cbook.get_sample_data("grace_hopper.jpg"))])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.onnx") for name in ("script", "dynamo")]
        for dynamo, path in enumerate(paths):
            export(peer, torch.zeros(2, 3, SIDE, SIDE), path, bool(dynamo))
        header = ["Exporter", "Largest difference", "Import", "First prediction"]
        header += ["1 image (ONNX Runtime)", "16 images (ONNX Runtime)"]
        print_table(header, [compare(path, np.concatenate([photo, x[:15]])) for path in paths])
        net = cr.from_onnx(paths[-1], loss="cross_entropy")
    grad_cam(net, peer, photo, options.picture)
    fine_tune(net, x, y, epochs=3)


if __name__ == "__main__":
    main()
