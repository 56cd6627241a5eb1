"""The options that decide a model. Whatever is None follows from the data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..data import Data, DataError, Dataset, Images, Reading
from ..data.datasets import table_of
from ..data.encoding.targets import TASKS
from ..data.wording import option
from ..nn.checks import number, positive, whole
from ..nn.layer import Layer
from ..nn.schedules import Schedule


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Reading):
    target: str | Sequence[str] | None = None
    task: str | None = None
    test: Data = None
    test_share: float = 0.2
    split: str | None = None
    group: str | None = None
    folds: int | None = None
    refit: bool = False
    start: Any = None  # a model, or its file
    ignore: Sequence[str] = ()
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    size: int | None = None
    layers: str | Sequence[Layer] | None = None
    epochs: int | None = None
    batch_size: int | None = None
    lr: float | Schedule | None = None
    weight_decay: float | None = None
    shift: int | None = None
    flip: bool = False
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task not in (None, *TASKS):
            raise ValueError(
                f"task must be {', '.join(TASKS[:-1])} or {TASKS[-1]}, not {self.task!r}"
            )
        if self.split not in (None, "random", "time"):
            raise ValueError(f"split must be random or time, not {self.split!r}")
        whole("the seed", self.seed, 0)
        for name in ("epochs", "batch_size", "size", "threads", "shift"):
            if (value := getattr(self, name)) is not None:
                whole(name.replace("_", " "), value, int(name != "shift"))
        if self.folds is not None:
            whole("the number of folds", self.folds, 2)
        if not 0 < number("the test share", self.test_share) < 1:
            raise ValueError(f"the test share must be between 0 and 1, not {self.test_share}")
        if not isinstance(self.lr, Schedule | None):
            positive("the learning rate", self.lr)
        if self.weight_decay is not None:
            number("the weight decay", self.weight_decay, 0)
        for name in ("ignore", "numeric", "categorical"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, (getattr(self, name),))

    @property
    def targets(self) -> list[str]:
        given = self.target
        several = isinstance(given, Iterable) and not isinstance(given, str)
        return [] if given is None else list(map(str, given if several else [given]))

    def check_fits(self, dataset: Dataset) -> None:
        """An option that this kind of data has no use for is a mistake, never passed over."""
        kinds: dict[str, str] = {}
        if not isinstance(dataset, Images):
            kinds |= dict.fromkeys(["size", "masks"], "folders of images")
        if table_of(dataset) is None:
            names = ["target", "group", "ignore", "numeric", "categorical", "images"]
            kinds |= dict.fromkeys(names, "tables")
        if self.masks:
            kinds |= dict.fromkeys(["target", "task"], "data without masks")
        for name, kind in kinds.items():
            if getattr(self, name):
                raise DataError(f"{dataset.name}: {option(name)} is only for {kind}")
