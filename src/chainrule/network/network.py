"""The network that users build, train and run."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

from numpy.typing import ArrayLike, DTypeLike

from .. import io
from ..arrays import Array
from ..equations import Shape
from ..io.disk import FilePath
from ..nn.checks import whole
from ..nn.graphs import parts
from ..nn.graphs.architecture import Architecture, Losses
from ..nn.graphs.graph import Objective
from ..nn.graphs.summary import Text, equation_sheet, summary
from ..nn.graphs.symbols import Symbol, as_symbols, connect
from ..nn.layer import Layer
from ..nn.losses import Loss
from ..nn.optimizers import Adam, Optimizer
from ..nn.schedules import Schedule
from ..runtime.inference import Inference
from ..runtime.parameters import Parameters
from ..runtime.samples import Data, as_samples
from ..runtime.weights import Weights
from ..training.checkpoint import Checkpoint
from ..training.config import Augment, TrainConfig, check_threads
from ..training.distributed import Ranks
from ..training.fit import fit, start
from ..training.history import History
from ..training.loaders import Batches
from ..training.loop import Callback
from ..training.stepper import Stepper
from ..training.stopping import EarlyStopping
from . import options
from .profile import Profile, profile

if TYPE_CHECKING:
    from ..explain import Trace


class Network:
    """Layers applied in turn to samples of ``input_shape``, and the loss that trains them.

    For branches, or for several inputs or outputs, see ``from_graph``.

    ``loss`` defaults to cross-entropy after ``Softmax``, binary cross-entropy after ``Sigmoid``,
    and ``"mse"`` otherwise. ``seed`` fixes the first weights and all randomness in training;
    ``None`` draws one.
    """

    weights: Weights
    history: History | None = None  # of the latest fit, even one that ended in an exception
    _symbols: Mapping[Symbol, int] = {}  # that it was built from, with the numbers of their values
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
        self._start(Architecture(layers, input_shape, loss, dtype), seed)

    @classmethod
    def from_graph(
        cls,
        inputs: Symbol | Sequence[Symbol],
        outputs: Symbol | Sequence[Symbol],
        loss: Losses = None,
        loss_weights: Sequence[float] | None = None,
        *,
        seed: int | None = 0,
        dtype: DTypeLike = "float32",
    ) -> Self:
        """The network of the layers that were called on the way from ``inputs`` to ``outputs``.

        ``loss`` is one for all outputs, or a list. Training minimises their sum, each times its
        ``loss_weights``. With several inputs or outputs, ``x`` or ``y`` is a list of arrays.
        """
        ends = as_symbols("inputs", inputs), as_symbols("outputs", outputs)
        architecture, symbols = connect(*ends, loss, dtype, loss_weights)
        network = cls.__new__(cls)
        network._start(architecture, seed)
        network._symbols = {symbol: number for number, symbol in enumerate(symbols)}
        return network

    def _start(self, architecture: Architecture, seed: int | None) -> None:
        self._seed_is_drawn = seed is None
        seed = secrets.randbits(32) if seed is None else whole("seed", seed, 0)
        self.__setstate__({"weights": Weights.initial(architecture, seed)})

    @classmethod
    def of(cls, weights: Weights) -> Self:
        """The network that has these weights, and their architecture. They are not copied."""
        network = cls.__new__(cls)
        network.__setstate__({"weights": weights})
        return network

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code stays behind, and even a shallow copy has weights of its own."""
        left: dict[str, Any] = {"_inference": None, "_training": None, "_symbols": {}}
        return vars(self) | left | {"weights": self.weights.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.architecture = self.weights.architecture
        self._inference = Inference(self.architecture, self.weights)
        self._has_one_each = len(self.input_shapes) == len(self.output_shapes) == 1
        self._training = threading.RLock()  # threads that call fit take turns

    @property
    def seed(self) -> int:
        return self.weights.seed

    @property
    def steps_trained(self) -> int:
        return self.weights.steps_trained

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
    def input_shapes(self) -> tuple[Shape, ...]:
        return self.architecture.input_shapes

    @property
    def output_shapes(self) -> tuple[Shape, ...]:
        return self.architecture.output_shapes

    @property
    def losses(self) -> tuple[Loss, ...]:
        return self.architecture.losses

    @property
    def loss(self) -> Loss:
        return self.architecture.loss

    @property
    def dtype(self) -> str:
        return self.architecture.dtype

    @property
    def parameters(self) -> Parameters:
        """What training learns, by name: ``net.parameters["W1"] = array``."""
        return Parameters(self.weights, self.architecture.forward.parameters)

    @property
    def statistics(self) -> Parameters:
        """What training keeps track of but does not learn, such as batch norm's ``mean1``."""
        graph = self.architecture.forward
        return Parameters(self.weights, graph.stored[len(graph.parameters) :])

    def fit(
        self,
        x: Data | Batches,
        y: Data = None,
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
        record: FilePath | None = None,
        checkpoint: FilePath | Checkpoint | None = None,
        resume: bool = False,
        comm: Any = None,
    ) -> History:
        """Train from the present weights, with a fresh optimizer (by default ``Adam(1e-3)``).

        Args:
            x, y: arrays, which may be memory-mapped, or lists with one for each input or output;
                or, as ``x`` alone, an iterable of ``(x, y)`` or ``(x, y, weights)`` batches.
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
            progress: by default, a bar is shown on a terminal; in a notebook, a live curve too.
            record: an HTML page to write, whose slider goes through the run.
            checkpoint: a file to save to as training goes, on Ctrl-C, and at the end.
            resume: go on from the checkpoint if there is one, with the same data and options.
            comm: an mpi4py communicator whose ranks share each batch.
        """
        with self._training, Ranks(comm) as ranks:
            architecture, weights = self.architecture, self.weights
            options.check_callback_and_progress(callback, progress)
            checkpoint = options.as_checkpoint(checkpoint, resume)
            state, checkpointer = start(weights, checkpoint, resume, self._seed_is_drawn, ranks)
            samples = options.given_samples(architecture, x, y, sample_weight, rows)
            samples, held_out = options.hold_out(architecture, samples, validation, state.seed)
            config = TrainConfig(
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
            options.check_config(architecture, config)
            rule = options.early_stopping(architecture, early_stopping, samples, held_out)
            recorder = None
            if record is not None:
                from ..watch.recorder import Recorder  # only now, like ``Trace``

                if comm is not None:
                    raise ValueError("record is for a run in one process, not with comm")
                recorder = Recorder(record, weights, samples, held_out)
            data, self.history = samples or cast(Batches, x), state.history
            return fit(
                weights,
                state,
                data,
                config,
                held_out,
                rule,
                callback,
                checkpointer,
                progress,
                ranks,
                recorder,
            )

    def trainer(
        self,
        optimizer: Optimizer | None = None,
        *,
        through: Network | None = None,
        loss: Losses = None,
        steps: int | None = None,
        label_smoothing: float = 0.0,
        clip_norm: float | None = None,
        frozen: str | Iterable[str] = (),
        threads: int | None = None,
    ) -> Stepper:
        """For a loop of one's own: ``loss = trainer.step(x, y)``. Other options are as in ``fit``.

        Args:
            through: a network that takes this one's output, as a GAN's discriminator does. The
                targets and the loss are then that network's, whose weights do not change.
            loss: one to train with in place of the network's own.
            steps: how many a schedule spans. It counts each as an epoch.
        """
        if not isinstance(through, Network | None):
            raise TypeError(f"through must be a Network, not {through!r}")
        config = TrainConfig(
            optimizer=Adam() if optimizer is None else optimizer,
            epochs=1 if steps is None else whole("steps", steps),
            threads=check_threads(threads),
            clip_norm=clip_norm,
            label_smoothing=label_smoothing,
            frozen=options.frozen_names(self.architecture, frozen),
        )
        if steps is None and isinstance(config.optimizer.lr, Schedule):
            raise ValueError("a schedule must know how many steps it spans: pass steps=")
        architecture, other = self.architecture, through.weights if through else None
        if other:
            architecture = parts.in_a_row(architecture, other.architecture)
        if loss is not None:
            architecture = architecture.replace(loss=loss)
        options.check_config(architecture, config)
        return Stepper(self.weights, config, architecture, other, self._training)

    def predict(self, x: Data, *, threads: int | None = None) -> Any:
        """The output as an array, one row a sample; or a list of them, if there are several."""
        threads = threads if threads is None else check_threads(threads)
        if self._has_one_each:
            return self._inference.predict(x, threads)
        outputs = self._inference.predict_all(x, threads)
        return outputs if len(outputs) > 1 else outputs[0]

    def evaluate(
        self,
        x: Data,
        y: Data,
        *,
        sample_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> dict[str, float]:
        """The mean ``"loss"`` and, for a classifier, the ``"accuracy"`` from 0 to 1.

        Several outputs each have their own: ``"loss_1"``, ``"accuracy_1"``, ``"loss_2"`` and so on.
        """
        samples = as_samples(self.architecture, x, y, sample_weight)
        return self._inference.evaluate(samples, check_threads(threads))

    def gradients(
        self,
        x: Data,
        y: Data,
        *,
        sample_weight: ArrayLike | None = None,
        threads: int | None = None,
    ) -> tuple[float, dict[str, Array]]:
        """The loss of ``x`` as one training batch, and its gradient by each parameter.

        It runs the compiled training code, and changes nothing.
        """
        samples = as_samples(self.architecture, x, y, sample_weight)
        return self._inference.gradients(samples, self.weights.next_seed, check_threads(threads))

    def profile(
        self,
        x: Data,
        y: Data,
        *,
        batch_size: int = 32,
        optimizer: Optimizer | None = None,
        threads: int | None = None,
    ) -> Profile:
        """Time half a second of training, equation by equation. The weights stay as they are."""
        still = replace(optimizer or Adam(), lr=0.0)
        config = TrainConfig(still, batch_size=batch_size, threads=threads)
        return profile(self.weights, as_samples(self.architecture, x, y), config)

    def trace(self, x: Data, y: Data = None, **options: Any) -> Trace:
        """Every value and gradient of ``x`` as one training batch, in float64, ready to explain."""
        from ..explain import Trace  # only now, so that ``import chainrule`` stays quick

        return Trace(self, x, y, **options)

    def with_head(
        self, head: Sequence[Layer], *, keep: int | None = None, loss: str | Loss | None = None
    ) -> tuple[Network, tuple[str, ...]]:
        """A copy with new last layers, and the names of the parameters that it has kept.

        ``layers[:keep]`` stay, with their weights: by default, all before the last layer that has
        parameters. Give the names to ``fit`` as ``frozen`` to train the head alone.
        """
        if not isinstance(head, Sequence) or not head:
            raise ValueError("the head must be a list of layers, such as [Dense(3), Softmax()]")
        architecture, kept = parts.with_head(self.architecture, head, keep, loss)
        names = tuple(tensor.name for tensor in architecture.forward.parameters if tensor in kept)
        return self._keeping(architecture, kept), names

    def part(
        self,
        inputs: options.Places | None = None,
        outputs: options.Places | None = None,
        *,
        loss: Losses = None,
    ) -> Network:
        """The layers from ``inputs`` to ``outputs`` as a network, with a copy of their weights.

        Each place is a name from the summary's ``output`` column, such as ``"A2"``, or a symbol
        that this network was built from. By default they are the network's own ends.
        """
        starts, ends = (
            options.value_numbers(self.architecture, self._symbols, places)
            for places in (inputs, outputs)
        )
        return self._keeping(*parts.part(self.architecture, starts, ends, loss))

    def _keeping(self, architecture: Architecture, kept: parts.Kept) -> Network:
        weights = Weights.initial(architecture, self.seed)
        weights.update({new.name: self.weights[old.name] for new, old in kept.items()})
        return Network.of(weights)

    def to_onnx(self, path: FilePath, classes: Sequence[object] | None = None) -> None:
        """Write the network as it predicts, in float32. ``classes`` go in the metadata."""
        from ..onnx import export  # it needs an optional package

        export(self.weights, path, classes)

    def save(self, path: FilePath) -> None:
        """Write the architecture and weights to one safetensors file, for ``chainrule.load``."""
        io.save(io.ModelFile(self.weights), path)

    def summary(self) -> Text:
        """A table of each layer's output shape, parameters and multiply-adds for one sample."""
        return summary(self.architecture.forward, not self.architecture.wiring.is_chain)

    def equations(self) -> Text:
        """The forward equations of a training step, and the backward ones derived from them."""
        return equation_sheet(self.architecture.graph(Objective(), training=True))

    def __repr__(self) -> str:
        return self.summary()


def from_onnx(
    path: FilePath,
    *,
    loss: Losses = None,
    input_shape: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
    channels_first: bool | None = None,
) -> Network:
    """A network from an ONNX file. It takes images channels-last, like any other.

    Args:
        loss: as for ``Network``. A cross-entropy adds the softmax or sigmoid that the file lacks.
        input_shape: of one sample, channels last, where the file leaves its sizes free. For
            several inputs, a list of shapes.
        channels_first: whether the file's own input is; by default, its operators tell.
    """
    from ..onnx import read

    return Network.of(read(path, loss, input_shape, channels_first))
