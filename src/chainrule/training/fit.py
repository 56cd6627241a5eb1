"""Setting the training loop up for ``Network.fit``, on one process or on several."""

from __future__ import annotations

from functools import partial

from ..nn.schedules import Schedule
from ..runtime.pacing import interrupt_held
from ..runtime.samples import Samples
from ..runtime.weights import Weights
from .checkpoint import Checkpoint, Checkpointer
from .config import TrainConfig
from .distributed import Ranks
from .history import History
from .live_curve import LiveCurve, in_notebook
from .loaders import ArrayLoader, Batches, BatchLoader, identity
from .loop import Callback, Loop, Observer
from .state import TrainState
from .stopping import EarlyStopping


def start(
    weights: Weights, checkpoint: Checkpoint | None, resume: bool, any_seed: bool, ranks: Ranks
) -> tuple[TrainState, Checkpointer | None]:
    """A new run, or the one to resume. Only the first rank touches the file."""
    checkpointer = Checkpointer(checkpoint, weights) if checkpoint and ranks.rank == 0 else None
    saved = checkpointer.read(weights, any_seed) if checkpointer and resume else None
    return ranks.agree(saved or TrainState.of(weights)), checkpointer


def fit(
    weights: Weights,
    state: TrainState,
    data: Samples | Batches,
    config: TrainConfig,
    validation: Samples | None,
    early_stopping: EarlyStopping | None,
    callback: Callback | None,
    checkpointer: Checkpointer | None,
    progress: bool | None,
    ranks: Ranks,
    recorder: Observer | None = None,
) -> History:
    judging = {"validation": validation, "early_stopping": early_stopping}
    if checkpointer:
        # At a constant rate no step depends on the number of epochs, so a run may be made longer.
        free = {"threads"} if isinstance(config.optimizer.lr, Schedule) else {"threads", "epochs"}
        fixed = {name: value for name, value in vars(config).items() if name not in free}
        given = identity(weights.architecture, data)
        rows = {"rows": given.pop("rows", None)}  # they also change with the validation
        options = given | judging | rows | fixed  # the first that differs is named
        checkpointer.check_options(state, options, config.epochs)
    trainer = ranks.trainer(weights, config, state)
    ranks.same(**judging)
    loader = ArrayLoader(trainer, data) if isinstance(data, Samples) else BatchLoader(trainer, data)
    with interrupt_held():
        state.restore(weights)
    progress = progress if ranks.rank == 0 else False
    curve = LiveCurve(config.epochs) if progress is not False and in_notebook() else None
    return Loop(
        trainer,
        loader,
        config.epochs,
        partial(trainer.evaluate, validation) if validation else None,
        early_stopping,
        ranks.callback(callback),
        checkpointer,
        progress,
        [observer for observer in (curve, recorder) if observer],
    ).run()
