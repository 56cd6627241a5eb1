"""PyTorch at its best: both memory formats, eager and compiled, fused optimizer, no denormals."""

import torch
from torch import nn

from .timing import best_seconds, steps_for

_PLAIN = {
    "relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU, "silu": nn.SiLU, "sigmoid": nn.Sigmoid,
    "flatten": nn.Flatten, "dropout": nn.Dropout,
}  # fmt: skip
_LOSSES = {
    "cross_entropy": nn.functional.cross_entropy,
    "binary_cross_entropy": nn.functional.binary_cross_entropy_with_logits,
    "mse": nn.functional.mse_loss,
}


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class GlobalPool(nn.Module):
    def forward(self, x):
        return x.mean(tuple(range(2, x.ndim)))


def inputs(x):
    return torch.from_numpy(x).movedim(-1, 1).contiguous()


def build(case):
    def chain(specs, probe):
        modules = []
        for kind, *arguments in specs:
            axes, channels = max(1, probe.ndim - 2), probe.shape[1]
            if kind == "dense":
                module = nn.Linear(channels, *arguments)
            elif kind == "conv":
                *geometry, groups = arguments
                module = getattr(nn, f"Conv{axes}d")(channels, *geometry, groups=groups)
            elif kind in ("maxpool", "avgpool"):
                module = getattr(nn, f"{kind[:3].title()}Pool{axes}d")(2)
            elif kind == "batchnorm":
                module = getattr(nn, f"BatchNorm{axes}d")(channels)
            elif kind == "residual":
                module = Residual(*chain(arguments[0], probe))
            else:
                module = GlobalPool() if kind == "globalpool" else _PLAIN[kind](*arguments)
            modules.append(module)
            probe = module.eval()(probe)
        return modules

    with torch.no_grad():
        model = nn.Sequential(*chain(case.layers, inputs(case.data(1)[0]).float()))
    return model.to(getattr(torch, case.dtype)).train()


def trainer(case, steps, tuned=True, channels_last=False, compiled=False):
    """A function that trains for one epoch of ``steps`` batches, sliced from memory."""
    model, (x, y) = build(case), case.data(steps * case.batch)
    x, y = inputs(x), torch.from_numpy(y)
    if channels_last:
        model, x = (part.to(memory_format=torch.channels_last) for part in (model, x))
    make = torch.optim.Adam if case.optimizer == "adam" else torch.optim.SGD
    optimizer = make(model.parameters(), 1e-3, **({"fused": True} if tuned else {}))

    def loss(x, y):
        return _LOSSES[case.loss](model(x), y)

    forward = torch.compile(loss) if compiled else loss

    def epoch():
        for batch in zip(x.split(case.batch), y.split(case.batch), strict=True):
            optimizer.zero_grad()
            forward(*batch).backward()
            optimizer.step()

    return epoch


def _step_seconds(case, seconds, **options):
    steps = steps_for(best_seconds(trainer(case, 1, **options), 0, least=1), case)
    return best_seconds(trainer(case, steps, **options), seconds, least=2) / steps


def train(case, seconds, compile_too):
    """The time of a step, for each way to run it."""
    torch.set_flush_denormal(True)
    formats = {"PyTorch": False} | (
        {"PyTorch, channels last": True} if len(case.shape) == 3 else {}
    )
    times = {
        name: _step_seconds(case, seconds, channels_last=last) for name, last in formats.items()
    }
    if compile_too:
        for name, last in formats.items():
            times[f"{name}, compiled"] = _step_seconds(
                case, seconds, channels_last=last, compiled=True
            )
    if min(times.values()) < 2e-3:  # small steps are often quicker without a second thread
        torch.set_num_threads(1)
        times["PyTorch, one thread"] = _step_seconds(case, seconds)
    return times


def train_untuned(case, seconds):
    return _step_seconds(case, seconds, tuned=False)
