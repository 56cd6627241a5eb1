"""The pretrained networks that a run may start from, and the size at which it reads its images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...arrays import Array
from ...caching import cached_property
from ...data import Images
from ...data.encoding.array_inputs import USUAL_SIDE
from ...data.images import MAX_SIDE
from ...data.wording import option
from ...equations import Shape
from ...io import ModelFileError
from ...network import Network, from_onnx
from ...nn.layers import Dense
from ...zoo import CATALOGUE, NotDownloaded
from ...zoo.pieces import Piece, pieces_of
from ..options import TrainOptions
from ..pretrained_spec import FROZEN, TRIMMED, Choice, asked_for
from ..run import Run
from .sizes import reading_shape

DEFAULTS = (Choice("convnext_tiny", FROZEN), Choice("resnet18", TRIMMED))
LEAST_SIDE = 24  # pixels; smaller images are no pictures to a network that knows photos
PLENTY = 10_000  # small images, which are enough to learn from scratch
ONNX_SIDE, ONNX_LR = 224, 5e-4


@dataclass
class Backbones:
    options: TrainOptions
    run: Run

    def __post_init__(self) -> None:
        self.asked = asked_for(self.options.layers)
        self.features: dict[str, Array] = {}  # kept for the next fold; NaN where not yet known
        self._fetched: dict[str, bool] = {}

    def choices(self, shape: Shape, count: int) -> Sequence[Choice]:
        """Those worth trying on ``count`` samples of this shape. The first one is at hand."""
        is_image = len(shape) == 3 and shape[2] in (1, 3)
        if self.asked and not is_image:
            raise ValueError(
                f"{self.asked[0].name} is for grey or RGB images, and these samples have shape "
                f"{shape}"
            )
        choices = self.asked
        if is_image and self.options.layers is None and min(shape[:2]) >= LEAST_SIDE:
            choices = () if count >= PLENTY and max(shape[:2]) <= USUAL_SIDE else DEFAULTS
        return choices if choices and self.fetch(choices[0].name) else ()

    def shape_for(self, images: Images) -> Shape | None:
        """The shape at which to read the images, if a pretrained network is to see them."""
        if self.options.layers is not None and not self.asked:
            return None
        if self.own:
            return self.own.input_shape
        size = self.options.size
        shape = images.usual_shape(size or MAX_SIDE, enlarge=bool(size))
        if not self.choices(shape, len(images)):
            return None
        return shape if size else reading_shape(shape, len(images))

    def fetch(self, name: str) -> bool:
        """Whether the weights are at hand, after any download. Only a default may be missing."""

        def failure() -> str:
            try:
                CATALOGUE[name].release.path(self.run.say)
            except NotDownloaded as error:
                return str(error)
            return ""

        if name in CATALOGUE and name not in self._fetched:
            if (cause := self.run.on_first(failure)) and self.asked:
                raise NotDownloaded(f"{cause}; {option('layers', 'cnn')} trains from scratch")
            if cause:
                instead = "it is not tried" if self._fetched else "training is from scratch"
                self.run.say(f"Note: {cause}, so {instead}")
            self._fetched[name] = not cause
        return self._fetched.get(name, True)

    @cached_property
    def own(self) -> Network | None:
        """The network in the user's ONNX file, if one was named."""
        if not self.asked or (path := self.asked[0].name) in CATALOGUE:
            return None
        side = self.options.size or ONNX_SIDE
        try:
            network = from_onnx(path)
        except ModelFileError:  # it may leave its sizes free; any other fault shows again
            return from_onnx(path, input_shape=(side, side, 3))
        shape = network.input_shape
        if len(shape) != 3 or shape[2] not in (1, 3):
            raise ValueError(f"{path} takes samples of shape {shape}, not grey or RGB images")
        if self.options.size not in (None, max(shape[:2])):
            raise ValueError(f"{path} takes images of {shape}; leave out {option('size')}")
        return network

    def body(self, name: str) -> list[Piece]:
        """The network without its last dense layer, or what follows that."""
        pieces = pieces_of(self.own) if self.own else CATALOGUE[name].pieces(self.run.say)
        learned = [place for place, piece in enumerate(pieces) if piece.values]
        classifies = learned and isinstance(pieces[learned[-1]].layer, Dense)
        return pieces[: learned[-1]] if classifies else pieces

    def learning_rate(self, name: str) -> float:
        return CATALOGUE[name].learning_rate if name in CATALOGUE else ONNX_LR
