"""What the playground holds, and what each command does to it. All open tabs show this one."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, assert_never

from msgspec import structs

from ..auto.options import TrainOptions
from ..data import DataError
from ..network import Network
from ..runtime.lookups import check_indices
from ..watch.examples import Sample
from ..watch.frames import frame
from ..watch.insides import Data
from ..watch.page import saved_page
from . import commands as c
from .built_in import FIRST_DOTS, drawn
from .design import Design, network_of
from .experiments import EXPERIMENTS, problem_named
from .files import read_problem, unpack
from .outline import has_mistake, outline
from .problem import Problem
from .run import Run

USUAL_SPEED = 300  # steps a second
OWN = "own data"  # stands for the data that was named or dropped


class _Own(NamedTuple):
    problem: Problem
    path: str
    options: TrainOptions
    folder: Path | None  # that holds it, if it was dropped


class Playground(ExitStack):
    """Closing it removes the files that were dropped. A command that fails changes nothing."""

    problem: Problem
    run: Run
    number: int  # of the sample that was last chosen
    fields: dict[str, str]  # the sample as text

    def __init__(self, path: str | None = None, options: TrainOptions | None = None) -> None:
        super().__init__()
        self.playing = False
        self.speed: int | None = USUAL_SPEED
        self.before: Data | None = None  # the curves of the last run on this data
        self.experiment: str | None = None
        self._own: _Own | None = None
        self._dropped = self.enter_context(ExitStack())
        if path is None:
            self._use(problem_named("spirals"))
        else:
            self._read(path, options or TrainOptions())

    @property
    def can_train(self) -> bool:
        return not (self.run.failure or has_mistake(self.lines))

    def obey(self, command: c.Command) -> bytes | None:
        match command:
            case c.Play(on):
                self.playing = on
            case c.Step():
                self.playing = False
                if self.can_train:
                    self.run.advance(1)
                    self.keep_moment()
            case c.Speed(steps):
                self.speed = steps
            case c.GoTo(step):
                self.playing, self.moment = False, self.run.timeline.nearest(step)
            case c.Build(design):
                self._start(self.problem, design)
            case c.UseData(name):
                self._use(self._own.problem if name == OWN and self._own else problem_named(name))
            case c.UseTarget(column):
                if not (self._own and column in self._own.problem.columns):
                    raise ValueError(f"the data has no column {column!r}")
                _, path, options, within = self._own
                self._read(path, replace(options, target=column), within)
            case c.UseDots(dots):
                self._use(drawn(dots or FIRST_DOTS))
            case c.UseFiles(files):
                with ExitStack() as kept:
                    folder = Path(kept.enter_context(TemporaryDirectory()), "dropped")
                    self._read(str(unpack(files, folder)), TrainOptions(), folder)
                    self._dropped.close()
                    self._dropped.enter_context(kept.pop_all())
            case c.Try(name):
                self._try(name)
            case c.ChooseSample(number):
                self._choose(number)
            case c.TypeSample(texts):
                if len(texts) != len(self.fields) or not texts:
                    raise ValueError(f"a sample has {len(self.fields)} fields")
                fields = dict(zip(self.fields, texts, strict=True))
                x, network = self.problem.typed(fields), self.run.monitor.architecture
                check_indices(network.forward, [x[None]], network.dtype)
                self.sample, self.fields = Sample("Your own", x), fields
            case c.DrawSample(pixels):
                self.sample = Sample("Your drawing", self.problem.drawn(pixels))
            case c.Fetch(what):
                return self._file(what)
            case _:
                assert_never(command)
        return None

    def keep_moment(self) -> None:
        self.run.keep_moment()
        self.moment = self.run.timeline.latest

    def setup(self) -> Data:
        """What only a command changes."""
        problem, own = self.problem, self._own.problem if self._own else None
        return {
            "data": OWN if problem is own else problem.name,
            "own": own and own.name,
            "name": problem.name,
            "notes": problem.notes,
            "columns": problem.columns,
            "target": problem.target,
            "samples": len(problem.examples.x),
            "hasGiven": bool(problem.given),
            "design": self.design,
            "lines": self.lines,
            "python": self.run.python,
            "experiment": self.experiment,
            "speed": self.speed,
            "number": self.number,
            "fields": list(self.fields.items()),
            "scene": self.run.scene,
            "before": self.before,
        }

    def view(self) -> Data:
        """What training changes too."""
        return {
            "frame": frame(self.run.monitor, self.moment, self.sample),
            "curves": self.run.timeline.curves(),
            "playing": self.playing and self.can_train,
            "canTrain": self.can_train,
            "failure": self.run.failure,
        }

    def _read(self, path: str, options: TrainOptions, folder: Path | None = None) -> None:
        try:
            problem = read_problem(path, options, folder)
        except DataError as error:  # the user knows a dropped file by its name alone
            raise DataError(str(error).replace(f"{folder}{os.sep}", "")) from None
        self._use(problem)
        self._own = _Own(problem, path, options, folder)

    def _use(self, problem: Problem) -> None:
        """Other dots are tried on the same network. Any other data brings its own."""
        old = vars(self).get("problem")
        if old and old.examples.bounds and problem.examples.bounds and not has_mistake(self.lines):
            self._start(problem, self.design)
        else:
            light = problem.examples.kind in ("plane", "curve")
            self._start(problem, Design(problem.layers, lr=0.01 if light else 0.002))
        if self.experiment:
            self.experiment, self.speed = None, USUAL_SPEED

    def _try(self, name: str) -> None:
        if not (experiment := EXPERIMENTS.get(name)):
            raise ValueError(f"there is no experiment {name!r}")
        problem, design = problem_named(experiment.data), experiment.design
        self._start(problem, structs.replace(design, layers=design.layers or problem.layers))
        self.experiment, self.speed, self.playing, self.before = name, experiment.speed, True, None

    def _start(self, problem: Problem, design: Design) -> None:
        """A new run. While the layers have a mistake, the old one waits."""
        lines, layers = outline(problem, design.layers)
        same = problem is vars(self).get("problem")
        if layers:
            run = Run(problem, design, network_of(problem, design, layers))
            if not same or self.run.step:
                self.before = self.run.timeline.curves() if same else None
            self.problem, self.run, self.moment = problem, run, run.timeline.latest
        elif not same:
            mistake = next(f"{line.words}: {line.mistake}" for line in lines if line.mistake)
            raise ValueError(f"{problem.name} is too large for its usual network: {mistake}")
        self.design, self.lines = design, lines
        if not same:
            self._choose(int([*problem.examples.held_out[:1], problem.examples.training[0]][0]))
        elif self.run.monitor.architecture.forward.lookups and not problem.examples.characters:
            self._choose(self.number)  # a sample that was typed may be no index

    def _choose(self, number: int) -> None:
        self.sample, self.number = self.problem.examples.sample(number), number
        self.fields = self.problem.fields(number)

    def _file(self, what: str) -> bytes:
        run, problem = self.run, self.problem
        self.playing = False
        if what == "why":
            run.monitor.load(self.moment.weights)
            return run.monitor.trace(self.sample).html().encode(errors="replace")
        if what == "page":
            experiment = EXPERIMENTS.get(self.experiment or "")
            title, text = (experiment.title, experiment.text) if experiment else (problem.name, "")
            page = saved_page(title, text, run.scene, run.monitor, run.timeline, self.sample)
            return page.encode(errors="replace")
        with TemporaryDirectory() as folder:
            problem.keepsake(Network.of(self.moment.weights)).save(path := Path(folder, "model"))
            return path.read_bytes()
