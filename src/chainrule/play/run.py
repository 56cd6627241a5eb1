"""One network in training, and the moments that it has gone through."""

from __future__ import annotations

from ..network import Network
from ..network.options import check_config
from ..runtime.samples import as_samples
from ..training.config import TrainConfig
from ..training.trainer import Diverged, Trainer
from ..watch.frames import scene
from ..watch.monitor import Monitor
from ..watch.timeline import Timeline
from .design import Design, as_python, optimizer_of
from .problem import Problem


class Run:
    """It takes the very steps that ``fit`` would, but as many at a time as it is asked for."""

    def __init__(self, problem: Problem, design: Design, network: Network) -> None:
        examples, architecture = problem.examples, network.architecture
        config = TrainConfig(optimizer_of(design), batch_size=design.batch_size)
        check_config(architecture, config)
        samples = as_samples(architecture, examples.x, examples.y).subset(examples.training)
        self.python = as_python(problem, design, network)
        self.trainer = Trainer(network.weights, config)
        self.trainer.load(samples, design.batch_size)
        self.monitor = Monitor(network.weights, examples)
        self.timeline = Timeline(self.monitor.moment(0, network.weights))
        self.scene = scene(self.monitor, self.trainer.workspace.steps_per_epoch)
        self.failure: str | None = None

    @property
    def step(self) -> int:
        return self.trainer.state.step

    def advance(self, steps: int) -> None:
        try:
            self.trainer.advance(steps)
            self.trainer.check_weights()
        except Diverged as error:
            self.failure = (
                f"It diverged at step {error.step:,}: the numbers overflowed. Go back with the "
                "slider to see them grow, then lower the learning rate."
            )

    def keep_moment(self) -> None:
        self.timeline.add(self.monitor.moment(self.step, self.trainer.weights))
