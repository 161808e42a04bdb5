"""Step one for a series: its planes show their noise better together than each does alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.learning import Reading
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import middle
from boostdenoise.stage_two.planes import Plane
from boostdenoise.stage_two.series import REACH
from boostdenoise.stage_two.series.flow import find_shift

# A plane's own reading, relative to the series', that chance explains: of the deviation, which few
# blocks tend to understate, and of the strength at coarse scales, which is less sure.
_DEVIATIONS, _COARSE = (0.9, 1.05), (0.8, 1.25)
_SIDE, _SMALLEST = 512, 32
# The share of a plane's detail that its difference from a neighbour may keep. With less, that is a
# shifted copy, noise and all. With more, too little of the scene has cancelled.
_DETAIL_KEPT = (0.01, 0.85)


def share_noise(planes: Sequence[Plane], readings: Sequence[Reading]) -> list[Reading]:
    """One model for the planes of unknown noise, less those whose own reading speaks against it."""
    unknown = {i: plane.noisy[0].cpu() for i, plane in enumerate(planes) if plane.given is None}
    if len(unknown) < 2:
        return list(readings)
    shared = estimate_model(list(unknown.values()))
    alike = {i: x for i, x in unknown.items() if _agree(readings[i].noise, shared, x)}
    if differences := list(_differences(list(alike.values()))):
        temporal, image = estimate_model(differences), differences[0]
        # Differences hide the noise's skew, so they decide only where texture must have misled.
        if not _is_within(_COARSE, temporal.effective_sigma(image), shared.effective_sigma(image)):
            shared = replace(temporal, levels=shared.levels)
    return [
        Reading(shared.with_patterns_of(reading.noise)) if index in alike else reading
        for index, reading in enumerate(readings)
    ]


def _agree(own: NoiseModel, shared: NoiseModel, image: Tensor) -> bool:
    return _is_within(_DEVIATIONS, own.deviation(image), shared.deviation(image)) and _is_within(
        _COARSE, own.coarse_amplitude, shared.coarse_amplitude
    )


def _is_within(ratios: tuple[float, float], value: float, reference: float) -> bool:
    return ratios[0] * reference < value < ratios[1] * reference


def _differences(images: Sequence[Tensor]) -> Iterator[Tensor]:
    """Images with the planes' noise and brightness, but little of their texture.

    Shifts are by whole pixels, which leaves the noise as it is. Planes that have not moved are
    passed over, as a fixed pattern would cancel in them too.
    """
    images = [middle(image, _SIDE) for image in images[: 2 * REACH + 1]]
    for ours, theirs in zip(images, images[2:] or images[1:], strict=False):
        shift = find_shift(*(image.mean(0)[None, None] for image in (ours, theirs)))
        across, down = shift.flatten().long().tolist()
        ours, theirs = _overlap(ours, -down, -across), _overlap(theirs, down, across)
        difference = (ours - theirs) / math.sqrt(2)
        if (across or down) and min(ours.shape[1:]) >= _SMALLEST:
            kept, whole = (float((x - box_blur(x, 2)).var()) for x in (difference, ours))
            if _is_within(_DETAIL_KEPT, kept, whole):
                yield box_blur((ours + theirs) / 2, 4) + difference


def _overlap(image: Tensor, down: int, across: int) -> Tensor:
    height, width = image.shape[-2:]
    return image[..., max(down, 0) : height + min(down, 0), max(across, 0) : width + min(across, 0)]
