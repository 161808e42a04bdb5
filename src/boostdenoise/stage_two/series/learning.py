"""Step one for a series: its planes show their noise better together than each does alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mode
from typing import TypeVar

import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.learning import Reading, learn_noise
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.photons import photon_counts
from boostdenoise.noise.robust import middle
from boostdenoise.stage_two.planes import Plane
from boostdenoise.stage_two.series.flow import find_shift

# A plane's own reading, relative to the series', that chance explains: of the deviation, which few
# blocks tend to understate, and of the strength at coarse scales, which is less sure.
_DEVIATIONS, _COARSE = (0.9, 1.05), (0.8, 1.25)
_MOST_PLANES, _SIDE, _SMALLEST = 9, 512, 32
# The share of a plane's detail that its difference from a neighbour may keep. With less, that is a
# shifted copy, noise and all. With more, too little of the scene has cancelled.
_DETAIL_KEPT = (0.01, 0.85)

_Item = TypeVar("_Item")


def learn_series_noise(planes: Sequence[Plane]) -> list[Reading]:
    """One reading for the planes that are alike, and one of its own for each of the others."""
    kinds = [(plane.given, plane.noisy.shape) for plane in planes]
    given, _ = commonest = mode(kinds)
    group = {index: planes[index] for index, kind in enumerate(kinds) if kind == commonest}
    shared = {} if len(group) < 2 or isinstance(given, NoiseModel) else _shared(group)
    return [
        shared.get(index) or learn_noise(plane.noisy, plane.first, plane.given)
        for index, plane in enumerate(planes)
    ]


def _shared(planes: dict[int, Plane]) -> dict[int, Reading]:
    """The joint reading, for each plane whose own agrees with it. Patterns stay each plane's."""
    images = {index: plane.noisy[0].cpu() for index, plane in planes.items()}
    own = {index: estimate_model([image]) for index, image in images.items()}
    whole = estimate_model(_spread(list(images.values())))
    alike = [index for index in planes if _agree(own[index], whole, images[index])]
    sample = _spread([planes[index] for index in alike if planes[index].is_wanted])
    if len(sample) < 2:
        return {}
    firsts = [plane.first for plane in sample if plane.first is not None]
    noise, rival = learn_noise(
        torch.cat([plane.noisy for plane in sample]),
        torch.cat(firsts) if firsts else None,
        sample[0].given,
    )
    if sample[0].given is None:
        noise = _checked_by_differences(noise, [images[index] for index in alike[:_MOST_PLANES]])
    return {
        index: Reading(noise.with_patterns_of(own[index]) if whole.has_patterns else noise, rival)
        for index in alike
    }


def _spread(items: list[_Item]) -> list[_Item]:
    return items[:: len(items) // (_MOST_PLANES + 1) + 1]


def _agree(own: NoiseModel, whole: NoiseModel, image: Tensor) -> bool:
    return (
        own.has_patterns == whole.has_patterns
        and _is_within(_DEVIATIONS, own.deviation(image), whole.deviation(image))
        and _is_within(_COARSE, own.coarse_amplitude, whole.coarse_amplitude)
    )


def _checked_by_differences(noise: NoiseModel, images: Sequence[Tensor]) -> NoiseModel:
    """Differences hide the noise's skew, so they decide only where texture has plainly misled."""
    # Photon counts give their noise exactly, and their differences are too coarse to measure.
    if photon_counts(images[len(images) // 2]) or not (differences := list(_differences(images))):
        return noise
    temporal, image = estimate_model(differences), differences[0]
    if _is_within(_COARSE, temporal.effective_sigma(image), noise.effective_sigma(image)):
        return noise
    return replace(temporal, levels=noise.levels).with_patterns_of(noise)


def _is_within(ratios: tuple[float, float], value: float, reference: float) -> bool:
    return ratios[0] * reference < value < ratios[1] * reference


def _differences(images: Sequence[Tensor]) -> Iterator[Tensor]:
    """Images with the planes' noise and brightness, but little of their texture.

    Shifts are by whole pixels, which leaves the noise as it is. Planes that have not moved are
    passed over, as a fixed pattern would cancel in them too.
    """
    images = [middle(image, _SIDE) for image in images]
    for ours, theirs in zip(images, images[2:] or images[1:], strict=False):
        shift = find_shift(*(image.mean(0)[None, None] for image in (ours, theirs)))
        across, down = shift.flatten().long().tolist()
        ours, theirs = _overlap(ours, -down, -across), _overlap(theirs, down, across)
        difference = (ours - theirs) / math.sqrt(2)
        if (across or down) and min(ours.shape[1:]) >= _SMALLEST:
            kept, *wholes = (float((x - box_blur(x, 2)).var()) for x in (difference, ours, theirs))
            if _is_within(_DETAIL_KEPT, kept, min(wholes)):
                yield box_blur((ours + theirs) / 2, 4) + difference


def _overlap(image: Tensor, down: int, across: int) -> Tensor:
    height, width = image.shape[-2:]
    return image[..., max(down, 0) : height + min(down, 0), max(across, 0) : width + min(across, 0)]
