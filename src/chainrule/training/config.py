"""The options that decide what a training step does."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..nn.checks import flag, number, positive, whole
from ..nn.optimizers import Adam, Optimizer
from ..runtime.resources import MAX_THREADS


@dataclass(frozen=True)
class Augment:
    """Random changes to each training image, new in every epoch.

    ``flip`` mirrors half of them left to right. ``shift`` moves each by up to so many pixels down
    and across, and repeats the edge into the gap.
    """

    flip: bool = False
    shift: int = 0

    def __post_init__(self) -> None:
        flag("flip", self.flip)
        if whole("shift", self.shift, 0) > 1 << 20:
            raise ValueError(f"a shift of {self.shift} pixels is larger than any image")


@dataclass(frozen=True)
class TrainConfig:
    """All that a step depends on, besides the network and the data. See ``Network.fit``."""

    optimizer: Optimizer = field(default_factory=Adam)
    epochs: int = 1
    batch_size: int = 32
    shuffle: bool = True
    threads: int | None = None
    clip_norm: float | None = None
    class_weights: tuple[float, ...] | None = None
    label_smoothing: float = 0.0
    frozen: frozenset[str] = frozenset()
    augment: Augment | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.optimizer, Optimizer):
            raise TypeError(f"optimizer must be one such as Adam(1e-3), not {self.optimizer!r}")
        if not isinstance(self.augment, Augment | None):
            raise TypeError(f"augment must be an Augment(flip, shift), not {self.augment!r}")
        flag("shuffle", self.shuffle)
        whole("epochs", self.epochs, 0)
        whole("batch_size", self.batch_size)
        number("label_smoothing", self.label_smoothing, 0, 1)
        check_threads(self.threads)
        if self.clip_norm is not None:
            positive("clip_norm", self.clip_norm)


def check_threads(threads: int | None) -> int | None:
    if threads is not None and whole("threads", threads) > MAX_THREADS:
        raise ValueError(f"threads must be at most {MAX_THREADS}, not {threads}")
    return None if threads is None else int(threads)
