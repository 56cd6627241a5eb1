"""Where the time of a training step goes, equation by equation."""

from __future__ import annotations

from dataclasses import dataclass
from time import perf_counter

from ..compiler.peak import peak_flops
from ..nn.graphs.summary import table
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from ..training.config import TrainConfig
from ..training.trainer import Trainer

SECONDS = 0.5
SHOWN = 0.005  # the least share of a step that gets a line of its own


@dataclass(frozen=True)
class Entry:
    name: str  # the tensors that are computed together
    seconds: float  # in each step
    flops: int  # twice the multiply-adds that are really done, in each step


@dataclass(frozen=True)
class Profile:
    entries: tuple[Entry, ...]  # in the order in which they run
    step_seconds: float
    threads: int
    peak: float  # operations a second on this many threads, as measured

    def __repr__(self) -> str:
        shown = [entry for entry in self.entries if entry.seconds >= SHOWN * self.step_seconds]
        shown.append(Entry("the rest", self.step_seconds - sum(e.seconds for e in shown), 0))
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        shown.append(
            Entry(f"a step, on {threads}", self.step_seconds, sum(e.flops for e in self.entries))
        )
        rows = [["equations", "µs", "of step", "GFLOP/s", "of peak"]]
        for entry in shown:
            rate = entry.flops / entry.seconds if entry.flops else 0
            name = entry.name if len(entry.name) <= 60 else entry.name[:59] + "…"
            speed = [f"{rate / 1e9:.1f}", f"{rate / self.peak:.0%}"] if rate else ["", ""]
            rows.append(
                [
                    name,
                    f"{entry.seconds * 1e6:,.1f}",
                    f"{entry.seconds / self.step_seconds:.0%}",
                    *speed,
                ]
            )
        return table(rows, left=1)


def profile(weights: Weights, samples: Samples, config: TrainConfig) -> Profile:
    """Train a copy of the weights for a moment, with a counter on each fused loop."""
    trainer = Trainer(weights.copy(), config, timed=True)
    trainer.load(samples, config.batch_size)
    workspace = trainer.workspace
    trainer.advance(1)
    workspace.ticks[...] = 0
    began = perf_counter()
    while perf_counter() - began < SECONDS:
        trainer.advance(trainer.steps_per_call())
    step_seconds = (perf_counter() - began) / (trainer.state.step - 1)
    ticks = workspace.ticks.sum(axis=0)
    times = (ticks / ticks.sum() * step_seconds).tolist()
    work = [*workspace.binary.tasks, ("waiting for other threads", 0)]
    entries = (
        Entry(name, time, 2 * count) for (name, count), time in zip(work, times, strict=False)
    )
    peak = workspace.threads * peak_flops(workspace.executable.target, weights.dtype)
    return Profile(tuple(entries), step_seconds, workspace.threads, peak)
