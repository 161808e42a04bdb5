"""Step four: leaving the first stage only as far as the evidence goes."""

from functools import partial
from typing import NamedTuple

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
from boostdenoise.stage_two.share import first_stage_share, visible_faults

# The regression runs on the pilot with this share of the removed noise put back, and assumes this
# share of the level. On the noisy image itself it would spoil more of a good pilot than it mends.
_PUT_BACK, _ASSUMED_LEVEL = 0.15, 0.33
_WEIGHT_OF_PATCHES = 1.55  # Where the image is all repetition. The regression itself is timid.
_PEER = 0.25  # A first stage that we leave by less than this may know more than the image holds.


class Combined(NamedTuple):
    """A result, and the first stage's share of it."""

    image: Tensor
    share: float


def reach(share: float) -> float:
    """From 0 to 1, how much of what repetition suggests is applied after such a first stage."""
    return min((1 - share) / _PEER, 1)


def combine(
    plane: Plane, image: Cleared, ours: Estimate, settings: Settings, advance: Advance
) -> Combined:
    """Blend the first stage with our estimate, and mend the blend with similar patches."""
    share, pilot = 0.0, ours.best  # The bundled first stage is a part of our estimate already.
    if plane.first is not None:
        if is_noiseless(image):
            return Combined(plane.first, 1.0)
        first, noisy = (_without_spikes(x, image) for x in (plane.first, plane.noisy))
        share = first_stage_share(visible_faults(first, ours.best, noisy, image.noise))
        if plane.rerun and ours.repetition and image.noise.is_white and noisy is image.noisy:
            share = measured_share(share, plane.rerun, first, image, settings)
        pilot = ours.best.lerp(first, share)
    if not (ours.repetition and reach(share)):
        return Combined(pilot, share)
    change, doubt = ours.repetition
    weight = change / (change + doubt + 1e-30) * (_WEIGHT_OF_PATCHES * reach(share))
    on_tile = partial(_with_similar_patches, searches=settings.effort.searches)
    mended = map_noisy_tiles(
        on_tile, pilot, image.noisy, weight, noise=image.noise, advance=advance
    )
    return Combined(mended, share)


def _without_spikes(shown: Tensor, image: Cleared) -> Tensor:
    return shown if image.spikes is None else torch.where(image.spikes, image.noisy, shown)


def _with_similar_patches(
    pilot: Tensor, noisy: Tensor, weight: Tensor, noise: NoiseModel, searches: tuple[Search, ...]
) -> Tensor:
    variance = noise.variance_at(pilot).mean(1, keepdim=True)
    level = _ASSUMED_LEVEL * variance.add(0.01 * variance.mean() + 1e-20).sqrt_()
    result, opponent = to_opponent(pilot), to_opponent(noisy)
    for search in searches:
        result = nonlocal_estimate(result.lerp(opponent, _PUT_BACK), result, level, noise, search)
    return pilot.lerp(from_opponent(result), weight)
