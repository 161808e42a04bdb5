"""Mending an estimate with similar patches, where the image repeats itself."""

from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.arrays.filters import wide_blur
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.nonlocal_ridge import Search, nonlocal_estimate

# The regression runs on the pilot with this share of the removed noise put back, and assumes this
# share of the level. On the noisy image itself it would spoil more of a good pilot than it mends.
_PUT_BACK, _ASSUMED_LEVEL = 0.15, 0.33
_FULL_WEIGHT = 1.5  # Where a grey image is all repetition. The regression is timid, less in colour.
_HALF_CHANGE = 6e-3  # The extension's change, in variances of the noise, that gives half of it.
_LEAST_WEIGHT = 0.1  # Below this share of it the search would gain next to nothing, and is skipped.


def local_energy(change: Tensor) -> Tensor:
    """A one-channel map of where an estimate was changed most."""
    return wide_blur(change.square().mean(1, keepdim=True).float(), 4)


def with_similar_patches(
    pilot: Tensor, change: Tensor, noisy: Tensor, noise: NoiseModel, searches: tuple[Search, ...]
) -> Tensor:
    """The extension's `change` shows where there are similar patches to find."""
    # The regression trusts the noise model, which a developed photograph fits only roughly.
    if noise.couples_channels or not searches:
        return pilot
    variance = noise.variance_at(pilot).mean(1, keepdim=True)
    variance = variance + 0.01 * variance.mean() + 1e-20
    energy = local_energy(change)
    weight = energy / (energy + _HALF_CHANGE * noise.coarse_amplitude**2 * variance)
    weight = (weight - _LEAST_WEIGHT).clamp_min_(0) / (1 - _LEAST_WEIGHT)

    level, wanted = _ASSUMED_LEVEL * variance.sqrt(), weight > 0
    mended, opponent = to_opponent(pilot), to_opponent(noisy)
    for search in searches:
        seen = mended.lerp(opponent, _PUT_BACK)
        mended = nonlocal_estimate(seen, mended, level, wanted, noise, search)
    return pilot.lerp(from_opponent(mended), _FULL_WEIGHT / pilot.shape[1] ** 0.5 * weight)
