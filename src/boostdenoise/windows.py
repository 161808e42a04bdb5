"""Denoising a series in a moving window, so that memory does not grow with its length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.axes import Axes, Position
from boostdenoise.arrays.channels import Part
from boostdenoise.arrays.colour import luminance
from boostdenoise.arrays.sampling import roughness, sample_values
from boostdenoise.arrays.scale import Scale
from boostdenoise.devices import choose_device, isolated
from boostdenoise.frames import Frame, Frames, frames_by_part
from boostdenoise.inputs import Inputs, Shot
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Preprocessor, call_frozen
from boostdenoise.progress import Advance, part, unwatched
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.method import improve
from boostdenoise.stage_two.planes import Settings
from boostdenoise.stage_two.series import REACH

_LONGEST, _SHORTEST = 32, 4  # Images in a window, besides their neighbours.
_MOST_VALUES = 16_000_000


class Window(NamedTuple):
    """A stretch of a series, and which of its images are `wanted` rather than mere neighbours."""

    positions: list[Position]
    wanted: range


def windows(series: list[Position], axes: Axes) -> Iterator[Window]:
    """Windows in which each image is wanted once, with all the neighbours that it may use."""
    length = min(max(_MOST_VALUES // prod(axes.image_shape), _SHORTEST), _LONGEST)
    count, fewest = len(series), 2 * REACH + 1
    for start in range(0, count, length):
        stop = min(start + length, count)
        first = max(min(start - REACH, count - fewest), 0)
        yield Window(series[first : max(stop + REACH, fewest)], range(start - first, stop - first))


class Lesson(NamedTuple):
    """What a window learnt of one part, with its noise in the caller's units.

    `roughness` is the finest detail of the frame that it was learnt on, relative to that noise.
    """

    fitted: FittedRefiner
    roughness: float

    def teach(self, frames: Sequence[Frame]) -> bool:
        """State the noise of the frames that share it, and say whether most do.

        They do not after a blank start, or a change of gain.
        """
        noise, margin = self.fitted.noise, 0.1 * self.roughness
        alike = [f for f in frames if abs(_relative_roughness(f, noise) - self.roughness) < margin]
        for frame in alike:
            frame.given = noise if frame.given is None else frame.given
        return len(alike) > len(frames) / 2


class Denoised(NamedTuple):
    """One CHW image's result, the first stage's if asked for, and a report for each part."""

    image: np.ndarray
    first: np.ndarray | None
    reports: list[FrameReport]


@dataclass(frozen=True)
class Job:
    """A call's options, ready to be applied to each window, in this process or another."""

    settings: Settings
    device: str | torch.device | None
    data_range: Scale | None
    strength: float
    grain: float
    dtype: np.dtype
    keeps_firsts: bool

    def run(self, inputs: Inputs, advance: Advance) -> Iterator[tuple[Position, Denoised]]:
        """Each image's result. An image is read once, and before its result is given."""
        axes = inputs.noisy.axes
        for series in axes.series():
            lessons: dict[Part, Lesson] = {}
            shots: dict[Position, Shot] = {}
            for positions, wanted in windows(series, axes):
                shots = {position: shots[position] for position in positions if position in shots}
                shots |= {at: inputs.shot(at) for at in positions if at not in shots}
                step = part(advance, len(wanted) / prod(axes.stack_shape))
                results, lessons = self.denoise(list(shots.values()), wanted, lessons, step)
                for index in wanted:
                    yield positions[index], results.pop(0)

    def denoise(
        self,
        shots: Sequence[Shot],
        wanted: range,
        lessons: dict[Part, Lesson],
        advance: Advance = unwatched,
    ) -> tuple[list[Denoised], dict[Part, Lesson]]:
        """Take each part of one window through stage two. Returns what is known by then, too."""
        with isolated():
            device, parts = choose_device(self.device), frames_by_part(shots)
            if len(parts) == 3 and not _takes_grey(self.settings.first_stage, device):
                parts = frames_by_part(shots, rgb=True)
            results = {index: self._unchanged(shots[index]) for index in wanted}
            step = part(advance, 1 / len(parts))
            learnt = {
                piece: self._denoise(piece, frames, lessons.get(piece), results, device, step)
                for piece, frames in parts.items()
            }
        return list(results.values()), {piece: known for piece, known in learnt.items() if known}

    def _unchanged(self, shot: Shot) -> Denoised:
        with np.errstate(over="ignore"):  # A no-data value may not fit a narrower float.
            image = np.ma.getdata(shot.noisy).astype(self.dtype)
        return Denoised(image, image.copy() if self.keeps_firsts else None, [])

    def _denoise(
        self,
        piece: Part,
        frames: Sequence[Frame],
        lesson: Lesson | None,
        results: dict[int, Denoised],
        device: torch.device,
        advance: Advance,
    ) -> Lesson | None:
        """Write one part into `results`, and return what later windows need not learn again."""
        lesson = lesson if lesson and lesson.teach(frames) else None
        fitted = self.settings.fitted or (lesson.fitted if lesson else None)
        together = Frames(frames, self.data_range)
        scale = together.scale
        planes = [
            plane._replace(is_wanted=index in results)
            for index, plane in enumerate(together.planes(device))
        ]
        settings = replace(self.settings, fitted=fitted and fitted.on(device))
        outcome = improve(planes, settings, advance)
        for (index, result), refined in zip(results.items(), outcome.planes, strict=True):
            (image, first, report), plane = refined, planes[index]
            together.write(
                index, piece.of(result.image), self._finished(image, first, plane.noisy), plane
            )
            if result.first is not None:
                together.write(index, piece.of(result.first), first, plane)
            result.reports.append(
                replace(report, noise=report.noise.rescaled(scale.span, scale.low))
            )
        if lesson or len(results) == len(frames):  # Without neighbours there is no later window.
            return lesson
        noise = outcome.fitted.noise.rescaled(scale.span, scale.low)
        return Lesson(replace(outcome.fitted, noise=noise), _relative_roughness(frames[0], noise))

    def _finished(self, image: Tensor, first: Tensor, noisy: Tensor) -> Tensor:
        """Stage two's result with `strength` and `grain` applied."""
        if self.strength < 1:
            image = first.lerp(image, self.strength)
        if self.grain:
            removed = noisy - image
            image = image + self.grain * (luminance(removed) if noisy.shape[1] == 3 else removed)
        return image


def _relative_roughness(frame: Frame, noise: NoiseModel) -> float:
    deviation = noise.deviation(sample_values([frame.noisy]))
    return deviation and roughness(frame.noisy) / deviation


def _takes_grey(stage: Preprocessor | None, device: torch.device) -> bool:
    """Whether a first stage can denoise channels one by one. A bare colour network cannot."""
    grey = torch.zeros(1, 1, 64, 64, dtype=torch.float32, device=device)
    try:
        return stage is None or call_frozen(stage, grey, 0.1).shape == grey.shape
    except Exception:  # Each library has its own error for the wrong number of channels.
        return False
