"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay in one of two coins: it leaves noise in flat areas,
or it takes detail away. One that knows as much or more differs from ours in ways that look like
neither. So we leave the first stage as far as its difference from our estimate shows those faults.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import cut, windows
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.model import NoiseModel

# The step away from the first stage for each unit of correlation with a fault, and the step that is
# held back. All three were fitted on validation images, with a loss costing five times a gain.
_PER_LEFTOVER, _PER_LOST_DETAIL, _BENEFIT_OF_DOUBT = 4.8, 3.9, 0.13
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003


class Faults(NamedTuple):
    """The correlation of a first stage's difference from our estimate with each of the two faults.

    They are negative for one that leaves less noise, or keeps more detail.
    """

    leftover_noise: float
    lost_detail: float


def visible_faults(first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel) -> Faults:
    """Compare ``(1, C, H, W)`` images. `noisy` still has its stripes and other patterns."""
    limits = clipping_limits([first[0]])
    products = torch.zeros(3, 3, dtype=torch.float64)
    for window in windows(noisy):
        tiles = (cut(image, window) for image in (first, ours, noisy))
        vectors = _difference_and_faults(*tiles, noise.within(window, noisy.shape), limits)
        products += (vectors @ vectors.T).cpu()
    lengths = products.diagonal().sqrt() + 1e-20
    return Faults(*(products[0, 1:] / (lengths[0] * lengths[1:])).tolist())


def first_stage_share(faults: Faults) -> float:
    """From 1 for a first stage that shows no fault, to 0 for one that plainly does."""
    step = _PER_LEFTOVER * faults.leftover_noise + _PER_LOST_DETAIL * faults.lost_detail
    return 1 - min(max(step - _BENEFIT_OF_DOUBT, 0), 1)


def _difference_and_faults(
    first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel, limits: tuple[float, float]
) -> Tensor:
    variance = noise.variance_at(ours)
    deviation = variance.add(0.01 * variance.mean() + 1e-20).sqrt_() * noise.coarse_amplitude
    removed, detail = (noisy - ours) / deviation, (ours - box_blur(ours, 3)) / deviation
    energy = box_blur(((ours - box_blur(ours, 2)) / deviation).square_().mean(1, keepdim=True), 3)
    # Denoisers let coarse noise through more readily than fine.
    leftover = removed.add_(box_blur(removed, 1), alpha=2).mul_(_FLAT / (energy + _FLAT))
    lost = detail.mul_(-(_FAINT / (energy + _FAINT)).sqrt_())
    vectors = torch.cat([(first - ours) / deviation, leftover, lost])
    if any(map(math.isfinite, limits)):  # Where a result was cut off, it has no detail to lose.
        vectors *= torch.minimum(ours - limits[0], limits[1] - ours) > 0.1 * deviation
    return vectors.flatten(1)
