"""The default for tables: an ensemble of small gated networks, on embeddings of the columns."""

from __future__ import annotations

import numpy as np

from ...arrays import Array
from ...data.encoding.columns import Category
from ...data.encoding.table_inputs import TableInputs
from ...data.encoding.targets import Classes, Quantities
from ...network import Network
from ...nn.events import Declared
from ...nn.layer import Layer
from ...nn.layers import Dense, Dropout, Ensemble, GatedDense, Rescale, Softmax, TableEmbedding
from ..splits.preparing import Splits
from .steps import find_steps

NAME = "ensemble"
WIDTH, DEPTH, DROPOUT = 64, 3, 0.15
LR, LEAST_DECAY, WEAK_DECAY = 0.025, 0.01, 0.1
LONG_RUN_LR = 0.01  # many steps at the usual rate make the loss jump
BINS, STEPS = 16, 16
FEW_NUMBERS = 16  # these get wider embeddings
MOST_NUMBERS = 64  # a wider table has too few rows for a function of each column
MOST_ONE_HOT = 16  # a category with more levels gets an embedding
MOST_CELLS = 1 << 22  # that are looked at to place the bins and steps
WORK = 6e10  # parameters × samples × epochs of all members together, where their number allows
LEAST_MEMBERS, MOST_MEMBERS = 3, 8


def usual_epochs(samples: int) -> int:
    return max(4, round(min(150, 100 * (1000 / samples) ** 0.37, 4e6 / samples)))


def suits(data: Splits) -> bool:
    return len(data.inputs.shape) == 1 and isinstance(data.target, Classes | Quantities)


class TableLearner:
    """Makes untrained networks for some data, with their bins and steps placed on given rows."""

    def __init__(self, data: Splits, seed: int) -> None:
        if not suits(data):
            raise ValueError(f"{NAME} is for rows that have one class or some quantities")
        self.data, self.seed = data, seed
        x = np.sort(data.train.x[self._sample(data.train.rows)], axis=0)
        is_number, runs = (x[1:] != x[:-1]).sum(axis=0) > 1, []
        if isinstance(inputs := data.inputs, TableInputs):
            for column, block in zip(inputs.columns, inputs.blocks().values(), strict=True):
                if isinstance(column, Category):
                    is_number[block] = False
                    runs += [(block.start, block.stop)] * (len(column.levels) > MOST_ONE_HOT)
        self.numbers = np.flatnonzero(is_number)
        binned = len(self.numbers) * (len(self.numbers) <= MOST_NUMBERS)
        steps, width = STEPS * bool(is_number.any()), 4 if binned <= FEW_NUMBERS else 2
        self.embedding = TableEmbedding(binned, BINS, steps, tuple(runs), width)

    def member(self, rows: Array) -> Network:
        """One member alone, which is enough to compare weight decays."""
        return self._adapted(self._layers(), rows)

    def ensemble(self, rows: Array) -> Network:
        size = Network(self._layers(), self.data.inputs.shape).weights.flat.size
        members = round(WORK / (size * len(rows) * usual_epochs(len(rows))))
        members = min(max(members, LEAST_MEMBERS), MOST_MEMBERS)
        return self._adapted([Ensemble(self._layers(), members)], rows)

    def _layers(self) -> list[Layer]:
        last = Dense(self.data.target.size, init=0.0)
        if isinstance(self.data.target, Classes):
            return [self.embedding, *[GatedDense(WIDTH), Dropout(DROPOUT)] * DEPTH, last, Softmax()]
        # Dropout's noise would blur a precise quantity, and small inputs give it finer steps.
        return [self.embedding, *[GatedDense(WIDTH)] * DEPTH, Rescale(0.25), last]

    def _sample(self, rows: Array) -> Array:
        most = max(MOST_CELLS // self.data.inputs.shape[0], 100)
        return np.random.default_rng(self.seed).permutation(rows)[:most]

    def _adapted(self, layers: list[Layer], rows: Array) -> Network:
        network = Network(layers, self.data.inputs.shape, seed=self.seed)
        rows = self._sample(rows)
        x = self.data.train.x[rows].astype(np.float32, copy=False)
        values = self._scaling(x[:, self.numbers])
        if self.embedding.numbers:
            values |= self._bins(x[:, self.numbers])
        if self.embedding.steps:
            values |= self._steps(x, self.data.train.truth[rows])
        events = network.architecture.forward.placed[0].events
        names = {event.stem: event.tensor.name for event in events if isinstance(event, Declared)}
        network.statistics.update({names[stem]: array for stem, array in values.items()})
        return network

    def _scaling(self, numbers: Array) -> dict[str, Array]:
        """By median and quartiles, which outliers do not move."""
        centre, factor = np.zeros(self.data.inputs.shape), np.ones(self.data.inputs.shape)
        low, centre[self.numbers], high = np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, np.ptp(numbers, axis=0) / 2)
        factor[self.numbers] = 1 / np.maximum(spread, 1e-6)
        return {"centre": centre, "factor": factor}

    def _bins(self, numbers: Array) -> dict[str, Array]:
        """Each holds the same share of the rows. The ends are rounded, to hide the extremes."""
        edges = np.quantile(numbers, np.linspace(0, 1, BINS + 1), axis=0).T
        edges[:, 0], edges[:, -1] = np.floor(edges[:, 0]), np.ceil(edges[:, -1])
        low, width = edges[:, :-1], np.diff(edges)
        slope = (width > 0) / np.maximum(width, 1e-6)
        usual = np.clip((numbers[:2000, :, None] - low) * slope, 0, 1).mean(axis=0)
        pick = self._pick(self.numbers)
        return {"pick_number": pick, "low": low, "slope": slope, "ramp_mean": usual}

    def _steps(self, x: Array, truth: Array) -> dict[str, Array]:
        """A step that the tree leaves unused tests no input, and is always 0."""
        if isinstance(self.data.target, Classes):
            commonest = np.argsort(-np.bincount(truth), kind="stable")[:64]
            y = truth[:, None] == commonest[: 1 if len(commonest) == 2 else None]
        else:
            y = self.data.target.for_network(truth, self.data.target.size, False)
        inputs, thresholds = np.full(STEPS, -1), np.zeros(STEPS, np.float32)
        for place, step in enumerate(find_steps(x, y, self.numbers, STEPS)):
            inputs[place], thresholds[place] = step
        usual = (x[:, inputs] > thresholds).mean(axis=0) * (inputs >= 0)
        return {"pick_tested": self._pick(inputs), "threshold": thresholds, "step_mean": usual}

    def _pick(self, inputs: Array) -> Array:
        return np.asarray(inputs[:, None] == np.arange(self.data.inputs.shape[0]), np.float32)
