"""A network's forward equations, from its input to its loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..equations import Expr, Shape, Tensor, equal, mean, position_of_largest, total
from ..equations.expressions import ONE
from .layer import Layer, Scope
from .losses import Loss

Scoring: TypeAlias = Literal["largest", "threshold"]


class Cost(ABC):
    """What training minimises, if that is more than the mean loss: a penalty on weights, say.

    Costs with the same equations should be equal, whatever their settings, to share their code.
    """

    @property
    def constants(self) -> tuple[Tensor, ...]:
        """Tensors in the equations that the caller fills in, in the trainer's memory."""
        return ()

    @abstractmethod
    def forward(self, loss: Expr, weight: Expr, scope: Scope) -> dict[str, Tensor]:
        """Metrics, from the batch's mean weighted loss and mean weight. ``"loss"`` is minimised."""

    @abstractmethod
    def settings(self) -> dict[str, float]:
        """The value of each ``setting`` in the equations."""


@dataclass(frozen=True)
class Objective:
    """How the targets come, and what is made of them."""

    labels: bool = False  # class indices, in place of a value for each output
    scoring: Scoring | None = None  # what counts as a right answer, if anything does
    sample_weights: bool = False
    class_weights: bool = False
    label_smoothing: float = 0.0
    cost: Cost | None = None


class Graph:
    """With no ``objective`` it ends at the output. Graphs with the same equations are equal."""

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: Shape,
        loss: Loss | None,
        objective: Objective | None,
        training: bool,
        frozen: frozenset[str] = frozenset(),
    ) -> None:
        self.input = Tensor("X", input_shape, batched=True)
        scope = Scope(self.input, training, frozen)
        self.output = scope.apply(layers, self.input)
        self.given = [self.input]  # by the data, for each sample: then any target and weight
        self.constants: list[Tensor] = []  # by the caller: any class weights, then the cost's
        self.metrics: dict[str, Tensor] = {}  # means over the batch: the loss, then any accuracy
        self.answers = 1  # that a sample's accuracy counts
        if loss and objective:
            scope.suffix = ""
            self._add_loss(scope, loss, objective)
        self.equations = tuple(scope.equations)
        lookups = (lookup for e in self.equations for term in e.terms for lookup in term.lookups)
        self.lookups = tuple(dict.fromkeys(lookups))
        self.unforeseen = scope.index_sources.unforeseen  # what the data alone does not determine
        self.placed = tuple(scope.placed)
        self.initial = scope.parameters | scope.statistics
        self.parameters = tuple(scope.parameters)
        self.learned = tuple(tensor for tensor in scope.parameters if tensor.name not in frozen)
        self.stored = tuple(self.initial)
        self.updates = tuple(scope.updates.items())
        self._form = (
            self.equations,
            self.output,
            tuple(self.given),
            self.stored,
            self.learned,
            self.updates,
        )
        self._hash = hash(self._form)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._form == other._form

    def _add_loss(self, scope: Scope, loss: Loss, objective: Objective) -> None:
        y = self.output
        positions, outputs = y.shape[:-1], y.shape[-1] if y.shape else 1

        def given(name: str, shape: Shape) -> Tensor:
            self.given.append(Tensor(scope.new_name(name), shape, batched=True))
            return self.given[-1]

        if objective.labels:
            label = given("label", positions)
            truth = scope.define("Y", y.shape, lambda *k: equal(label[k[:-1]], k[-1]))
        else:
            truth = given("Y", y.shape)
        target, exclusive = truth, loss.targets == "classes"
        if smoothing := objective.label_smoothing:
            floor = smoothing / (outputs if exclusive else 2)
            target = scope.define("Ỹ", y.shape, lambda *k: (1 - smoothing) * truth[k] + floor)

        first = len(scope.equations)
        each = loss.forward(y, target, scope)
        scope.masks.check_heeded(scope.equations[first:])
        if not isinstance(each, Tensor) or each.shape or not each.batched:
            raise TypeError(f"{type(loss).__name__} must give one number for each sample")
        weight: Expr = given("weight", ())[()] if objective.sample_weights else ONE
        if objective.class_weights:
            weight = self._class_weight(scope, truth, exclusive)[()] * weight
        self.metrics["loss"] = scope.batch_mean("L", (), lambda: weight * each[()])
        if objective.cost:
            usual = ONE if weight == ONE else scope.batch_mean("w̄", (), lambda: weight)[()]
            self.metrics |= objective.cost.forward(self.metrics["loss"][()], usual, scope)
            self.constants += objective.cost.constants

        def choice(name: str, of: Tensor) -> Tensor:
            return scope.define(
                name, positions, lambda *p: position_of_largest(outputs, lambda k: of[*p, k])
            )

        real = scope.without_padding(y)
        if objective.scoring == "largest":
            chosen, right = (
                choice("chosen", y),
                label if objective.labels else choice("right", truth),
            )
            correct = mean(positions, lambda *p: real(p) * equal(chosen[p], right[p]))
        elif objective.scoring == "threshold":
            correct = mean(y.shape, lambda *k: real(k) * equal(y[k] > 0.5, truth[k] > 0.5))
        if objective.scoring:
            self.answers = y.size // (outputs if objective.scoring == "largest" else 1)
            hits = scope.define("correct", (), lambda: correct)
            self.metrics["accuracy"] = scope.batch_mean("accuracy", (), lambda: hits[()])

    def _class_weight(self, scope: Scope, truth: Tensor, exclusive: bool) -> Tensor:
        classes = truth.shape[-1] if exclusive else 2
        weights = Tensor(scope.new_name("class weights"), (classes,))
        self.constants.append(weights)
        real = scope.without_padding(self.output)
        if exclusive:
            share = classes / truth.size
            value = share * total(truth.shape, lambda *k: real(k) * truth[k] * weights[k[-1]])
        else:
            value = mean(
                truth.shape,
                lambda *k: real(k) * (truth[k] * weights[1] + (1 - truth[k]) * weights[0]),
            )
        return scope.define("class weight", (), lambda: value)
