"""Step four: leaving the first stage only as far as the evidence goes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.tiles import map_noisy_tiles
from boostdenoise.progress import Advance
from boostdenoise.stage_two.estimate import Estimate, is_noiseless
from boostdenoise.stage_two.nonlocal_ridge import Search, nonlocal_estimate
from boostdenoise.stage_two.planes import Plane, Settings
from boostdenoise.stage_two.probing import measured_share
from boostdenoise.stage_two.share import Verdict, judge

# The regression runs on the pilot with this share of the removed noise put back, and assumes this
# share of the level. On the noisy image itself it would spoil more of a good pilot than it mends.
_PUT_BACK, _ASSUMED_LEVEL = 0.15, 0.33
# The regression's weight where a grey image is all repetition, after a first stage that lacks none
# and all of the extension's improvement. The regression is timid, though less so in colour.
_WEIGHTS_OF_PATCHES = 0.9, 1.8
_HALF_CHANGE = 6e-3  # The extension's change, in variances of the noise, that gives half of it.
_LEAST_WEIGHT = 0.1  # Below this the search would gain next to nothing, and is skipped.
_RESTORED = 1.2  # Of the improvement that a blend lacks.


class Combined(NamedTuple):
    """A result, and what was made of the first stage."""

    image: Tensor
    verdict: Verdict


def combine(
    plane: Plane, image: Cleared, ours: Estimate, settings: Settings, advance: Advance
) -> Combined:
    """Blend the first stage with our estimate, and mend the blend with similar patches."""
    pilot, verdict = _blend(plane, image, ours, settings)
    if not (ours.repetition and verdict.reach):
        return Combined(pilot, verdict)
    strength = verdict.reach * float(np.interp(verdict.lacking, (0, 1), _WEIGHTS_OF_PATCHES))
    on_tile = partial(_with_similar_patches, strength=strength, searches=settings.effort.searches)
    tiled = pilot, image.noisy, ours.repetition.change
    return Combined(map_noisy_tiles(on_tile, *tiled, noise=image.noise, advance=advance), verdict)


def _blend(plane: Plane, image: Cleared, ours: Estimate, settings: Settings) -> Combined:
    if plane.first is None:  # The bundled first stage is a part of our estimate already.
        return Combined(ours.best, Verdict(share=0.0, reach=1.0))
    if is_noiseless(image):
        return Combined(plane.first, Verdict(share=1.0, reach=0.0))
    first, noisy = (_without_spikes(x, image) for x in (plane.first, plane.noisy))
    share, reach, lacking = verdict = judge(first, ours, noisy, image.noise)
    if plane.rerun and ours.repetition and image.noise.is_white and noisy is image.noisy:
        share = measured_share(share, plane.rerun, first, image, settings)
    blend = ours.best.lerp(first, share)
    if ours.repetition:  # Blending dilutes the extension's improvement, which is put back.
        lacks = min(max(share * lacking, 0), 1)
        blend.add_(ours.repetition.improvement, alpha=_RESTORED * reach * lacks)
    return Combined(blend, verdict._replace(share=share))


def _without_spikes(shown: Tensor, image: Cleared) -> Tensor:
    return shown if image.spikes is None else torch.where(image.spikes, image.noisy, shown)


def _with_similar_patches(
    pilot: Tensor,
    noisy: Tensor,
    change: Tensor,
    noise: NoiseModel,
    strength: float,
    searches: tuple[Search, ...],
) -> Tensor:
    variance = noise.variance_at(pilot).mean(1, keepdim=True)
    variance = variance + 0.01 * variance.mean() + 1e-20
    weight = change / (change + _HALF_CHANGE * variance)
    weight = (weight - _LEAST_WEIGHT).clamp_min_(0) / (1 - _LEAST_WEIGHT)
    level = _ASSUMED_LEVEL * variance.sqrt()
    result, opponent = to_opponent(pilot), to_opponent(noisy)
    for search in searches:
        seen = result.lerp(opponent, _PUT_BACK)
        result = nonlocal_estimate(seen, result, level, weight > 0, noise, search)
    return pilot.lerp(from_opponent(result), strength / pilot.shape[1] ** 0.5 * weight)
