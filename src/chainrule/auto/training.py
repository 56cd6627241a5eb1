"""``train``: from a user's files to a model and an honest score."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from msgspec import structs

from ..arrays import Array
from ..data import Data
from ..data.encoding.masks import Masks
from ..data.encoding.targets import Classes, TargetEncoding
from ..data.wording import flag, option
from ..io.disk import FilePath
from ..network import Network
from ..training.checkpoint import Checkpoint
from ..training.fingerprint import fingerprint
from ..training.history import History
from ..training.stopping import EarlyStopping
from .analysis.findings import Findings
from .analysis.fold_findings import findings_by_folds
from .continuing import continued, inherited_from, model_to_start_from, with_fixed_decay
from .defaults.cross_validation import CrossValidation
from .defaults.hyperparameters import Hyperparameters, with_decay
from .defaults.networks import stand_in
from .defaults.start import Start
from .defaults.threshold import best_threshold, needs_threshold
from .metrics.verdict import Headline, verdict
from .model import Model
from .options import TrainOptions
from .record import Curve, Record
from .report import write_report
from .run import Run
from .saving import Saving
from .segmentation.crops import fit_on_crops
from .splits.folds import final_and_folds
from .splits.leaks import describe_leaks
from .splits.preparing import Splits, prepare, prepare_all
from .splits.seen import Seen
from .transfer.backbones import Backbones
from .transfer.trials import choose_start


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
    if unknown := options.keys() - {field.name for field in fields(TrainOptions)}:
        raise TypeError(f"train() has no option {min(unknown)!r}")
    tell = partial(print, file=sys.stderr) if verbose else None
    run = Run(tell=tell, out=out, resume=resume, report=report, comm=comm)
    model = pipeline(data, TrainOptions(target=target, **options), run).model
    run.say(*verdict(model.scores, model.target, "held-out samples"))
    run.say(*describe_leaks(model.record.leaks))
    return model


@dataclass(frozen=True)
class Recipe:
    """What the network is fitted to, and how. On frozen features, that network is the head."""

    network: Network
    splits: Splits
    y: Array  # the network's targets, for every row
    rows: Array  # to train on
    validation: tuple[Array, Array] | None
    cross_validation: CrossValidation | None  # in place of ``validation``, for small data
    hyper: Hyperparameters


@dataclass(frozen=True)
class Result:
    model: Model
    recipe: Recipe
    findings: Findings
    out: str | None


def pipeline(data: Data, options: TrainOptions, run: Run) -> Result:
    run.check_paths()
    old = model_to_start_from(options)
    options = with_fixed_decay(options) if old else options
    backbones = Backbones(options, run)
    splits = prepare(data, options, run.say, backbones.shape_for, inherited_from(old))
    splits, folds = final_and_folds(splits, options)

    def trained(splits: Splits, run: Run) -> tuple[Model, Recipe, Saving | None]:
        backbones.run = run
        start = continued(old, splits, backbones) if old else choose_start(splits, backbones)
        return _trained(start, splits, options, run)

    model, recipe, saving = trained(splits, run)
    if options.folds or options.refit:
        quiet = Run(tell=None, comm=run.comm)
        scored = _scored(folds, lambda fold: trained(fold, quiet)[0], options, run)
        findings = findings_by_folds(model, splits.train, splits.test, scored)
    else:
        findings = Findings(model, splits.test, held_out=True)
    model.set_scores(findings)
    if saving and run.is_first:
        saving.finish(model)
    if run.report is not None and run.is_first:
        write_report(run.report, findings)
    return Result(model, recipe, findings, saving.out if saving else None)


def train_on_all(data: Data, options: TrainOptions) -> Model:
    """Quietly, and with no test part, for a caller that does its own scoring."""
    run = Run(tell=None)
    splits = prepare_all(data, options, run.say)
    return _trained(Start.of(options.layers, splits, options), splits, options, run)[0]


def _scored(
    folds: Iterable[Splits], train: Callable[[Splits], Model], options: TrainOptions, run: Run
) -> Iterator[Findings]:
    """Each fold gets a model of its own, with every default chosen anew."""
    for number, fold in enumerate(folds, 1):
        findings = Findings(train(fold), fold.test, held_out=True)
        top = Headline.of(findings.scores())
        name = f"Fold {number} of {options.folds}" if options.folds else "Without the test samples"
        run.say(f"{name}: {top.name} {top.value:{top.form}} on {len(fold.test.rows):,} samples")
        yield findings


def _trained(
    start: Start, splits: Splits, options: TrainOptions, run: Run
) -> tuple[Model, Recipe, Saving | None]:
    network, layers = start.network, start.hyper.layers
    parameters = sum(tensor.size for tensor in network.architecture.forward.parameters)
    which = " in its head" if start.body else ""
    run.say(f"Network: {option('layers', layers)} ({parameters:,} parameters{which})")
    model = Model(network, start.splits.inputs, splits.target)

    recipe = _recipe(model, start, options, run)
    model.record = record = _record(splits, recipe, options.seed)

    saving = run.on_first(lambda: run.saving(record))
    if finished := run.on_first(lambda: saving.finished(record.run) if saving else None):
        run.say("It has finished training already")
        model = finished
    else:
        with saving.stoppable() if saving else nullcontext():
            # A head is no model without its body, and takes too little time to need a checkpoint.
            _fit(model, recipe, None if start.body else saving, options.threads, run)
            target = run.agree(_with_threshold(model, recipe))
        network = start.whole(splits.inputs.shape) if start.body else network
        record = structs.replace(model.record, trained=_seen(splits))
        model = Model(network, splits.inputs, target, record)
    return model, recipe, saving


def _recipe(model: Model, start: Start, options: TrainOptions, run: Run) -> Recipe:
    """Choose either samples to validate on, or cross-validation and by that the decay."""
    splits, hyper = start.splits, start.hyper
    rows, y, validation = splits.train.rows, model.for_network(splits.train.truth), None
    if given := splits.validation:
        validation = given.x[given.rows], model.for_network(given.truth[given.rows])
    elif hyper.validation_share and splits.splitter.can_split(rows):
        rows, held = splits.splitter.split(rows, hyper.validation_share)
        validation = splits.train.x[held], y[held]
    validated = f"{len(validation[1]):,} validation, " if validation else ""
    run.say(f"Split: {len(rows):,} training, {validated}{len(splits.test.rows):,} test")

    search, how = None, "on all training samples"
    if validation:
        how = f"the {'best' if hyper.keeps_best else 'last'} epoch is kept"
    elif splits.splitter.can_split(rows):
        untrained = stand_in(model.network, hyper.layers, splits)
        search = CrossValidation(untrained, splits, y, options.threads)
        if options.weight_decay is None:
            hyper = with_decay(hyper, run.agree(search.best_decay(hyper)), splits, options)
            how = "the decay is cross-validated"
    run.say(f"Training: {hyper.as_options(option)} (AdamW, one cycle; {how})")
    return Recipe(model.network, splits, y, rows, validation, search, hyper)


def _record(splits: Splits, recipe: Recipe, seed: int) -> Record:
    train, hyper = splits.train, recipe.hyper
    name = os.path.basename(train.name)  # a model is passed around, and its path is private
    seen = fingerprint(train.x)
    run = fingerprint([seen, recipe.y, recipe.rows, hyper, seed])
    flags, leaks = hyper.as_options(flag), splits.leaks
    return Record(name, seen, run, hyper.layers, flags, len(recipe.rows), leaks=leaks)


def _fit(
    model: Model, recipe: Recipe, saving: Saving | None, threads: int | None, run: Run
) -> None:
    """Train the network, and record its learning curves."""
    splits, hyper, validation = recipe.splits, recipe.hyper, recipe.validation
    fit: Callable[..., History] = model.network.fit
    if isinstance(model.target, Masks):
        fit = partial(fit_on_crops, model.network)
    history = fit(
        splits.train.x,
        recipe.y,
        rows=recipe.rows,
        **hyper.fit_options(),
        validation=validation,
        # The rate falls until the last epoch, so the run is never cut short.
        early_stopping=EarlyStopping(hyper.epochs) if validation and hyper.keeps_best else None,
        callback=run.epoch_log(hyper.epochs) if validation else None,
        # Where it is enough, one thread reuses the code that cross-validation compiled.
        threads=threads or (1 if not validation and hyper.is_light else None),
        progress=None if run.tell else False,
        checkpoint=Checkpoint(saving.checkpoint, model.extra()) if saving else None,
        resume=run.resume and (saving is not None or run.out is None),
        comm=run.comm,
    )
    if search := recipe.cross_validation if run.report else None:
        history = search.curves(hyper)  # for the report, which wants a validation curve
    model.record = structs.replace(
        model.record,
        curves=Curve.all_of(history),
        rehearsed=search is not None,
        best_epoch=history.best_epoch,
    )


def _seen(splits: Splits) -> Seen:
    train = splits.train
    seen = Seen.of(train.x, train.rows, splits.learned_keys(), splits.duplicates.chance)
    return seen.after(splits.inherited.seen) if splits.inherited else seen


def _with_threshold(model: Model, recipe: Recipe) -> TargetEncoding:
    target, train = model.target, recipe.splits.train
    if not (isinstance(target, Classes) and needs_threshold(target, train.truth[train.rows])):
        return target
    if recipe.validation:
        answers, y = model.answers(recipe.validation[0]), recipe.validation[1]
        truth = y if y.ndim == 1 else y.argmax(axis=1)
    elif recipe.cross_validation:
        rows, answers = recipe.cross_validation.out_of_fold(recipe.hyper)
        truth = train.truth[rows]
    else:
        return target
    threshold = best_threshold(answers[:, target.rare], truth == target.rare)
    return structs.replace(target, threshold=threshold)
