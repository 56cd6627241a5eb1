"""The default epochs, batch size, learning rate, weight decay and augmentation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...data.encoding.targets import Classes
from ...network import Network
from ...nn.layers import Attention, BatchNorm, Residual, TransformerBlock
from ...nn.layers.convolution import Convolution
from ...nn.layers.sequences.recurrent import Recurrent
from ...nn.optimizers import AdamW
from ...nn.schedules import OneCycle, Schedule
from ...training.config import Augment
from ..named_networks import DEEPER_END
from ..options import TrainOptions
from ..splits.preparing import Splits
from . import ensemble
from .positions import classes_are_positions

CHEAP = 1e10  # parameters × samples × epochs, up to which a run can be cross-validated
# These use their weights at every position, so they cost far more than their parameters suggest.
SPATIAL = Convolution | Residual | Recurrent | Attention | TransformerBlock
CHEAP_ROWS, CHEAP_CELLS = 50_000, 5e6  # the same, for the ensemble
LEAST_STEPS = 800
LIGHT_STEP = 1e6  # parameters × batch size
MOST_VALIDATED = {True: 2000, False: 20_000}  # for images and signals, and for rows


class Walk(NamedTuple):
    """Where the search for a decay starts, and what counts as a better loss."""

    starts: tuple[float, float] = (0.3, 3.0)  # the loss can be flat between the two
    least_gain: float = 1e-3  # in cross-entropy or R²; less is noise
    least_share: float = 0.05  # of the loss
    length: float = 1.0  # of a trial, as a share of the epochs
    halves: bool = False  # the best decay, if the next weaker one beats the next stronger
    robust: bool = False  # judge classes by squared error, and cap a quantity's largest errors


@dataclass(frozen=True)
class Hyperparameters:
    layers: str
    epochs: int
    batch_size: int
    lr: float | Schedule  # a number is the peak of one cycle
    weight_decay: float
    augment: Augment | None
    validation_share: float  # 0 if the run is cross-validated instead
    keeps_best: bool  # the epoch with the lowest validation loss, and not simply the last
    is_light: bool  # a step has too little work for two threads
    frozen: tuple[str, ...] = ()  # parameters
    betas: tuple[float, float] = AdamW.betas
    walk: Walk = field(default_factory=Walk)

    def fit_options(self) -> dict[str, Any]:
        lr = self.lr if isinstance(self.lr, Schedule) else OneCycle(self.lr, rise=0.15)
        return {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "optimizer": AdamW(lr, self.betas, weight_decay=self.weight_decay),
            "augment": self.augment,
            "frozen": self.frozen,
        }

    def as_options(self, spell: Callable[[str, object], str]) -> str:
        """The options that would give these values, each written by ``spell``."""
        names = ("epochs", "batch_size", "lr", "weight_decay")
        values = {name: getattr(self, name) for name in names}
        if self.augment:
            values |= {"shift": self.augment.shift, "flip": self.augment.flip}
        return " ".join(spell(name, value) for name, value in values.items() if value is not False)


def choose_hyperparameters(
    options: TrainOptions, data: Splits, network: Network, layers: str
) -> Hyperparameters:
    if layers == ensemble.NAME:
        return _for_ensemble(options, data)
    samples = len(data.train.rows)
    parameters = network.weights.flat.size
    spatial = any(isinstance(layer, SPATIAL) for layer in network.layers)
    if spatial:
        steadied = any(isinstance(layer, BatchNorm | Residual) for layer in network.layers)
        epochs = _between(3, 660 / samples**0.39, 50)
        batch, lr, decay = 32 if samples < 10_000 else 64, 5e-3 if steadied else 3e-3, 0.05
        if DEEPER_END in layers:  # it learns more in an epoch, and overfits sooner
            epochs, lr, decay = round(0.7 * epochs), 4e-3, 0.2
    else:
        epochs = _between(5, max(60_000 / samples, min(40, 2e6 / samples)), 100)
        batch = 32 if samples < 5000 else 128 if samples < 200_000 else 256
        epochs = max(epochs, LEAST_STEPS // -(-samples // batch))
        lr, decay = 1e-2 if parameters < 50_000 else 3e-3, 0.05
    shift = _usual_shift(data, spatial) if options.shift is None else options.shift
    epochs = options.epochs or epochs
    cheap = not spatial and parameters * samples * epochs <= CHEAP and data.validation is None
    return Hyperparameters(
        layers,
        epochs,
        options.batch_size or min(batch, samples),
        options.lr or lr,
        decay if options.weight_decay is None else options.weight_decay,
        Augment(options.flip, shift) if options.flip or shift else None,
        0.0 if cheap else min(0.1, MOST_VALIDATED[spatial] / samples),
        # Judged on a few images, the best epoch is a lucky one; a cycle's last is steadier.
        not spatial or samples >= 10_000,
        not spatial and parameters * (options.batch_size or batch) < LIGHT_STEP,
    )


def _for_ensemble(options: TrainOptions, data: Splits) -> Hyperparameters:
    samples = len(data.train.rows)
    batch = 64 if samples < 500 else 128 if samples < 20_000 else 256
    cheap = samples * data.inputs.shape[0] <= CHEAP_CELLS and samples <= CHEAP_ROWS
    searched = data.validation is None and (cheap or samples < 5000)
    decay = max(ensemble.LEAST_DECAY, float(f"{min(3, 500 / samples):.1g}"))
    return Hyperparameters(
        ensemble.NAME,
        options.epochs or ensemble.usual_epochs(samples),
        options.batch_size or min(batch, samples),
        options.lr or (ensemble.LR if samples <= CHEAP_ROWS else ensemble.LONG_RUN_LR),
        decay if options.weight_decay is None else options.weight_decay,
        Augment(options.flip, options.shift or 0) if options.flip or options.shift else None,
        0.0 if searched else min(0.1, MOST_VALIDATED[False] / samples),
        keeps_best=True,
        is_light=samples < 20_000 and data.inputs.shape[0] < 200,
        betas=(0.9, 0.95),
        # A lone member makes gross errors and overfits, where the ensemble averages both away.
        walk=Walk(
            (0.3, 3.0) if samples < 2000 else (0.1, 1.0), 0.0, 0.003, 0.6, halves=True, robust=True
        ),
    )


def with_decay(
    hyper: Hyperparameters, decay: float, data: Splits, options: TrainOptions
) -> Hyperparameters:
    """If a weak decay did best, there is little noise, and the ensemble can use a longer run."""
    more_to_learn = not isinstance(data.target, Classes) or len(data.train.rows) >= 5000
    weak = hyper.layers == ensemble.NAME and decay <= ensemble.WEAK_DECAY
    longer = weak and more_to_learn and not options.epochs
    return replace(hyper, weight_decay=decay, epochs=hyper.epochs * (2 if longer else 1))


def _usual_shift(data: Splits, spatial: bool) -> int:
    """The pixels by which to shift training images, which helps only if there are few.

    It is 0 if the target may be a position, which a shift would falsify.
    """
    train, shape = data.train, data.inputs.shape
    if not (spatial and len(shape) == 3 and isinstance(data.target, Classes)):
        return 0
    if len(train.rows) >= 20_000 or classes_are_positions(train.x, train.truth, train.rows):
        return 0
    return round(min(shape[:2]) / 12)


def _between(least: int, value: float, most: int) -> int:
    return max(least, min(round(value), most))
