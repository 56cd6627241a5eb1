"""How to train: for how long, how fast, and how the result is checked on the way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...data.encoding.targets import Classes
from ...network import Network
from ...nn.layers import BatchNorm, Residual
from ...nn.layers.convolution import Convolution
from ...nn.optimizers import AdamW
from ...nn.schedules import OneCycle, Schedule
from ...training.config import Augment
from ..options import Choices
from ..splits.preparing import Prepared
from .positions import classes_are_positions

CHEAP = 1e10  # parameters × samples × epochs, up to which a run can be rehearsed many times
LEAST_STEPS = 800
LIGHT_STEP = 1e6  # parameters × batch size
MOST_VALIDATED = {True: 2000, False: 20_000}  # for images and signals, and for rows


@dataclass(frozen=True)
class Plan:
    layers: str
    epochs: int
    batch_size: int
    lr: float | Schedule  # a number is the peak of one cycle
    weight_decay: float
    augment: Augment | None
    validation_share: float  # 0 if the run is rehearsed instead
    keeps_best: bool  # the epoch with the lowest validation loss, and not simply the last
    is_light: bool  # a step has too little work for two threads

    def fit_options(self) -> dict[str, Any]:
        lr = self.lr if isinstance(self.lr, Schedule) else OneCycle(self.lr, rise=0.15)
        return {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "optimizer": AdamW(lr, weight_decay=self.weight_decay),
            "augment": self.augment,
        }

    def flags(self) -> str:
        """As they would be typed."""
        flags = (
            f"--epochs {self.epochs} --batch-size {self.batch_size} --lr {self.lr} "
            f"--weight-decay {self.weight_decay:g}"
        )
        if self.augment:
            flags += f" --shift {self.augment.shift}{' --flip' * self.augment.flip}"
        return flags


def make_plan(choices: Choices, data: Prepared, network: Network, layers: str) -> Plan:
    samples = len(data.train.rows)
    parameters = network.weights.flat.size
    spatial = any(isinstance(layer, Convolution | Residual) for layer in network.layers)
    if spatial:
        steadied = any(isinstance(layer, BatchNorm | Residual) for layer in network.layers)
        epochs = _between(3, 660 / samples**0.39, 50)
        batch, lr, decay = 32 if samples < 10_000 else 64, 5e-3 if steadied else 3e-3, 0.05
    else:
        epochs = _between(5, max(60_000 / samples, min(40, 2e6 / samples)), 100)
        batch = 32 if samples < 5000 else 128 if samples < 200_000 else 256
        epochs = max(epochs, LEAST_STEPS // -(-samples // batch))
        lr, decay = 1e-2 if parameters < 50_000 else 3e-3, 0.05
    shift = _usual_shift(data, spatial) if choices.shift is None else choices.shift
    epochs = choices.epochs or epochs
    cheap = not spatial and parameters * samples * epochs <= CHEAP and data.validation is None
    return Plan(
        layers,
        epochs,
        choices.batch_size or min(batch, samples),
        choices.lr or lr,
        decay if choices.weight_decay is None else choices.weight_decay,
        Augment(choices.flip, shift) if choices.flip or shift else None,
        0.0 if cheap else min(0.1, MOST_VALIDATED[spatial] / samples),
        # Judged on a few images, the best epoch is a lucky one; a cycle's last is steadier.
        not spatial or samples >= 10_000,
        not spatial and parameters * (choices.batch_size or batch) < LIGHT_STEP,
    )


def _usual_shift(data: Prepared, spatial: bool) -> int:
    """Shifts stand in for more images, and only slow a run that has plenty.

    They would falsify a quantity that is a place, and classes that are places.
    """
    train, shape = data.train, data.inputs.shape
    if not (spatial and len(shape) == 3 and isinstance(data.target, Classes)):
        return 0
    if len(train.rows) >= 20_000 or classes_are_positions(train.x, train.truth, train.rows):
        return 0
    return round(min(shape[:2]) / 12)


def _between(least: int, value: float, most: int) -> int:
    return max(least, min(round(value), most))
