"""A network's forward equations, from its inputs to its loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ...caching import cached_property
from ...equations import Expr, Shape, Tensor, equal, mean, position_of_largest, total
from ...equations.expressions import ONE, as_expr
from ..checks import only
from ..layer import Layer, Scope
from ..losses import Loss
from .wiring import Wiring, input_tensors, suffixes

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


class TargetForm(NamedTuple):
    """How one output's targets come."""

    labels: bool = False  # class indices, in place of a value for each output
    scoring: Scoring | None = None  # what counts as a right answer, if anything does


@dataclass(frozen=True)
class Objective:
    """How the targets come, and what is made of them."""

    forms: tuple[TargetForm, ...] = ()  # for each output; by default, values that are not scored
    sample_weights: bool = False
    class_weights: bool = False
    label_smoothing: float = 0.0
    cost: Cost | None = None


class Graph:
    """With no ``objective`` it ends at the outputs. Graphs with the same equations are equal."""

    def __init__(
        self,
        layers: Sequence[Layer],
        wiring: Wiring,
        input_shapes: Sequence[Shape],
        losses: Sequence[tuple[Loss, float]],  # each with its weight
        objective: Objective | None,
        training: bool,
        frozen: frozenset[str] = frozenset(),
    ) -> None:
        self.inputs = input_tensors(input_shapes)
        scope = Scope(self.inputs, training, frozen)
        self.values = tuple(wiring.apply(layers, scope))  # as the wiring numbers them
        self.outputs = tuple(self.values[value] for value in wiring.outputs)
        self.given = list(self.inputs)  # by the data, for each sample: then any targets and weight
        self.constants: list[Tensor] = []  # by the caller: any class weights, then the cost's
        self.metrics: dict[str, Tensor] = {}  # means over the batch; the first is the loss
        self.answers: dict[str, int] = {}  # for each accuracy, how many a sample gives
        if objective:
            self._add_losses(scope, losses, objective)
        self.masks = scope.masks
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
            self.outputs,
            tuple(self.metrics.items()),
            tuple(self.given),
            self.stored,
            self.learned,
            self.updates,
        )
        self._hash = hash(self._form)

    @property
    def input(self) -> Tensor:
        return only("input", self.inputs)

    @property
    def output(self) -> Tensor:
        return only("output", self.outputs)

    @property
    def targets(self) -> list[Tensor]:
        """For each output, the values or class indices that the data gives."""
        return self.given[len(self.inputs) :][: len(self.outputs)]

    @cached_property
    def unread(self) -> frozenset[Tensor]:
        """What is given and never used, such as the target of a loss that has no need of one."""
        read = (tensor for equation in self.equations for tensor in equation.inputs)
        return frozenset(self.given).difference(read)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._form == other._form

    def _add_losses(
        self, scope: Scope, losses: Sequence[tuple[Loss, float]], objective: Objective
    ) -> None:
        """With several outputs, the loss is the weighted sum of ``loss_1``, ``loss_2``, …."""
        count, total_loss = len(self.outputs), as_expr(0)
        forms = objective.forms or (TargetForm(),) * count
        scope.suffix = ""
        names = ["weight"] * objective.sample_weights
        weights = [Tensor(scope.new_name(name), (), batched=True) for name in names]
        usual: Expr = weights[0][()] if weights else ONE
        for y, (loss, factor), form, suffix in zip(
            self.outputs, losses, forms, suffixes(count), strict=True
        ):
            scope.suffix = suffix
            shape, name = (y.shape[:-1], "label") if form.labels else (y.shape, "Y")
            self.given.append(given := Tensor(scope.new_name(name), shape, batched=True))
            truth = _one_hot(given, y.shape, scope) if form.labels else given
            each = _sample_loss(y, truth, loss, objective.label_smoothing, scope)
            share = usual
            if objective.class_weights and loss.targets != "values":
                share = self._class_weight(scope, y, truth, loss.targets == "classes")[()] * usual
            alone = share * each[()] * (factor if count == 1 else 1)
            self.metrics["loss" + suffix] = part = scope.batch_mean("L", (), lambda v=alone: v)
            total_loss += factor * part[()]
            if count == 1 and objective.cost:
                self._add_cost(scope, objective.cost, share)
            if form.scoring:
                self._add_accuracy(scope, y, given, form, "accuracy" + suffix)
        if count > 1:
            scope.suffix = ""
            self.metrics = {"loss": scope.define("L", (), lambda: total_loss)} | self.metrics
        self.given += weights

    def _add_cost(self, scope: Scope, cost: Cost, weight: Expr) -> None:
        usual = ONE if weight == ONE else scope.batch_mean("w̄", (), lambda: weight)[()]
        self.metrics |= cost.forward(self.metrics["loss"][()], usual, scope)
        self.constants += cost.constants

    def _add_accuracy(
        self, scope: Scope, y: Tensor, given: Tensor, form: TargetForm, metric: str
    ) -> None:
        positions, outputs = y.shape[:-1], y.shape[-1] if y.shape else 1

        def choice(name: str, of: Tensor) -> Tensor:
            return scope.define(
                name, positions, lambda *p: position_of_largest(outputs, lambda k: of[*p, k])
            )

        real = scope.without_padding(y)
        if form.scoring == "largest":
            chosen, right = choice("chosen", y), given if form.labels else choice("right", given)
            correct = mean(positions, lambda *p: real(p) * equal(chosen[p], right[p]))
        else:
            correct = mean(y.shape, lambda *k: real(k) * equal(y[k] > 0.5, given[k] > 0.5))
        self.answers[metric] = y.size // (outputs if form.scoring == "largest" else 1)
        hits = scope.define("correct", (), lambda: correct)
        self.metrics[metric] = scope.batch_mean("accuracy", (), lambda: hits[()])

    def _class_weight(self, scope: Scope, y: Tensor, truth: Tensor, exclusive: bool) -> Tensor:
        classes = truth.shape[-1] if exclusive else 2
        weights = Tensor(scope.new_name("class weights"), (classes,))
        self.constants.append(weights)
        real = scope.without_padding(y)
        if exclusive:
            share = classes / truth.size
            value = share * total(truth.shape, lambda *k: real(k) * truth[k] * weights[k[-1]])
        else:
            value = mean(
                truth.shape,
                lambda *k: real(k) * (truth[k] * weights[1] + (1 - truth[k]) * weights[0]),
            )
        return scope.define("class weight", (), lambda: value)


def _one_hot(label: Tensor, shape: Shape, scope: Scope) -> Tensor:
    return scope.define("Y", shape, lambda *k: equal(label[k[:-1]], k[-1]))


def _sample_loss(y: Tensor, truth: Tensor, loss: Loss, smoothing: float, scope: Scope) -> Tensor:
    target = truth
    if smoothing and loss.targets != "values":
        floor = smoothing / (y.shape[-1] if loss.targets == "classes" else 2)
        target = scope.define("Ỹ", y.shape, lambda *k: (1 - smoothing) * truth[k] + floor)
    first = len(scope.equations)
    members = scope.members.get(y) if scope.training else None
    each = loss.forward(members.one if members else y, target, scope)
    scope.masks.check_heeded(scope.equations[first:])
    if not isinstance(each, Tensor) or each.shape or not each.batched:
        raise TypeError(f"{type(loss).__name__} must give one number for each sample")
    if members:  # each learns from its own loss
        scope.stack_since(first, members.stack)
        losses = members.stack.tensor(each)
        return scope.define("ℓ̄", (), lambda: mean(losses.shape, lambda m: losses[m]))
    return each
