"""scikit-learn's rules between epochs: the curves, the learning rate, and when to stop."""

from __future__ import annotations

from math import sqrt
from typing import Any

import numpy as np

from ..equations.evaluator import Floats
from ..nn.schedules import Schedule
from ..training.history import History

LEAST_RATE = 1e-6  # at which an adaptive rate gives up
TREND = 5  # epochs over which the loss's rate of fall is judged


def rate_mode(model: Any) -> str:
    return str(model.learning_rate) if model.solver == "sgd" else "constant"


class Rates(Schedule):
    """The learning rate of each epoch that has been planned. ``next`` is the one after those."""

    def __init__(self, first: float) -> None:
        self.next = first

    def plan(self, model: Any, first_epoch: int, epochs: int, samples: int) -> None:
        self._first_epoch, self._values = first_epoch, np.full(epochs + 1, self.next)
        if rate_mode(model) == "invscaling":
            seen = model.t_ + samples * np.arange(1.0, epochs + 1)
            self._values[1:] = model.learning_rate_init / (seen + 1) ** model.power_t
            self.next = float(self._values[-1])

    def rate(self, epoch: Floats, epochs: int) -> Floats:
        return self._values[epoch.astype(np.intp) - self._first_epoch]


class Convergence:
    """The stopping rule for one fit. It keeps the estimator's attributes up to date."""

    def __init__(
        self, model: Any, samples: int, rates: Rates, spare_epochs: int, validates: bool
    ) -> None:
        self.model, self.samples, self.rates = model, samples, rates
        self.spare_epochs, self.validates = spare_epochs, validates
        # A warm start carries on with the curves and records that it finds.
        known = vars(model).get
        model.n_iter_, model.loss_curve_ = 0, known("loss_curve_", [])
        for name in ("validation_scores_", "validation_loss_curve_"):
            setattr(model, name, known(name) or ([] if validates else None))
        best_loss, best_score = known("best_loss_"), known("best_validation_score_")
        if model.early_stopping:
            model.best_loss_ = None
            model.best_validation_score_ = -np.inf if best_score is None else best_score
        else:
            model.best_loss_ = np.inf if best_loss is None else best_loss
            model.best_validation_score_ = None

    def epochs_ahead(self) -> float:
        """Going back to Python takes as long as several small epochs, so it is put off."""
        model, curve = self.model, self.model.loss_curve_
        until_due: float = max(1, model.n_iter_no_change + 1 - model._no_improvement_count)
        if rate_mode(model) != "constant" or len(curve) < 2 * TREND:
            return until_due
        # Gains fall off about as 1/t². Go halfway to where they should drop below tol.
        gain = max(0, min(curve[-2 * TREND : -TREND]) - min(curve[-TREND:])) / TREND
        promising = len(curve) * (sqrt(gain / max(model.tol, 1e-30)) - 1) / 2
        return until_due + max(0, min(promising, self.spare_epochs))

    def last_epoch(self, history: History) -> int | None:
        model = self.model
        held_out = (history["val_loss"][-1], history["val_score"][-1]) if self.validates else ()
        for loss in history.get("reported", history["loss"])[model.n_iter_ :]:
            if self.note(loss, *held_out):
                history.best_epoch = model.n_iter_
            if model._no_improvement_count > model.n_iter_no_change and self._gives_up():
                return int(model.n_iter_)
        return None

    def note(self, loss: float, held_out_loss: float = 0, score: float = 0) -> bool:
        """Record an epoch. Returns whether early stopping finds it the best so far."""
        model = self.model
        model.n_iter_ += 1
        model.t_ += self.samples
        model.loss_ = loss
        model.loss_curve_.append(loss)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {loss:.8f}")
        if self.validates:
            model.validation_loss_curve_.append(held_out_loss)
            model.validation_scores_.append(score)
            if model.verbose:
                print(f"Validation score: {score:f}")
        is_best = bool(model.early_stopping and score > model.best_validation_score_)
        if model.early_stopping:
            improved = score >= model.best_validation_score_ + model.tol
            model.best_validation_score_ = score if is_best else model.best_validation_score_
        else:
            improved = loss <= model.best_loss_ - model.tol
            model.best_loss_ = min(loss, model.best_loss_)
        model._no_improvement_count = 0 if improved else model._no_improvement_count + 1
        return is_best

    def _gives_up(self) -> bool:
        """Progress has stalled: stop, or go on at a fifth of an adaptive rate."""
        model, rate = self.model, self.rates.next
        stops = rate_mode(model) != "adaptive" or rate <= LEAST_RATE
        if not stops:
            self.rates.next, model._no_improvement_count = rate / 5, 0
        if model.verbose:
            print(
                f"{'Validation score' if model.early_stopping else 'Training loss'} gained less "
                f"than tol={model.tol:g} in each of over {model.n_iter_no_change} epochs.",
                "Stopping." if stops else f"The learning rate is now {rate / 5:g}.",
            )
        return stops
