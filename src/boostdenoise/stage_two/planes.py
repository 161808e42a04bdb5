"""What stage two takes and gives. Images are ``(1, C, H, W)`` tensors on the unit scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.paper import PaperMethod


class Plane(NamedTuple):
    """One image, alone or of a series.

    Attributes
    ----------
    first
        The first stage's result, if there is one yet.
    given
        What the caller says of the noise.
    is_wanted
        False for a plane that only serves as a neighbour, and gets no result.
    rerun
        The first stage as a function of the image, where it is known to give `first`.
    """

    noisy: Tensor
    first: Tensor | None
    given: float | NoiseModel | None
    is_wanted: bool = True
    rerun: Callable[[Tensor], Tensor] | None = None


@dataclass(frozen=True)
class Settings:
    """What a call asks of stage two.

    Attributes
    ----------
    first_stage
        None stands for the bundled network, on planes that have no first result.
    fitted
        Networks that stand in for fine-tuning. Its noise model comes as each plane's `given`.
    is_series
        Whether the planes are neighbours, or merely come from one instrument.
    """

    effort: Effort
    seed: int = 0
    first_stage: Preprocessor | None = None
    fitted: FittedRefiner | None = None
    paper: PaperMethod | None = None
    is_series: bool = True


class Refined(NamedTuple):
    """One plane's result, the first stage's, and the account of it."""

    image: Tensor
    first: Tensor
    report: FrameReport


class Outcome(NamedTuple):
    """The wanted planes, refined, and what was learnt from them."""

    planes: list[Refined]
    fitted: FittedRefiner
