"""The one loop of frames: every image of a call, window by window and part by part."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.axes import Position
from boostdenoise.arrays.channels import Part
from boostdenoise.arrays.colour import luminance
from boostdenoise.arrays.scale import Scale
from boostdenoise.devices import choose_device, isolated
from boostdenoise.frames.frame import Frame, Frames, frames_by_part, without_copies
from boostdenoise.frames.inputs import Inputs, Shot
from boostdenoise.frames.windows import Lesson, windows
from boostdenoise.preprocessor import Preprocessor, call_frozen
from boostdenoise.progress import Advance, part, unwatched, whole_part
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.method import improve
from boostdenoise.stage_two.planes import Refined, Settings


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
            # Each is made on first use, when stage two's own peak of memory is over.
            result_at = cache(lambda index: self._unchanged(shots[index]))
            learnt: dict[Part, Lesson] = {}
            distinct = without_copies(parts)
            for piece, frames in distinct.items():
                with whole_part(advance, 1 / len(distinct)) as step:
                    lesson = self._denoise(
                        piece, frames, wanted, lessons.get(piece), result_at, device, step
                    )
                learnt |= {piece: lesson} if lesson else {}
        results = list(map(result_at, wanted))
        for piece, result in product(parts.keys() - distinct.keys(), results):
            for image in (result.image, result.first):
                if image is not None:
                    image[piece.first] = image[0]
        return results, learnt

    def _unchanged(self, shot: Shot) -> Denoised:
        with np.errstate(over="ignore"):  # A no-data value may not fit a narrower float.
            image = np.ma.getdata(shot.noisy).astype(self.dtype)
        return Denoised(image, image.copy() if self.keeps_firsts else None, [])

    def _denoise(
        self,
        piece: Part,
        frames: Sequence[Frame],
        wanted: range,
        lesson: Lesson | None,
        result_at: Callable[[int], Denoised],
        device: torch.device,
        advance: Advance,
    ) -> Lesson | None:
        """Write one part into the results, and return what later windows need not learn again."""
        lesson = lesson if lesson and lesson.teach(frames) else None
        fitted = self.settings.fitted or (lesson.fitted if lesson else None)
        together = Frames(frames, self.data_range)
        planes = together.planes(device, wanted)
        outcome = improve(
            planes, replace(self.settings, fitted=fitted and fitted.on(device)), advance
        )
        for index, refined in zip(wanted, outcome.planes, strict=True):
            result, noisy = result_at(index), planes[index].noisy
            together.write(index, piece.of(result.image), self._finished(refined, noisy), noisy)
            if result.first is not None:
                together.write(index, piece.of(result.first), refined.first, noisy)
            result.reports.append(together.in_own_units(refined.report))
        if lesson or len(wanted) == len(frames):  # Without neighbours there is no later window.
            return lesson
        return Lesson.of(together.in_own_units(outcome.fitted), frames[0])

    def _finished(self, refined: Refined, noisy: Tensor) -> Tensor:
        """Stage two's result with `strength` and `grain` applied."""
        image = refined.image
        if self.strength < 1:
            image = refined.first.lerp(image, self.strength)
        if self.grain:
            removed = luminance(noisy) - luminance(image) if noisy.shape[1] == 3 else noisy - image
            image = image.add(removed, alpha=self.grain)
        return image


def _takes_grey(stage: Preprocessor | None, device: torch.device) -> bool:
    """Whether a first stage can denoise channels one by one. A bare colour network cannot."""
    grey = torch.zeros(1, 1, 64, 64, dtype=torch.float32, device=device)
    try:
        return stage is None or call_frozen(stage, grey, 0.1).shape == grey.shape
    except Exception:  # Each library has its own error for the wrong number of channels.
        return False
