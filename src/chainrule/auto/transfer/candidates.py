"""The ways to learn from images: on frozen features, by fine-tuning, and from scratch."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...data.encoding.array_inputs import USUAL_SIDE, ArrayInputs, some_rows
from ...data.wording import counted
from ...equations import Shape
from ...network import Network
from ...nn.layers import BatchNorm, Dense, GlobalAvgPool, Rescale
from ...training.distributed import Ranks
from ...training.fingerprint import fingerprint
from ...zoo import CATALOGUE
from ...zoo.pieces import Piece, architecture_of, assemble, pieces_of
from ...zoo.published import standardise
from ..defaults.hyperparameters import Hyperparameters, choose_hyperparameters
from ..defaults.networks import build
from ..defaults.start import Start
from ..named_networks import named_spec
from ..pretrained_spec import FROZEN, TRIMMED, Choice
from ..splits.part import Part
from ..splits.preparing import Splits
from .backbones import Backbones
from .duration import expected
from .sizes import frozen_side, reduction, resized, tuned_side

CHUNK = 32  # images; always the same number, so that one compiled program serves
HEAD_LR = 3e-3
TUNED_WORK = 2.5e12  # multiply-adds in all of fine-tuning's forward passes


def frozen(choice: Choice, data: Splits, backbones: Backbones) -> Start:
    """The features are computed once, and a linear head is all that is left to train."""
    options, rows = backbones.options, data.train.rows
    body = _body(choice, data, backbones, frozen_side(len(data.train.x)))
    network = assemble(body, data.inputs.shape)
    time = expected(network, len(rows), options.threads, backbones.run)
    backbones.run.say(f"Computing the features of {counted(len(rows), 'image')}: {choice}, {time}")
    if options.flip or options.shift:
        backbones.run.say("Note: they are computed once, of images that are not mirrored or moved")
    train = _with_features(data.train, network, backbones)
    validation = data.validation and _with_features(data.validation, network, backbones)

    # Features are standardised, though one that hardly varies is not blown up.
    some = some_rows(train.x, rows)
    mean, variance = some.mean(axis=0), some.var(axis=0)
    norm = BatchNorm(epsilon=float(f"{0.01 * variance.mean() or 1:.2g}"))
    scale = np.sqrt(variance + norm.epsilon)
    for part in filter(None, (train, validation)):
        part.x[...] -= mean
        part.x[...] /= scale
    body.append(Piece(norm, [1, 0, mean, variance, len(some)]))

    features = replace(_taking(data, len(mean)), train=train, validation=validation)
    head = build("linear", features, options.seed)[0]
    head.weights.edit()[...] = 0  # random weights would stay wherever no sample moves them
    decay = options.weight_decay
    hyper = replace(
        choose_hyperparameters(options, features, head, str(choice)),
        lr=options.lr or HEAD_LR,
        weight_decay=float(f"{min(3, 1000 / len(rows)):.1g}") if decay is None else decay,
        augment=None,
        validation_share=0,
    )
    return Start(head, features, hyper, body)


def tuned(choice: Choice, data: Splits, backbones: Backbones) -> Start:
    options, shape = backbones.options, data.inputs.shape
    body = _body(choice, data, backbones, tuned_side(len(data.train.rows)))
    head = build("linear", _taking(data, _shapes(body, shape)[-1][0]), options.seed)[0]
    network = assemble([*body, *pieces_of(head)], shape, options.seed)
    return _tuning(network, choice, data, backbones)


def further(network: Network, choice: Choice, data: Splits, backbones: Backbones) -> Start:
    """Go on with a network that was trained in this way before."""
    if choice.way != FROZEN:
        return _tuning(network, choice, data, backbones)
    options, pieces = backbones.options, pieces_of(network)
    last = max(place for place, piece in enumerate(pieces) if isinstance(piece.layer, Dense))
    body = assemble(pieces[:last], data.inputs.shape)
    train = _with_features(data.train, body, backbones)
    validation = data.validation and _with_features(data.validation, body, backbones)
    features = replace(_taking(data, body.output_shape[0]), train=train, validation=validation)
    head = assemble(pieces[last:], body.output_shape, options.seed)
    usual = choose_hyperparameters(options, features, head, str(choice))
    hyper = replace(usual, lr=options.lr or HEAD_LR, augment=None, validation_share=0)
    return Start(head, features, hyper, pieces[:last])


def _tuning(network: Network, choice: Choice, data: Splits, backbones: Backbones) -> Start:
    options, count = backbones.options, len(data.train.rows)
    usual = choose_hyperparameters(options, data, network, str(choice))
    affordable = round(TUNED_WORK / network.architecture.work / count)
    hyper = Hyperparameters(
        usual.layers,
        options.epochs or min(max(affordable, 3), 20 if count >= 200 else 40),
        options.batch_size or min(32 if count >= 400 else 16, count),
        options.lr or backbones.learning_rate(choice.name),
        0.05 if options.weight_decay is None else options.weight_decay,
        usual.augment,
        usual.validation_share,
        keeps_best=False,
        is_light=False,
        # The layer that standardises the colours stays, which also spares a costly gradient.
        frozen=tuple(network.parameters)[:2] if choice.name in CATALOGUE else (),
    )
    return Start(network, data, hyper)


def from_scratch(data: Splits, backbones: Backbones) -> Start:
    """The usual network, after a layer that undoes reading the images larger than it needs."""
    options, (height, width, channels) = backbones.options, data.inputs.shape
    factor = 1 if options.size else reduction((height, width), USUAL_SIDE, least=8)
    spec = named_spec("cnn", (height // factor, width // factor, channels), len(data.train.rows))
    return Start.of(f"avgpool {factor}, {spec}" if factor > 1 else None, data, options)


def _body(choice: Choice, data: Splits, backbones: Backbones, side: float) -> list[Piece]:
    """The layers from a sample to a row of features."""
    shape, own, body = data.inputs.shape, backbones.own, backbones.body(choice.name)
    (scale, colours), first = standardise(shape[2], *_black_and_white(data)), body[0].layer
    if not own:
        side = max(side, backbones.options.size or 0)
        body = [scale, *resized(shape, side), colours, *body]
    elif not (isinstance(first, Rescale) and abs(first.factor) < 0.1):  # or it takes bytes itself
        body = [scale, colours, *body] if own.input_shape[2] == 3 else [scale, *body]
    shapes = _shapes(body, shape)
    if choice.way == TRIMMED:  # it ends with the last feature maps but the smallest
        sizes = {n: math.prod(each[:2]) for n, each in enumerate(shapes, 1) if len(each) == 3}
        body = body[: max((n for n in sizes if sizes[n] > min(sizes.values())), default=None)]
    return [*body, Piece(GlobalAvgPool())] if len(shapes[len(body) - 1]) > 1 else body


def _shapes(body: list[Piece], shape: Shape) -> list[Shape]:
    """Of each layer's output."""
    return [value.shape for value in architecture_of(body, shape).forward.values[1:]]


def _black_and_white(data: Splits) -> tuple[float, float]:
    """Deep images have no fixed range, so theirs is that of nearly all of the training pixels."""
    assert isinstance(data.inputs, ArrayInputs)
    if not data.inputs.deep:
        return 0, data.inputs.white
    rows = data.train.rows
    black, white = np.quantile(data.train.x[rows[:: 1 + len(rows) // 100]], [0.001, 0.999]).tolist()
    return black, white if white > black else black + 1


def _taking(data: Splits, features: int) -> Splits:
    """For a network whose input is so many standardised numbers."""
    return replace(data, inputs=ArrayInputs((features,), (0.0,) * features, (1.0,) * features))


def _with_features(part: Part, body: Network, backbones: Backbones) -> Part:
    """``part`` with features in place of its images. Under MPI, each rank computes a share."""
    from tqdm import tqdm  # slow to import, and most runs never need it

    ranks, run = Ranks(backbones.run.comm), backbones.run
    unknown = np.full((len(part.x), *body.output_shape), np.nan, np.float32)
    features = backbones.features.setdefault(fingerprint([part.x, body.layers]), unknown)
    wanted = part.rows[np.isnan(features[part.rows, 0])]
    mine, found = wanted[ranks.rank :: ranks.size], list[Array]()
    hidden = None if run.tell and run.is_first else True  # None: unless it is a terminal
    for start in tqdm(range(0, len(mine), CHUNK), bar_format=_BAR, disable=hidden, leave=False):
        rows = mine[start : start + CHUNK]
        x = part.x[np.resize(rows, CHUNK)]
        found.append(body.predict(x, threads=backbones.options.threads)[: len(rows)])
    for rank, share in enumerate(ranks.meet("sharing features", found) if run.comm else [found]):
        if share:
            features[wanted[rank :: ranks.size]] = np.concatenate(share)
    return replace(part, x=np.nan_to_num(features))


_BAR = "features {bar} {remaining} left"
