"""A network together with the encoding of its data."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data import Data, Reading, Source, read
from ..data.reading import Array
from ..data.sources import bad_rows
from ..facade import Network, from_onnx
from ..network import History, files
from ..network.files.disk import FilePath
from ..network.files.model_file import blamed_on
from ..network.files.plain import JSON, entry, to_text
from ..network.fingerprint import fingerprint
from ..network.summary import Text
from ..nn.layers import Dense
from ..nn.losses import CrossEntropy
from .inputs import Inputs
from .preparing import Part, encode
from .record import Record
from .scores import Outcome, verdict
from .stored import from_json, to_json
from .targets import Classes, Quantities, Target

ONNX_KEY = "chainrule.encoding"


@dataclass(eq=False, repr=False)
class Model:
    """What ``train`` returns. Its methods take raw data: a path, a DataFrame or an array.

    They also take ``encoding``, ``decimal``, ``dates`` and ``sheet``, for files that need them.
    """

    network: Network
    inputs: Inputs
    target: Target
    record: Record = field(default_factory=Record)

    def __post_init__(self) -> None:
        target, outputs = self.target, math.prod(self.network.output_shape)
        wanted = len(target.labels if isinstance(target, Classes) else target.centre)
        binary = isinstance(target, Classes) and (outputs, wanted) == (1, 2)
        if self.inputs.shape != self.network.input_shape or not (outputs == wanted or binary):
            raise ValueError("the encoding does not fit the network's input and output")

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of ``predict_proba``'s columns."""
        return self.target.values() if isinstance(self.target, Classes) else None

    @property
    def features(self) -> list[str] | None:
        """For a table: the name of each of the network's inputs."""
        return self.inputs.features()

    @property
    def scores(self) -> dict[str, float]:
        """Measured after training, on data that was used for nothing else."""
        return {score.name: score.values[0] for score in self.record.scores}

    @property
    def history(self) -> History:
        return self.record.history()

    def encode(self, data: Data, **reading: Any) -> Array:
        """The samples as ``network`` takes them."""
        return encode(read(data, Reading(**reading)), self.inputs, self.target)

    def answers(self, x: Array) -> Array:
        """For encoded samples: a probability for each class, or numbers in the target's units."""
        return self.target.from_network(self.network.predict(x).reshape(len(x), -1))

    def answers_to(self, source: Source) -> Array:
        """The same for raw data. A sample that cannot be read keeps its row, which is NaN."""
        answers = self.answers(encode(source, self.inputs, self.target))
        answers[bad_rows(source)] = np.nan
        return answers

    def predict(self, data: Data, **reading: Any) -> Array:
        """A label or a number for each row or image, in order; None or NaN if it is unreadable."""
        answers = self.answers_to(read(data, Reading(**reading)))
        if isinstance(self.target, Classes):
            labels, bad = self.target.values()[self.target.decide(answers)], np.isnan(answers[:, 0])
            return np.where(bad, np.array(None), labels) if bad.any() else np.asarray(labels)
        return answers[:, 0] if answers.shape[1] == 1 else answers

    def predict_proba(self, data: Data, **reading: Any) -> Array:
        if not isinstance(self.target, Classes):
            raise ValueError("this model predicts numbers, so it has no probabilities")
        return self.answers_to(read(data, Reading(**reading)))

    def evaluate(
        self, data: Data, *, report: FilePath | None = None, **reading: Any
    ) -> dict[str, float]:
        """Scores on labelled data, and if asked the page about them."""
        part = Part.of(read(data, Reading(**reading)), self.inputs, self.target, lambda _: None)
        outcome = self.outcome(part)
        if report is not None:
            from .report import write_report

            write_report(report, self, part, outcome, held_out=False)
        return outcome.scores()

    def outcome(self, part: Part) -> Outcome:
        x = part.x if len(part.rows) == len(part.x) else part.x[part.rows]  # all of it: no copy
        return Outcome(self.target, part.x, part.rows, part.truth[part.rows], self.answers(x))

    def for_network(self, truth: Array) -> Array:
        """Class indices or quantities, as the targets that ``network`` trains on."""
        exclusive = isinstance(self.network.loss, CrossEntropy)
        return self.target.for_network(truth, self.network.output_shape[0], exclusive)

    def was_trained_on(self, part: Part) -> bool:
        return bool(self.scores) and self.record.seen == fingerprint(part.x)

    def flattery(self) -> str:
        score = verdict(self.scores, self.target, "held-out samples")[0]
        return f"The model was trained on this data, which flatters it. Its honest score: {score}"

    def extra(self) -> dict[str, JSON]:
        parts = {"inputs": self.inputs, "target": self.target, "record": self.record}
        return {"model": {name: to_json(part) for name, part in parts.items()}}

    def save(self, path: FilePath) -> None:
        """One safetensors file, for ``chainrule.load``."""
        files.write(self.network, path, self.extra())

    def to_onnx(self, path: FilePath) -> None:
        """The file takes what ``encode`` gives, and answers in the target's own units."""
        from ..onnx import export

        model = self._in_own_units(self.target) if isinstance(self.target, Quantities) else self
        labels = None if self.classes is None else self.classes.tolist()
        export(model.network, path, labels, {ONNX_KEY: to_text(model.extra())})

    def _in_own_units(self, target: Quantities) -> Model:
        old, count = self.network, len(target.centre)
        if not target.standardised:
            return self
        new = old.with_head([Dense(count)], keep=len(old.layers))[0]
        *_, weights, bias = new.parameters
        new.parameters.update({weights: np.diag(target.scale), bias: target.centre})
        return replace(self, network=new, target=replace(target, standardised=False))

    def summary(self) -> Text:
        names = getattr(self.inputs, "columns", ())
        takes = ", ".join(c.name for c in names) or "×".join(map(str, self.inputs.shape))
        lines = [
            f"Takes: {takes}",
            f"Predicts: {self.target.column or 'the target'}, {self.target}",
        ]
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

        network, text = (
            from_onnx(path, input_shape=input_shape),
            read_metadata(path).get(ONNX_KEY, "{}"),
        )
        with blamed_on(path):
            extra = dict(json.loads(text))
    else:
        network, extra = files.read(path, Network)
    if "model" not in extra:
        return network
    with blamed_on(path):
        wanted = {"inputs": Inputs, "target": Target, "record": Record}.items()
        return Model(network, *(from_json(entry(extra["model"], k, dict), t) for k, t in wanted))


def is_onnx(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".onnx")
