"""A series in a moving window, so that memory and time per image do not grow with its length."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from boostdenoise.arrays.axes import Axes, Position
from boostdenoise.arrays.sampling import roughness, sample_values
from boostdenoise.frames.frame import Frame
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.series.alignment import nearest_planes

_LONGEST, _SHORTEST = 32, 4  # Images in a window, besides their neighbours.
_MOST_VALUES = 16_000_000


class Window(NamedTuple):
    """A stretch of a series, and which of its images are `wanted` rather than mere neighbours."""

    positions: list[Position]
    wanted: range


def windows(series: list[Position], axes: Axes) -> Iterator[Window]:
    """Windows in which each image is wanted once, with all the neighbours that it may use."""
    length = min(max(_MOST_VALUES // prod(axes.image_shape), _SHORTEST), _LONGEST)
    count = len(series)
    for start in range(0, count, length):
        stop = min(start + length, count)
        first, last = min(nearest_planes(start, count)), max(nearest_planes(stop - 1, count))
        yield Window(series[first : last + 1], range(start - first, stop - first))


class Lesson(NamedTuple):
    """What a window learnt of one part, with its noise in the caller's units.

    `roughness` is the finest detail of the frame that it was learnt on, relative to that noise.
    """

    fitted: FittedRefiner
    roughness: float

    @classmethod
    def of(cls, fitted: FittedRefiner, frame: Frame) -> "Lesson":
        return cls(fitted, _relative_roughness(frame, fitted.noise))

    def teach(self, frames: Sequence[Frame]) -> bool:
        """State the noise of the frames that share it, and say whether most do.

        They do not after a blank start, or a change of gain.
        """
        noise, margin = self.fitted.noise, 0.1 * self.roughness
        alike = [f for f in frames if abs(_relative_roughness(f, noise) - self.roughness) < margin]
        for frame in alike:
            frame.given = noise if frame.given is None else frame.given
        return len(alike) > len(frames) / 2


def _relative_roughness(frame: Frame, noise: NoiseModel) -> float:
    deviation = noise.deviation(sample_values([frame.noisy]))
    return deviation and roughness([frame.noisy]) / deviation
