"""Choosing how to learn from images, by trying each way on part of the training samples.

Frozen features are tried first, since that trial leaves next to nothing to do if they win. The
test samples play no part.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...data.datasets import SAMPLE_NAME
from ...data.encoding.masks import Masks
from ...data.encoding.targets import Classes
from ...training.fingerprint import fingerprint
from ...training.trainer import Diverged
from ..defaults.cross_validation import FOLDS, CrossValidation
from ..defaults.networks import stand_in
from ..defaults.start import Start
from ..metrics.scores import Evaluation
from ..metrics.verdict import Headline
from ..model import Model
from ..pretrained_spec import FROZEN, Choice
from ..segmentation.unet import start_unet
from ..splits.preparing import Splits
from .backbones import Backbones
from .candidates import from_scratch, frozen, tuned
from .duration import expected

MOST_TRAINED, MOST_JUDGED = 4000, 1000  # samples in a trial
FEW_MISTAKES = 3  # no rival could be shown to beat so few, among the samples that judge a trial
GOOD = 0.9  # the least accuracy at which few mistakes are trusted, however few the samples
MARGIN = 0.5  # standard errors by which a rival must beat frozen features


def choose_start(data: Splits, backbones: Backbones) -> Start:
    options, run = backbones.options, backbones.run
    if isinstance(data.target, Masks):
        return start_unet(data, options)
    first_try = data.train.name == SAMPLE_NAME and not backbones.asked  # it needs no network
    if first_try or not (usable := backbones.choices(data.inputs.shape, len(data.train.x))):
        return Start.of(options.layers, data, options)
    choices: Sequence[Choice | None] = usable if backbones.asked else [*usable, None]
    if begun := run.on_first(lambda: run.resumed_layers(fingerprint(data.train.x))):
        choices = [choice for choice in usable if str(choice) == begun] or choices[-1:]
    starts = _starts(choices, data, backbones)
    best = next(starts)
    if len(choices) > 1 and (data.validation or data.splitter.can_split(data.train.rows)):
        best = _winner(best, starts, backbones)
    if not best.body:
        images = best.hyper.epochs * len(data.train.rows)
        time = expected(best.network, images, options.threads, run, training=True)
        run.say(f"Chosen: {_name(best)}, which takes {time} to train")
    return best


def _starts(choices: Sequence[Choice | None], data: Splits, given: Backbones) -> Iterator[Start]:
    """Each is made, and downloaded, only when its turn comes. None stands for from scratch."""
    for choice in choices:
        if choice is None:
            yield from_scratch(data, given)
        elif len(choices) == 1 or given.fetch(choice.name):
            yield (frozen if choice.way == FROZEN else tuned)(choice, data, given)


def _winner(first: Start, rivals: Iterator[Start], backbones: Backbones) -> Start:
    run, judged = backbones.run, _trial(first, backbones)
    best, usual = first, _losses(judged)
    if run.agree(_is_unbeatable(first, judged, backbones)):
        run.say(f"Chosen: {_name(first)}, which leaves too few mistakes for another to beat it")
        return first
    least = np.inf
    for rival in rivals:
        try:
            excess = _losses(_trial(rival, backbones)) - usual
        except Diverged:
            continue
        clear = excess.mean() + MARGIN * excess.std() / len(excess) ** 0.5 < 0
        if run.agree(bool(clear and excess.mean() < least)):
            best, least = rival, excess.mean()
    if best is first:
        run.say(f"Chosen: {_name(first)}, since no other did clearly better")
    return best


def _trial(start: Start, backbones: Backbones) -> Evaluation:
    """A run of half the length, judged on the data's validation part or a fifth of its samples."""
    options, run, data, hyper = backbones.options, backbones.run, start.splits, start.hyper
    rows, judge = data.train.rows, data.validation
    if judge is None:
        rows, held = data.splitter.split(rows, 1 / FOLDS)
        judge = replace(data.train, rows=held)
    rows, held = _at_most(MOST_TRAINED, rows), _at_most(MOST_JUDGED, judge.rows)
    model = Model(copy(start.network), data.inputs, data.target)
    if not start.body:
        hyper = replace(hyper, epochs=-(-hyper.epochs // 2))
        time = expected(model.network, hyper.epochs * len(rows), options.threads, run, True)
        run.say(f"Trying {_name(start)}, {time}")
    model.network.fit(
        data.train.x,
        model.for_network(data.train.truth),
        rows=rows,
        **hyper.fit_options(),
        threads=options.threads or (1 if hyper.is_light else None),
        progress=None if run.tell and not start.body else False,
        comm=run.comm,
    )
    judged = Evaluation(data.target, judge.x, held, judge.truth[held], model.answers(judge.x[held]))
    top = Headline.of(judged.scores())
    run.say(f"  {top.name} {top.value:{top.form}} on {len(held):,} validation samples")
    return judged


def _is_unbeatable(start: Start, judged: Evaluation, backbones: Backbones) -> bool:
    """Where the trial has few samples, cross-validation gives a steadier count of mistakes."""
    data, target = start.splits, judged.target
    if not isinstance(target, Classes):
        return False
    truth, answers = judged.truth, judged.answers
    if not data.validation and len(truth) < MOST_JUDGED:
        y = Model(start.network, data.inputs, target).for_network(data.train.truth)
        untrained = stand_in(start.network, start.hyper.layers, data)
        folds = CrossValidation(untrained, data, y, backbones.options.threads)
        rows, answers = folds.out_of_fold(start.hyper)
        truth = data.train.truth[rows]
    wrong = target.decide(answers) != truth
    recall = np.mean([1 - wrong[truth == each].mean() for each in np.unique(truth)])
    return bool(recall >= GOOD and wrong.mean() * len(judged.truth) < FEW_MISTAKES)


def _losses(judged: Evaluation) -> Array:
    """For classes, the squared chance of all wrong ones: no single sure mistake outweighs many."""
    errors = judged.errors
    return np.expm1(-errors) ** 2 if isinstance(judged.target, Classes) else errors


def _at_most(count: int, rows: Array) -> Array:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _name(start: Start) -> str:
    return "a small network from scratch" if "," in start.hyper.layers else start.hyper.layers
