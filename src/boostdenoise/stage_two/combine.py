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
from boostdenoise.noise.witness import credence
from boostdenoise.progress import Advance
from boostdenoise.stage_two.estimate import Estimate, is_noiseless, local_energy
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
    first = ours.best if plane.first is None else _without_spikes(plane.first, image)
    verdict = _verdict(plane, first, image, ours, settings)
    if not (ours.repetition and verdict.reach):
        return Combined(ours.best.lerp(first, verdict.share), verdict)
    # The regression trusts the noise model, which a developed photograph fits only roughly.
    searches = () if image.noise.couples_channels else settings.effort.searches
    on_tile = partial(_combined_tile, verdict=verdict, searches=searches)
    tiled = first, ours.best, ours.repetition.improvement, image.noisy
    return Combined(map_noisy_tiles(on_tile, *tiled, noise=image.noise, advance=advance), verdict)


def _verdict(
    plane: Plane, first: Tensor, image: Cleared, ours: Estimate, settings: Settings
) -> Verdict:
    if plane.first is None:  # The bundled first stage is a part of our estimate already.
        return Verdict(share=0.0, reach=1.0)
    if is_noiseless(image):
        return Verdict(share=1.0, reach=0.0)
    noisy = _without_spikes(plane.noisy, image)
    share, reach, lacking = judge(first, ours, noisy, image.noise)
    # Stein's lemma needs the very image that the first stage had, with nothing but white noise.
    is_plain = image.noise.is_white and torch.equal(plane.noisy, image.noisy)
    if plane.rerun and ours.repetition and is_plain:
        share = measured_share(share, plane.rerun, first, image, settings)
        reach = max(reach, 1 - share)
    trust = 1 - credence(first, ours.best, noisy)  # In our own model of the noise.
    return Verdict(1 - trust * (1 - share), trust * reach, lacking)


def _without_spikes(shown: Tensor, image: Cleared) -> Tensor:
    """The stand-ins stay within the range of `shown`, so that its clipping can still be seen."""
    if image.spikes is None:
        return shown
    return torch.where(image.spikes, image.noisy.clamp(shown.min(), shown.max()), shown)


def _combined_tile(
    first: Tensor,
    ours: Tensor,
    improvement: Tensor,
    noisy: Tensor,
    noise: NoiseModel,
    verdict: Verdict,
    searches: tuple[Search, ...],
) -> Tensor:
    share, reach, lacking = verdict
    # Blending dilutes the extension's improvement, which is put back.
    diluted = min(max(share * lacking, 0), 1)
    pilot = ours.lerp(first, share).add_(improvement, alpha=_RESTORED * reach * diluted)

    variance = noise.variance_at(pilot).mean(1, keepdim=True)
    variance = variance + 0.01 * variance.mean() + 1e-20
    change = local_energy(improvement)
    weight = reach * change / (change + _HALF_CHANGE * noise.coarse_amplitude**2 * variance)
    weight = (weight - _LEAST_WEIGHT).clamp_min_(0) / (1 - _LEAST_WEIGHT)
    strength = float(np.interp(lacking, (0, 1), _WEIGHTS_OF_PATCHES))

    level, wanted = _ASSUMED_LEVEL * variance.sqrt(), weight > 0
    mended, opponent = to_opponent(pilot), to_opponent(noisy)
    for search in searches:
        seen = mended.lerp(opponent, _PUT_BACK)
        mended = nonlocal_estimate(seen, mended, level, wanted, noise, search)
    return pilot.lerp(from_opponent(mended), strength / pilot.shape[1] ** 0.5 * weight)
