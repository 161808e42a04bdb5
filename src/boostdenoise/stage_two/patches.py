"""Mending an estimate with similar patches, for which it is the pilot."""

from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.arrays.filters import wide_blur
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.nonlocal_ridge import Search, nonlocal_estimate


class _Exposure(NamedTuple):
    """The regression sees the pilot with a share of the removed noise put back, and assumes a share
    of the level. On the noisy image itself it would spoil more of a good pilot than it mends."""

    put_back: float
    level: float


# By the number of channels: the exposure, and the weight where an image is all repetition. With
# three samples of each edge, the regression is less timid and needs less of the noise.
_OURS = {1: (_Exposure(0.25, 0.4), 1.25), 3: (_Exposure(0.15, 0.33), 0.866)}
_STRONG, _STRONG_WEIGHT = _Exposure(0.03, 0.13), 0.55
_HALF_CHANGE = 6e-3  # The extension's change, in variances of the noise, that gives half of it.
_LEAST_WEIGHT = 0.1  # Below this share of it the search would gain next to nothing, and is skipped.


def local_energy(change: Tensor) -> Tensor:
    """A one-channel map of where an estimate was changed most."""
    return wide_blur(change.square().mean(1, keepdim=True).float(), 4)


def where_it_repeats(
    ours: Tensor, noisy: Tensor, noise: NoiseModel, change: Tensor, searches: tuple[Search, ...]
) -> Tensor:
    """Mend our own estimate. The extension's `change` shows where there are patches to find."""
    energy = local_energy(change)
    weight = energy / (energy + _HALF_CHANGE * _variance(ours, noise))
    weight = (weight - _LEAST_WEIGHT).clamp_min_(0) / (1 - _LEAST_WEIGHT)
    exposure, full = _OURS[ours.shape[1]]
    return _mended(ours, noisy, noise, full * weight, exposure, searches)


def after_strong_network(
    blend: Tensor, noisy: Tensor, noise: NoiseModel, amount: float, searches: tuple[Search, ...]
) -> Tensor:
    """Mend a strong network's own errors, which may lie anywhere. The widest search is enough."""
    weight = torch.full_like(blend[:, :1], _STRONG_WEIGHT * amount)
    return _mended(blend, noisy, noise, weight, _STRONG, searches[-1:])


def _variance(pilot: Tensor, noise: NoiseModel) -> Tensor:
    variance = noise.variance_at(pilot).mean(1, keepdim=True)
    return variance + 0.01 * variance.mean() + 1e-20


def _mended(
    pilot: Tensor,
    noisy: Tensor,
    noise: NoiseModel,
    weight: Tensor,
    exposure: _Exposure,
    searches: tuple[Search, ...],
) -> Tensor:
    # The regression trusts the noise model. On whitened noise it gains about 0.02 dB, but loses
    # where the spectrum is only roughly known, as it mostly is.
    if not noise.is_white:
        return pilot
    level = exposure.level * _variance(pilot, noise).sqrt()
    mended, opponent = to_opponent(pilot), to_opponent(noisy)
    for search in searches:
        seen = mended.lerp(opponent, exposure.put_back)
        mended = nonlocal_estimate(seen, mended, level, weight > 0, search)
    return pilot.lerp(from_opponent(mended), weight)
