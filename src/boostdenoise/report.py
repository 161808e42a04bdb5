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
        The model used, in the image's units. It differs from a given number that the image refutes.
    accepted
        The share of fine-tuning's correction that the guard let through, from 0 to 1.
    steps
        Steps of fine-tuning.
    """

    noise: NoiseModel
    accepted: float
    steps: int


@dataclass(frozen=True)
class Report:
    """An account of one call.

    Attributes
    ----------
    frames
        One entry for each image of a batch and each channel that is denoised separately.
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
    def accepted(self) -> float:
        """The mean share of the correction that was accepted."""
        return fmean(frame.accepted for frame in self.frames)

    @property
    def steps(self) -> int:
        """Steps of fine-tuning in all."""
        return sum(frame.steps for frame in self.frames)
