"""What `full_output=True` returns beside the image."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from boostdenoise.noise.model import NoiseModel


@dataclass(frozen=True)
class FrameReport:
    """What stage two did with one grey or RGB image.

    Attributes
    ----------
    noise
        The model used, in the image's units.
    first_stage_share
        How much of the result is the first stage's, from 0 to 1.
    tuning
        Whether fine-tuning ran, and why, in words.
    accepted
        The share of fine-tuning's change that was let through, from 0 to 1.
    steps
        Steps of fine-tuning.
    """

    noise: NoiseModel
    first_stage_share: float = 1.0
    tuning: str = "not run: there is no noise"
    accepted: float = 0.0
    steps: int = 0


@dataclass(frozen=True)
class Report:
    """An account of one call.

    Attributes
    ----------
    frames
        One entry for each image of a batch and each channel that is denoised separately. A channel
        that is a copy of the first has none.
    seconds
        The time that the call took.
    preprocessed
        The first stage's result, in the form of the image returned.
    """

    frames: tuple[FrameReport, ...]
    seconds: float
    preprocessed: Any = field(repr=False)

    @property
    def noise(self) -> NoiseModel:
        """The noise model of the first frame."""
        return self.frames[0].noise

    @property
    def first_stage_share(self) -> float:
        """The mean share of the result that is the first stage's."""
        return fmean(frame.first_stage_share for frame in self.frames)

    @property
    def tuning(self) -> str:
        """Whether fine-tuning ran, and why: each different account among the frames."""
        return "; ".join(dict.fromkeys(frame.tuning for frame in self.frames))

    @property
    def accepted(self) -> float:
        """The mean share of fine-tuning's change that was let through."""
        return fmean(frame.accepted for frame in self.frames)

    @property
    def steps(self) -> int:
        """Steps of fine-tuning in all."""
        return sum(frame.steps for frame in self.frames)
