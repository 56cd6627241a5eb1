"""What the page draws: the samples once, and then a frame for each moment."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from .examples import Examples, Sample, with_margin
from .insides import Data, grid, insides, packed
from .monitor import Moment, Monitor, shares

BOUNDARY_SIDE, CURVE_POINTS = 72, 160
MOST_MISTAKES, MOST_ANSWERS, MOST_SIDE = 8, 4, 128
WRITTEN = 100  # characters


def scene(monitor: Monitor, steps_per_epoch: float) -> Data:
    """What stays the same throughout a run."""
    examples = monitor.examples
    found: Data = {
        "kind": examples.kind,
        "features": examples.features,
        "stepsPerEpoch": steps_per_epoch,
        "scored": [len(rows) for rows in examples.scored.values()],
        "sizes": [len(examples.training), len(examples.held_out)],
    }
    if examples.kind in ("plane", "curve"):
        rows, extent = examples.shown, examples.extent
        points, colours = examples.x[rows], np.zeros(len(rows), int)
        if examples.kind == "curve":
            points = np.column_stack([points, _first(examples.y[rows])])
            extent = with_margin(points)
        elif monitor.labels is None:
            colours = (_signed(examples, examples.y[rows]) > 0).astype(int)
        else:
            colours = monitor.labels[rows]
            found["classes"] = [_class_name(examples, n) for n in range(colours.max() + 1)]
        found["extent"] = extent.tolist()
        found["dots"] = list(zip(rows.tolist(), points.tolist(), colours.tolist(), strict=True))
    return found


def frame(monitor: Monitor, moment: Moment, sample: Sample) -> Data:
    monitor.load(moment.weights)
    examples = monitor.examples
    with np.errstate(all="ignore"):  # a run that diverges is drawn too
        values = monitor.values(sample.x[None])
        output = values[monitor.architecture.forward.output.name]
        found = {
            "step": moment.step,
            "metrics": moment.metrics,
            "sample": _sample(monitor, sample, output),
            "insides": insides(monitor, values),
            "mistakes": _mistakes(monitor),
        }
        if examples.kind == "plane":
            found["boundary"] = _boundary(monitor)
        elif examples.kind == "curve":
            found["curve"] = _first(monitor.outputs(grid(examples, CURVE_POINTS))).tolist()
        elif examples.kind == "text":
            found["written"] = _written(monitor, sample.x)
    return found


def _boundary(monitor: Monitor) -> Data:
    """For each point of the plane: the class that wins, and by how much."""
    outputs = monitor.outputs(grid(monitor.examples, BOUNDARY_SIDE))
    if monitor.labels is None:
        signed = _signed(monitor.examples, outputs)
        winner, lead = signed > 0, abs(signed)
    else:
        each = shares(outputs)
        second, best = np.sort(each, axis=1).T[-2:]
        winner, lead = each.argmax(axis=1), best - second
    return packed(np.column_stack([winner, 255 * lead]).reshape(BOUNDARY_SIDE, BOUNDARY_SIDE, 2))


def _sample(monitor: Monitor, sample: Sample, output: Array) -> Data:
    """The input, and the network's answer: the likeliest classes, or the first quantities."""
    examples, truth = monitor.examples, None
    if monitor.labels is None:
        numbers = _quantities(examples, output)[0, :MOST_ANSWERS].tolist()
        answers = [(f"output {n}" if output.size > 1 else "", v) for n, v in enumerate(numbers)]
        if sample.y is not None:
            truth = _quantities(examples, np.asarray(sample.y)[None])[0, :MOST_ANSWERS].tolist()
    else:
        (each,) = shares(output)
        likeliest = np.argsort(-each, kind="stable")[:MOST_ANSWERS].tolist()
        answers = [(_class_name(examples, n), float(each[n])) for n in likeliest]
        if sample.y is not None:
            y = np.ravel(sample.y)
            truth = _class_name(examples, int(y.argmax() if len(y) > 1 else round(y.item())))
    found = {"title": sample.title, "answers": answers, "truth": truth}
    if examples.kind in ("plane", "curve"):
        found["point"] = [*sample.x.tolist(), float(output.flat[0])][:2]
    return found | {"isClass": monitor.labels is not None} | _input(examples, sample.x)


def _mistakes(monitor: Monitor) -> list[Data]:
    """The wrong answers that gave the truth the least probability, or the largest errors."""
    examples, (rows, outputs) = monitor.examples, monitor.judged
    if monitor.labels is None:
        said, truth = _quantities(examples, outputs), _quantities(examples, examples.y[rows])
        if said.shape != truth.shape:  # a class for each place of a sample
            return []
        worst = np.arange(len(rows)), abs(said - truth).argmax(axis=1)
        said, truth = said[worst], truth[worst]
        harm = abs(said - truth)
    else:
        each, truth = shares(outputs), monitor.labels[rows]
        said = each.argmax(axis=1)
        harm = (said != truth) / (each[np.arange(len(rows)), truth] + 1e-30)

    def answer(value: Array) -> object:
        return float(value) if monitor.labels is None else _class_name(examples, int(value))

    return [
        {"number": int(rows[n]), "said": answer(said[n]), "truth": answer(truth[n])}
        | _input(examples, examples.x[rows[n]])
        for n in np.argsort(-harm, kind="stable")[:MOST_MISTAKES]
        if harm[n] > 0
    ]


def _written(monitor: Monitor, start: Array) -> str:
    """The network goes on with a text. The dice fall alike at each moment: only it changes."""
    text, width = start.tolist(), len(start)
    for chance in np.random.default_rng(0).random(WRITTEN):
        (each,) = monitor.inference.predict(np.array([text[-width:]], start.dtype), 1)
        bounds = np.cumsum(each**2)  # squared, so that it takes fewer risks
        text.append(min(int(np.searchsorted(bounds, chance * bounds[-1])), len(each) - 1))
    return monitor.examples.text(np.array(text[width:]))


def _input(examples: Examples, x: Array) -> Data:
    if examples.kind == "text":
        return {"text": examples.text(x)}
    if examples.kind != "image":
        return {}
    (black, white), every = examples.black_and_white, -(-max(x.shape) // MOST_SIDE)
    pixels = x[::every, ::every].astype(float)
    return {"image": packed(np.rint(255 * (pixels - black) / (white - black)))}


def _class_name(examples: Examples, number: int) -> str:
    return examples.classes[number] if examples.classes else f"class {number}"


def _quantities(examples: Examples, outputs: Array) -> Array:
    return examples.in_units(outputs.reshape(len(outputs), -1).astype(float))


def _first(outputs: Array) -> Array:
    return outputs.reshape(len(outputs), -1)[:, 0]


def _signed(examples: Examples, outputs: Array) -> Array:
    """The first output, from −1 for the lowest target to 1 for the highest."""
    targets = examples.y[examples.shown]
    low, high = float(targets.min()), float(targets.max())
    return np.asarray((2 * _first(outputs) - low - high) / (high - low or 1))
