"""scikit-learn's rules between epochs: the curves, the learning rate, and when to stop."""

from __future__ import annotations

import warnings
from math import sqrt
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..compiler import Array
from ..equations.evaluator import Floats
from ..facade import Network
from ..network.samples import Samples
from ..network.trainer import Diverged
from .descent import Course, Descent, draw_orders
from .validation import Validation

if TYPE_CHECKING:
    from .estimator import Estimator

USUAL_BATCH = 200
LEAST_RATE = 1e-6  # at which an adaptive rate gives up
TREND = 5  # epochs over which the loss's rate of fall is judged


class Epochs:
    """One call of ``fit`` or ``partial_fit``. It keeps the estimator's attributes up to date."""

    def __init__(
        self, model: Estimator, network: Network, descent: Descent, validation: Validation | None
    ) -> None:
        self.model, self.network = model, network
        self.descent, self.validation = descent, validation
        self.mode = model.learning_rate if model.solver == "sgd" else "constant"
        # A warm start that never beats the best score so far keeps its last weights.
        self.best_weights: Array | None = None
        self.first_weights = network.store.flat.copy() if model.early_stopping else None
        # A warm start carries on with the curves and records that it finds.
        known = vars(model).get
        model.n_iter_, model.loss_curve_ = 0, known("loss_curve_", [])
        model.validation_scores_ = known("validation_scores_") or ([] if validation else None)
        model.validation_loss_curve_ = known("validation_loss_curve_") or (
            [] if validation else None
        )
        best_loss, best_score = known("best_loss_"), known("best_validation_score_")
        if model.early_stopping:
            model.best_loss_ = None
            model.best_validation_score_ = -np.inf if best_score is None else best_score
        else:
            model.best_loss_ = np.inf if best_loss is None else best_loss
            model.best_validation_score_ = None

    def run(self, samples: Samples, random: np.random.RandomState, incremental: bool) -> None:
        model, count = self.model, len(samples)
        batch = USUAL_BATCH if isinstance(model.batch_size, str) else int(model.batch_size)
        if batch > count and model.batch_size != "auto":
            warnings.warn(f"batch_size is clipped to the {count} samples", stacklevel=4)
        course = Course(self.descent, self.network, samples, batch)
        try:
            ran_out = self._train(course, samples, random, 1 if incremental else model.max_iter)
            course.trainer.check_weights()
            if ran_out and not incremental:
                _warn(
                    f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached while "
                    "the model was still improving. Raise max_iter to go further."
                )
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
        except Diverged as error:
            if self.best_weights is None:
                self.best_weights = self.first_weights
            if not (model.early_stopping and np.isfinite(model.best_validation_score_)):
                raise
            self._note(np.nan, count, np.nan, np.nan)
            _warn(f"The loss overflowed at step {error.step}, so the best epoch before it is kept.")
        finally:
            course.trainer.release()
            if not incremental:
                self.descent.forget_trainer()
            if self.best_weights is not None:
                self.network.store.flat[...] = self.best_weights
                self.network.store.changed()

    def _train(
        self, course: Course, samples: Samples, random: np.random.RandomState, epochs: int
    ) -> bool:
        """True if the epochs ran out before training had settled."""
        model, rows, count = self.model, samples.rows, len(samples)
        assert rows is not None
        # A generator that others draw from too must be left as scikit-learn leaves it.
        shared = model.shuffle and not isinstance(model.random_state, Integral)
        shuffles = shared or (model.shuffle and course.batch < count)
        while model.n_iter_ < epochs:
            wanted = int(min(self._epochs_at_once(course), epochs - model.n_iter_))
            state = random.get_state(legacy=False) if shared else None
            orders = draw_orders(rows, wanted, random if shuffles else None)
            rows, rates = orders[-1], self._rates(len(orders), count)
            for used, loss in enumerate(course.train(orders, rates), 1):
                self._note(loss, count, *(self.validation.measure() if self.validation else ()))
                if model._no_improvement_count > model.n_iter_no_change and self._gives_up():
                    course.stop()
                    if state and used < len(orders):
                        random.set_state(state)
                        draw_orders(rows, used, random)
                    return False
        return True

    def _epochs_at_once(self, course: Course) -> float:
        """Going back to Python takes as long as several small epochs, so it is put off."""
        model, curve = self.model, self.model.loss_curve_
        if self.validation:
            return 1
        until_due: float = model.n_iter_no_change + 1 - model._no_improvement_count
        if self.mode != "constant" or len(curve) < 2 * TREND:
            return until_due
        # Gains fall off about as 1/t². Go halfway to where they should drop below tol.
        gain = max(0, min(curve[-2 * TREND : -TREND]) - min(curve[-TREND:])) / TREND
        promising = len(curve) * (sqrt(gain / max(model.tol, 1e-30)) - 1) / 2
        return until_due + max(0, min(promising, course.spare_epochs()))

    def _rates(self, epochs: int, samples: int) -> Floats:
        model, rates = self.model, np.full(epochs + 1, self.descent.rate or 0.0)
        if self.mode == "invscaling":
            seen = model.t_ + samples * np.arange(1.0, epochs + 1)
            rates[1:] = model.learning_rate_init / (seen + 1) ** model.power_t
            self.descent.rate = float(rates[-1])
        return rates

    def _note(self, loss: float, samples: int, held_out_loss: float = 0, score: float = 0) -> None:
        model = self.model
        model.n_iter_ += 1
        model.t_ += samples
        model.loss_ = loss
        model.loss_curve_.append(loss)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {loss:.8f}")
        if self.validation:
            model.validation_loss_curve_.append(held_out_loss)
            model.validation_scores_.append(score)
            if model.verbose:
                print(f"Validation score: {score:f}")
        if model.early_stopping:
            improved = score >= model.best_validation_score_ + model.tol
            if score > model.best_validation_score_:
                model.best_validation_score_ = score
                self.best_weights = self.network.store.flat.copy()
        else:
            improved = loss <= model.best_loss_ - model.tol
            model.best_loss_ = min(loss, model.best_loss_)
        model._no_improvement_count = 0 if improved else model._no_improvement_count + 1

    def _gives_up(self) -> bool:
        """Progress has stalled: stop, or go on at a fifth of an adaptive rate."""
        model, rate = self.model, self.descent.rate or 0.0
        stops = self.mode != "adaptive" or rate <= LEAST_RATE
        if not stops:
            self.descent.rate, model._no_improvement_count = rate / 5, 0
        if model.verbose:
            print(
                f"{'Validation score' if model.early_stopping else 'Training loss'} gained less "
                f"than tol={model.tol:g} in each of over {model.n_iter_no_change} epochs.",
                "Stopping." if stops else f"The learning rate is now {rate / 5:g}.",
            )
        return stops


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
