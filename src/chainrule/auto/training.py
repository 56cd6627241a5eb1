"""``train``: from a user's files to a model and an honest score."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from time import perf_counter
from typing import Any

import numpy as np

from ..arrays import Array
from ..data import Data, Reading
from ..data.encoding.targets import Classes, Target
from ..io import check_writable
from ..io.disk import FilePath
from ..network import Network
from ..network.profile import Profile
from ..nn.optimizers import AdamW
from ..training.checkpoint import Checkpoint
from ..training.distributed import Ranks
from ..training.fingerprint import fingerprint
from ..training.history import History
from ..training.stopping import EarlyStopping
from .defaults.cross_validation import Rehearsal
from .defaults.hyperparameters import Plan, make_plan
from .defaults.networks import build
from .defaults.threshold import best_threshold, needs_threshold
from .model import Model, scores_of
from .options import Choices
from .record import Record
from .saving import Saving
from .scores import Outcome, verdict
from .splits.leaks import leak_warning
from .splits.preparing import Prepared, learned_keys, prepare
from .splits.seen import Seen

Say = Callable[[str], None]
LOG_SECONDS = 2.0


def train(
    data: Data,
    target: str | Sequence[str] | None = None,
    *,
    out: FilePath | None = None,
    resume: bool = False,
    report: FilePath | None = None,
    verbose: bool = True,
    comm: Any = None,
    **options: Any,
) -> Model:
    """Train on a table, a folder of images or arrays, and score on data held out from that.

    Args:
        data: a path, a DataFrame, or arrays ``(x, y)``.
        target: the column to predict, for a table; or several, of numbers.
        out: a file to save to, as training goes and at the end; ``resume`` goes on from it.
        report: an HTML page to write.
        verbose: tell on standard error what was found in the data, and what was chosen.
        comm: an mpi4py communicator whose ranks share each batch.
        options: those of ``chainrule train``, such as ``layers``, ``epochs``, ``test``, ``group``.
    """

    def say(line: str) -> None:
        if verbose and not (comm and comm.Get_rank()):
            print(line, file=sys.stderr)

    choices = as_choices({"target": target, **options})
    model = Job(choices, out, resume, report, say, None if verbose else False, comm).run(data).model
    for line in verdict(model.scores, model.target, "held-out samples") + leak_warning(
        model.record.leaks
    ):
        say(line)
    return model


def as_choices(options: Mapping[str, Any]) -> Choices:
    names = {field.name for field in fields(Reading)}
    if unknown := options.keys() - names - {field.name for field in fields(Choices)}:
        raise TypeError(f"train() has no option {min(unknown)!r}")
    reading = Reading(**{name: options[name] for name in names & options.keys()})
    return Choices(**{name: options[name] for name in options.keys() - names}, reading=reading)


@dataclass(frozen=True)
class Result:
    model: Model
    data: Prepared
    plan: Plan
    outcome: Outcome
    out: str | None

    def profile(self, threads: int | None) -> Profile:
        """Of a step like this run's."""
        part, batch = self.data.train, self.plan.batch_size
        rows = part.rows[: 64 * batch]
        x, y = part.x[rows], self.model.for_network(part.truth[rows])
        return self.model.network.profile(
            x, y, batch_size=batch, optimizer=AdamW(), threads=threads
        )


@dataclass(frozen=True)
class Job:
    choices: Choices
    out: FilePath | None
    resume: bool
    report: FilePath | None
    say: Say
    progress: bool | None
    comm: Any
    earlier: Sequence[str] = ()  # files to resume from in place of ``out``, newest first

    def run(self, given: Data) -> Result:
        ranks, choices = Ranks(self.comm), self.choices
        for path in (self.out, self.report):
            if path is not None and not ranks.rank:
                check_writable(path)
        data = prepare(given, choices, self.say)
        network, layers = build(choices.layers, data, choices.seed)
        self.say(f'Network: --layers "{layers}" ({_parameters(network):,} parameters)')
        model = Model(network, data.inputs, data.target)
        plan, y = make_plan(choices, data, network, layers), model.for_network(data.train.truth)
        rows, validation = _divide(data, plan, model, y)
        sizes = {
            "training": rows,
            "validation": validation and validation[1],
            "test": data.test.rows,
        }
        self.say(
            f"Split: {', '.join(f'{len(v):,} {k}' for k, v in sizes.items() if v is not None)}"
        )
        rehearsal = None if validation else Rehearsal(network, data, y, choices.threads)
        kept = f"the {'best' if plan.keeps_best else 'last'} epoch is kept"
        how = kept if validation else "on all training samples"
        if rehearsal and rehearsal.folds and choices.weight_decay is None:
            plan = replace(plan, weight_decay=ranks.agree(rehearsal.best_decay(plan)))
            how = "the decay is cross-validated"
        self.say(f"Training: {plan.flags()} (AdamW, one cycle; {how})")

        name = os.path.basename(data.train.name)  # a model is passed around; its path is private
        seen = fingerprint(data.train.x)
        run = fingerprint([seen, y, rows, plan, choices.seed])
        model.record = Record(
            name, seen, run, plan.layers, plan.flags(), len(rows), leaks=data.leaks
        )
        saving = ranks.agree(None if ranks.rank else self._saving(model.record))
        if finished := ranks.agree(saving.finished(run) if saving and not ranks.rank else None):
            self.say("It has finished training already")
            model = finished
        else:
            with saving.stoppable() if saving else nullcontext():
                history = self._fit(model, plan, data.train.x, y, rows, validation, saving)
                rehearsed = bool(self.report and rehearsal and rehearsal.folds)
                curves = rehearsal.curves(plan) if rehearsal and rehearsed else history
                model.record = replace(
                    model.record.with_curves(curves, rehearsed), trained=_seen(data)
                )
                model.target = ranks.agree(
                    _with_threshold(model, data, plan, validation, rehearsal)
                )
        outcome = model.outcome(data.test)
        model.set_scores(scores_of(data.test, outcome))
        if saving and not ranks.rank:
            saving.finish(model)
        if self.report is not None and not ranks.rank:
            from .report import write_report

            write_report(self.report, model, data.test, outcome, held_out=True)
        return Result(model, data, plan, outcome, saving.out if saving else None)

    def _saving(self, record: Record) -> Saving | None:
        if self.out is None:
            return None
        saving = Saving.choose(os.fspath(self.out), self.resume, self.earlier, record)
        if self.resume and os.path.exists(saving.checkpoint):
            self.say(f"Resuming {saving.checkpoint}")
        elif self.resume:
            self.say(f"There is no {saving.out} yet: starting afresh")
        return saving

    def _fit(
        self,
        model: Model,
        plan: Plan,
        x: Array,
        y: Array,
        rows: Array,
        validation: tuple[Array, Array] | None,
        saving: Saving | None,
    ) -> History:
        watched = self.progress is None and validation and not (sys.stderr and sys.stderr.isatty())
        return model.network.fit(
            x,
            y,
            rows=rows,
            **plan.fit_options(),
            validation=validation,
            # The rate falls until the last epoch, so the run is never cut short.
            early_stopping=EarlyStopping(plan.epochs) if validation and plan.keeps_best else None,
            callback=_log(self.say, plan.epochs)
            if watched and "ipykernel" not in sys.modules
            else None,
            # Where it is enough, one thread reuses the code that the rehearsal compiled.
            threads=self.choices.threads or (1 if not validation and plan.is_light else None),
            progress=self.progress,
            checkpoint=Checkpoint(saving.checkpoint, model.extra()) if saving else None,
            resume=self.resume,
            comm=self.comm,
        )


def _divide(
    data: Prepared, plan: Plan, model: Model, y: Array
) -> tuple[Array, tuple[Array, Array] | None]:
    """The rows to train on, and the samples to validate on."""
    if given := data.validation:
        return data.train.rows, (given.x[given.rows], model.for_network(given.truth[given.rows]))
    if not (plan.validation_share and data.splitter.can_split(data.train.rows)):
        return data.train.rows, None
    kept, held = data.splitter.split(data.train.rows, plan.validation_share)
    return kept, (data.train.x[held], y[held])


def _seen(data: Prepared) -> Seen:
    keys = learned_keys(data.train, data.validation, data.repeats)
    return Seen.of(data.train.x, data.train.rows, keys, data.repeats.chance)


def _with_threshold(
    model: Model,
    data: Prepared,
    plan: Plan,
    validation: tuple[Array, Array] | None,
    rehearsal: Rehearsal | None,
) -> Target:
    target, train = data.target, data.train
    if not (isinstance(target, Classes) and needs_threshold(target, train.truth[train.rows])):
        return target
    if validation:
        answers, y = model.answers(validation[0]), validation[1]
        truth = y if y.ndim == 1 else y.argmax(axis=1)
    elif rehearsal and rehearsal.folds:
        rows, answers = rehearsal.out_of_fold(plan)
        truth = train.truth[rows]
    else:
        return target
    return replace(target, threshold=best_threshold(answers[:, target.rare], truth == target.rare))


def _parameters(network: Network) -> int:
    return sum(int(np.prod(t.shape)) for t in network.architecture.forward.parameters)


def _log(say: Say, epochs: int) -> Callable[[int, dict[str, float]], None]:
    """In place of the bar, where standard error is a file."""
    last = perf_counter()

    def log(epoch: int, metrics: dict[str, float]) -> None:
        nonlocal last
        if perf_counter() - last >= LOG_SECONDS:
            last = perf_counter()
            say(f"epoch {epoch}/{epochs}: " + ", ".join(f"{k} {v:.4g}" for k, v in metrics.items()))

    return log
