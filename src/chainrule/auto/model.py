"""A network together with the encoding of its data."""

from __future__ import annotations

import json
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from .. import io
from ..arrays import Array
from ..data import Data, Dataset, Reading, Table, read
from ..data.datasets import with_images
from ..data.encoding.masks import Masks, TileInputs, ragged
from ..data.encoding.table_inputs import Inputs, takes_images
from ..data.encoding.tags import Tags
from ..data.encoding.targets import Classes, Quantities, TargetEncoding
from ..io.disk import FilePath
from ..io.model_file import blamed_on
from ..io.plain import JSON, to_text
from ..network import Network, from_onnx
from ..nn.graphs.summary import Text
from ..nn.layer import Layer
from ..nn.layers import Dense, ReLU
from ..training.fingerprint import fingerprint
from ..training.history import History
from .analysis.findings import Findings
from .analysis.held_out import HeldOut
from .analysis.predicted_masks import predicted_masks
from .metrics.intervals import Interval, interval_of, margins_of
from .metrics.verdict import decision_rule
from .record import Curve, Record
from .report import write_report
from .segmentation.tiles import probabilities
from .splits.part import Part

ONNX_KEY = "chainrule.encoding"
ONNX_THRESHOLD = "chainrule.threshold"


class _Saved(Struct):
    """What a model's file holds beside its network."""

    inputs: Inputs
    target: TargetEncoding
    record: Record


@dataclass(eq=False, repr=False)
class Model:
    """What ``train`` returns. Its methods take raw data: a path, a DataFrame or an array.

    They also take ``encoding``, ``decimal``, ``dates`` and ``sheet``, for files that need them.
    """

    network: Network
    inputs: Inputs
    target: TargetEncoding
    record: Record = field(default_factory=Record)
    _scored: str = ""  # a checksum of the weights that earned the record's scores
    _held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        target, outputs = self.target, math.prod(self.network.output_shape)
        binary = isinstance(target, Classes) and (outputs, target.size) == (1, 2)
        fits = outputs == target.size or binary
        if isinstance(target, Masks) or isinstance(self.inputs, TileInputs):
            both = isinstance(target, Masks) and isinstance(self.inputs, TileInputs)
            fits = both and self.network.output_shape == (*self.inputs.shape[:2], target.size)
        if self.inputs.shape != self.network.input_shape or not fits:
            raise ValueError("the encoding does not fit the network's input and output")
        if self.record.scores and not self._scored:
            self._scored = self._weights()

    def _weights(self) -> str:
        return fingerprint(list(self.network.weights.arrays.values()))

    def set_scores(self, findings: Findings) -> None:
        """Record what held-out samples showed, which holds until a weight changes."""
        assert findings.evaluation
        scores, margins = Curve.all_of(findings.scores()), margins_of(findings.evaluation)
        self.record = replace(self.record, scores=scores, margins=margins)
        self._scored, self._held_out = self._weights(), HeldOut.of(findings)

    def _current_record(self) -> Record:
        stale = self.record.scores and self._scored != self._weights()
        return replace(self.record, scores=(), margins=()) if stale else self.record

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of ``predict_proba``'s columns."""
        if isinstance(self.target, Tags | Masks):
            return np.array(self.target.labels, object)
        return self.target.values() if isinstance(self.target, Classes) else None

    @property
    def features(self) -> list[str] | None:
        """For a table: the name of each of the network's inputs."""
        return self.inputs.features()

    @property
    def scores(self) -> dict[str, float]:
        """Measured after training, on data used for nothing else. Empty once a weight changes."""
        return {score.name: score.values[0] for score in self._current_record().scores}

    @property
    def held_out(self) -> HeldOut | None:
        """The samples of ``scores``, with their truth and predictions. None in a loaded model."""
        return self._held_out if self.scores else None

    @property
    def history(self) -> History:
        return self.record.history()

    def taken(self, dataset: Dataset) -> Dataset:
        """A model of images takes a table for the images that it names."""
        return with_images(dataset, self.target.columns) if takes_images(self.inputs) else dataset

    @contextmanager
    def _opened(self, data: Data, reading: Mapping[str, Any]) -> Iterator[Dataset]:
        """Notes that bear on a prediction become warnings, at the line that called the model."""
        yield (dataset := self.taken(read(data, Reading(**reading))))
        for note in dict.fromkeys(dataset.warnings if isinstance(dataset, Table) else ()):
            warnings.warn(f"{dataset.name}: {note}", stacklevel=4)

    def encode(self, data: Data, **reading: Any) -> Array:
        """The samples as ``network`` takes them."""
        with self._opened(data, reading) as dataset:
            return self.inputs.encode(dataset, self.target.columns)

    def answers(self, x: Array) -> Array:
        """For encoded samples: a probability for each class, or numbers in the target's units."""
        if isinstance(self.target, Masks):
            return ragged(probabilities(self.network, image) for image in x)
        return self.target.from_network(self.network.predict(x).reshape(len(x), -1))

    def answers_to(self, dataset: Dataset) -> Array:
        """The same for raw data. A sample that cannot be read keeps its row, which is NaN."""
        answers = self.answers(self.inputs.encode(dataset, self.target.columns))
        answers[list(dataset.bad)] = np.nan
        return answers

    def interval(self, answers: Array, level: float) -> Interval:
        return interval_of(answers, level, self.target, self._current_record().margins)

    @overload
    def predict(self, data: Data, *, interval: None = None, **reading: Any) -> Array: ...
    @overload
    def predict(self, data: Data, *, interval: float, **reading: Any) -> Interval: ...
    def predict(
        self, data: Data, *, interval: float | None = None, **reading: Any
    ) -> Array | Interval:
        """A label or a number for each row or image, in order; None or NaN if it is unreadable.

        Of tags, each has a list; of masks, an array of the image's own size.
        ``interval=0.9`` gives ``prediction, lower, upper``, which hold 90% of new samples' truths.
        """
        with self._opened(data, reading) as dataset:
            if isinstance(target := self.target, Masks) and interval is None:
                masks = predicted_masks(self, dataset)
                return ragged(None if mask is None else target.pixels(mask) for mask in masks)
            answers = self.answers_to(dataset)
        if isinstance(target, Tags) and interval is None:
            tags = (target.named(target.decide(row)) if row[0] >= 0 else None for row in answers)
            return ragged(tags)
        if interval is not None:
            parts = self.interval(answers, interval)
            return Interval(*(part[:, 0] for part in parts)) if answers.shape[1] == 1 else parts
        if isinstance(self.target, Classes):
            labels, bad = self.target.values()[self.target.decide(answers)], np.isnan(answers[:, 0])
            return np.where(bad, np.array(None), labels) if bad.any() else np.asarray(labels)
        return answers[:, 0] if answers.shape[1] == 1 else answers

    def predict_proba(self, data: Data, **reading: Any) -> Array:
        if isinstance(self.target, Quantities):
            raise ValueError("this model predicts numbers, so it has no probabilities")
        with self._opened(data, reading) as dataset:
            return self.answers_to(dataset)

    def evaluate(
        self,
        data: Data,
        *,
        report: FilePath | None = None,
        include_trained: bool = False,
        **reading: Any,
    ) -> dict[str, float]:
        """Scores on labelled data, and if asked the page about them.

        Samples that were trained on are counted, as ``not_scored``, unless ``include_trained``.
        """
        with self._opened(data, reading) as dataset:
            findings = Findings(self, Part.of(dataset, self.inputs, self.target), include_trained)
        if report is not None:
            write_report(report, findings)
        return findings.scores()

    def for_network(self, truth: Array) -> Array:
        """Class indices or quantities, as the targets that ``network`` trains on."""
        exclusive = self.network.loss.targets == "classes"
        return self.target.for_network(truth, self.network.output_shape[0], exclusive)

    def extra(self) -> dict[str, JSON]:
        """The encoding and the record, as the model file holds them."""
        saved = _Saved(self.inputs, self.target, self._current_record())
        return {"model": to_builtins(saved, enc_hook=lambda scalar: scalar.item())}

    def save(self, path: FilePath) -> None:
        """One safetensors file, for ``chainrule.load``."""
        io.save(io.ModelFile(self.network.weights, self.extra()), path)

    def to_onnx(self, path: FilePath, *, raw: bool = False) -> None:
        """The file takes what ``encode`` gives, and answers in the target's own units.

        A ``raw`` file has the encoding inside: it takes cells or pixels, and gives labels too.
        """
        from ..onnx import export

        if raw:
            from .raw import export_raw

            export_raw(self.network.weights, self.inputs, self.target, path)
            return
        model = self._in_own_units(self.target) if isinstance(self.target, Quantities) else self
        labels = None if self.classes is None else self.classes.tolist()
        metadata = {ONNX_KEY: to_text(model.extra())}
        if isinstance(target := self.target, Classes) and target.threshold is not None:
            rule = {"class": target.labels[target.rare], "threshold": target.threshold}
            metadata[ONNX_THRESHOLD] = to_text(rule)
        export(model.network.weights, path, labels, metadata)

    def _in_own_units(self, target: Quantities) -> Model:
        old, count = self.network, target.size
        if not target.standardised:
            return self
        weights, bias = np.diag(target.scale), np.array(target.centre)
        head: list[Layer] = [Dense(count)]
        values = [weights, bias]
        if any(target.never_negative):  # a target that may be negative is relu(y) - relu(-y)
            same = np.eye(count)
            signs = np.hstack([same, -same[:, np.logical_not(target.never_negative)]])
            head = [Dense(signs.shape[1]), ReLU(), Dense(count)]
            values = [signs.T @ weights, bias @ signs, signs, np.zeros(count)]
        new = old.with_head(head, keep=len(old.layers))[0]
        new.parameters.update(dict(zip(list(new.parameters)[-len(values) :], values, strict=True)))
        return Model(new, self.inputs, replace(target, standardised=False), self._current_record())

    def summary(self) -> Text:
        names = getattr(self.inputs, "columns", ())
        takes = ", ".join(c.name for c in names) or "×".join(map(str, self.inputs.shape))
        lines = [
            f"Takes: {takes}",
            f"Predicts: {', '.join(self.target.columns) or 'the target'}, {self.target}",
        ]
        if isinstance(self.target, Classes) and self.target.threshold is not None:
            lines.append(decision_rule(self.target))
        if self.record.flags:
            record = self.record
            lines.append(f"Trained on: {record.samples:,} samples of {record.data}, {record.flags}")
        return Text("\n".join([*lines, "", self.network.summary()]))

    def __repr__(self) -> str:
        return self.summary()


def load(path: FilePath, *, input_shape: Sequence[int] | None = None) -> Model | Network:
    """What was saved: a ``Model`` or a ``Network``. No code in the file is ever run.

    ``input_shape`` is for an ONNX file that leaves its sizes free.
    """
    extra: Mapping[str, Any]
    if is_onnx(path):
        from ..onnx import read_metadata
        from ..onnx.metadata import RAW

        if RAW in (metadata := read_metadata(path)):
            raise ValueError(
                f"{os.fspath(path)} is a raw export, for other programs; give the model's "
                "safetensors file, or a plain export"
            )
        network = from_onnx(path, input_shape=input_shape)
        text = metadata.get(ONNX_KEY, "{}")
        with blamed_on(path):
            extra = dict(json.loads(text))
    else:
        saved = io.load(path)
        network, extra = Network.of(saved.weights), saved.extra
    if "model" not in extra:
        return network
    with blamed_on(path):
        parts = convert(extra["model"], _Saved)
        return Model(network, parts.inputs, parts.target, parts.record)


def is_onnx(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".onnx")
