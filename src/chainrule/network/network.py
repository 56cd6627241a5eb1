"""The network that users build, train and run."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from numpy.typing import ArrayLike, DTypeLike

from ..compiler import Array, Store
from ..equations import Shape
from ..nn.checks import whole
from ..nn.layer import Layer
from ..nn.losses import Loss
from ..nn.optimizers import Adam, Optimizer
from . import files, options
from .architecture import Architecture
from .batches import Batches
from .checkpoint import Checkpoint, Keeper
from .files.disk import FilePath
from .fitting import Callback, Run
from .graph import Objective
from .history import History
from .inference import Inference
from .parameters import Parameters
from .profile import Profile, profile
from .randomness import run_seed
from .ranks import Ranks
from .recipe import Augment, EarlyStopping, Recipe, check_threads
from .samples import as_samples
from .summary import Text, equation_sheet, summary
from .trainer import Trainer


class BaseNetwork:
    """Layers applied in turn to samples of ``input_shape``, and the loss that trains them.

    ``loss`` defaults to cross-entropy after ``Softmax``, binary cross-entropy after ``Sigmoid``,
    and ``"mse"`` otherwise. ``seed`` fixes the first weights and all randomness in training;
    ``None`` draws one.
    """

    history: History | None = None  # of the latest fit, even one that ended in an exception
    _seed_is_drawn = False  # if so, resuming takes the checkpoint's seed in its place

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: int | Sequence[int],
        loss: str | Loss | None = None,
        *,
        seed: int | None = 0,
        dtype: DTypeLike = "float32",
    ) -> None:
        architecture = Architecture(layers, input_shape, loss, dtype)
        self._seed_is_drawn = seed is None
        seed = secrets.randbits(32) if seed is None else whole("seed", seed, 0)
        self._adopt(architecture, architecture.initial_store(seed), seed, 0)

    def _adopt(self, architecture: Architecture, store: Store, seed: int, steps: int) -> None:
        self.architecture, self.store = architecture, store
        self.seed, self.steps_trained = seed, steps
        self._inference = Inference(architecture, store)
        self._training = threading.RLock()  # threads that call fit take turns

    def __getstate__(self) -> dict[str, Any]:
        """Weights go by name, and compiled code stays behind."""
        return vars(self) | {"store": self.store.arrays, "_inference": None, "_training": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        store = self.architecture.empty_store()
        for name, array in store.arrays.items():
            array[...] = state["store"][name]
        self._adopt(self.architecture, store, self.seed, self.steps_trained)

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.architecture.layers

    @property
    def input_shape(self) -> Shape:
        return self.architecture.input_shape

    @property
    def output_shape(self) -> Shape:
        return self.architecture.output_shape

    @property
    def loss(self) -> Loss:
        return self.architecture.loss

    @property
    def dtype(self) -> str:
        return self.architecture.dtype

    @property
    def parameters(self) -> Parameters:
        """What training learns, by name: ``net.parameters["W1"] = array``."""
        return Parameters(self.store, self.architecture.forward.parameters)

    @property
    def statistics(self) -> Parameters:
        """What training keeps track of but does not learn, such as batch norm's ``mean1``."""
        graph = self.architecture.forward
        return Parameters(self.store, graph.stored[len(graph.parameters) :])

    def fit(
        self,
        x: ArrayLike | Batches,
        y: ArrayLike | None = None,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        optimizer: Optimizer | None = None,
        shuffle: bool = True,
        rows: ArrayLike | None = None,
        validation: options.Validation | None = None,
        early_stopping: int | EarlyStopping | None = None,
        callback: Callback | None = None,
        sample_weight: ArrayLike | None = None,
        class_weight: options.ClassWeight | None = None,
        label_smoothing: float = 0.0,
        clip_norm: float | None = None,
        frozen: str | Iterable[str] = (),
        augment: Augment | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        checkpoint: FilePath | Checkpoint | None = None,
        resume: bool = False,
        comm: Any = None,
    ) -> History:
        """Train from the present weights, with a fresh optimizer (by default ``Adam(1e-3)``).

        Args:
            x, y: arrays, which may be memory-mapped; or, as ``x`` alone, an iterable of
                ``(x, y)`` or ``(x, y, weights)`` batches.
            rows: the numbers of the rows to use, if not all. Nothing is copied.
            validation: a fraction to hold out, or ``(x, y)``; scored after each epoch.
            early_stopping: a patience in epochs, or an ``EarlyStopping``.
            callback: called as ``callback(epoch, metrics)``; returning True stops training.
            sample_weight, class_weight: factors on each sample's loss. ``class_weight`` is a list,
                a dict by class index, or ``"balanced"``.
            label_smoothing: the share of each target that is spread evenly over the classes.
            clip_norm: the greatest length of the whole gradient.
            frozen: names of parameters to leave alone; ``"K*"`` matches several.
            threads: by default, as many of the allowed cores as the work can use.
            progress: by default, a bar is shown on a terminal or in a notebook.
            checkpoint: a file to save to as training goes, on Ctrl-C, and at the end.
            resume: go on from the checkpoint if there is one, with the same data and options.
            comm: an mpi4py communicator whose ranks share each batch.
        """
        with self._training, Ranks(comm) as ranks:
            architecture, keeper = self.architecture, None
            options.check_watchers(callback, progress)
            seed, steps = ranks.agree((self.seed, self.steps_trained))
            if wanted := ranks.agree(options.as_checkpoint(checkpoint, resume)):
                keeper = Keeper(wanted, architecture, ranks, resume)
                seed, steps = keeper.origin(seed, steps, any_seed=self._seed_is_drawn)
            samples = options.given_samples(architecture, x, y, sample_weight, rows)
            samples, held_out = options.hold_out(architecture, samples, validation, seed)
            recipe = Recipe(
                optimizer=Adam() if optimizer is None else optimizer,
                epochs=epochs,
                batch_size=batch_size,
                shuffle=shuffle if samples else False,  # batches come in their own order
                threads=check_threads(threads),
                clip_norm=clip_norm,
                class_weights=options.class_weights(architecture, class_weight, samples),
                label_smoothing=label_smoothing,
                frozen=options.frozen_names(architecture, frozen),
                augment=augment,
            )
            options.check_recipe(architecture, recipe)
            stopping = options.stopping_rule(early_stopping, held_out is not None)
            trainer = Trainer(architecture, self.store, recipe, run_seed(seed, steps), ranks)
            run = Run(trainer, self._inference, held_out, stopping, callback, progress, keeper)
            try:
                return run.train(samples or cast(Batches, x))
            finally:
                self.history = run.state.history
                if trainer.step:
                    self.seed, self.steps_trained = seed, steps + trainer.step

    @property
    def next_seed(self) -> int:
        """Decides the shuffling and dropout of the next ``fit`` or ``gradients``."""
        return run_seed(self.seed, self.steps_trained)

    def predict(self, x: ArrayLike, *, threads: int | None = None) -> Array:
        """The last layer's output, one row a sample."""
        return self._inference.predict(x, threads if threads is None else check_threads(threads))

    def evaluate(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> dict[str, float]:
        """The mean ``"loss"`` and, for a classifier, the ``"accuracy"`` from 0 to 1."""
        samples = as_samples(self.architecture, x, y, sample_weight)
        return self._inference.evaluate(samples, check_threads(threads))

    def gradients(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> tuple[float, dict[str, Array]]:
        """The loss of ``x`` as one training batch, and its gradient by each parameter.

        It runs the compiled training code, and changes nothing.
        """
        samples = as_samples(self.architecture, x, y, sample_weight)
        return self._inference.gradients(samples, self.next_seed, check_threads(threads))

    def profile(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        batch_size: int = 32,
        optimizer: Optimizer | None = None,
        threads: int | None = None,
    ) -> Profile:
        """Time half a second of training, equation by equation. The weights stay as they are."""
        still = replace(optimizer or Adam(), lr=0.0)
        recipe = Recipe(still, batch_size=batch_size, threads=threads)
        store = self.architecture.empty_store()
        store.flat[...] = self.store.flat
        trainer = Trainer(self.architecture, store, recipe, self.next_seed, timed=True)
        trainer.load(as_samples(self.architecture, x, y), batch_size)
        return profile(trainer)

    def save(self, path: FilePath) -> None:
        """Write the architecture and weights to one safetensors file, for ``chainrule.load``."""
        files.write(self, path)

    def summary(self) -> Text:
        """A table of each layer's output shape, parameters and multiply-adds for one sample."""
        return summary(self.architecture.forward)

    def equations(self) -> Text:
        """The forward equations of a training step, and the backward ones derived from them."""
        return equation_sheet(self.architecture.graph(Objective(), training=True))

    def __repr__(self) -> str:
        return self.summary()
