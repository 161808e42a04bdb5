"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay in one of two coins: it leaves noise in flat areas,
or it takes detail away. So we leave the first stage as far as its difference from our estimate
shows those faults. One without faults is a peer if its result is about as near to ours as two of
our own are to each other, and then a little of our estimate helps. One that is faultless and far
away knows something that we do not, and is left alone.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import cut, windows
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import Estimate

# All constants were fitted on validation images, with a loss costing five times a gain.
# The step away from the first stage for each unit of correlation with a fault, and the step that is
# held back.
_PER_LEFTOVER, _PER_LOST_DETAIL, _BENEFIT_OF_DOUBT = 5.85, 4.33, 0.3
_PLAIN_STEP = 0.25  # From here on, the first stage is taken to know nothing that we do not.
_PEER_DISTANCE = 4.5  # Squared, in units of that between the U-Transformer's two orientations.
# The step away from a peer, by how much of the extension's improvement its result contains. With
# little of it, it must be good for a reason that we lack. With all of it, it is the better network.
_CONTAINED, _PEER_STEPS = (0.4, 0.7, 1.1), (0.0, 0.3, 0.1)
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003


class Faults(NamedTuple):
    """The correlation of a first stage's difference from our estimate with each of the two faults.

    They are negative for one that leaves less noise, or keeps more detail.
    """

    leftover_noise: float
    lost_detail: float


class Verdict(NamedTuple):
    """What a first stage's result says of it.

    Attributes
    ----------
    share
        Its weight against our estimate.
    reach
        From 0 to 1, how sure we are that it had only this image, so that its repetition can add to it.
    lacking
        The share of the extension's improvement that it does not contain.
    """

    share: float
    reach: float
    lacking: float = 0.0


def judge(first: Tensor, ours: Estimate, noisy: Tensor, noise: NoiseModel) -> Verdict:
    """Compare ``(1, C, H, W)`` images. `noisy` still has its stripes and other patterns."""
    leftover_noise, lost_detail = visible_faults(first, ours.best, noisy, noise)
    step = _PER_LEFTOVER * leftover_noise + _PER_LOST_DETAIL * lost_detail - _BENEFIT_OF_DOUBT
    step = min(max(step, 0), 1)
    if ours.repetition is None:
        return Verdict(1 - step, min(step / _PLAIN_STEP, 1))
    improvement, _, doubt = ours.repetition
    difference = first - ours.best
    distance = _mean_product(difference, difference) + 1e-30
    likeness = min(_PEER_DISTANCE * float(doubt.mean()) / distance, 1) ** 2
    lacking = -_mean_product(difference, improvement) / (
        _mean_product(improvement, improvement) + 1e-30
    )
    peer_step = likeness * float(np.interp(1 - lacking, _CONTAINED, _PEER_STEPS))
    reach = max(likeness, min(step / _PLAIN_STEP, 1))
    return Verdict(1 - max(step, peer_step), reach, lacking)


def _mean_product(a: Tensor, b: Tensor) -> float:
    return float(a.flatten() @ b.flatten()) / a.numel()


def visible_faults(first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel) -> Faults:
    """Sum the products tile by tile, which bounds the memory."""
    limits = clipping_limits([first[0]])
    products = torch.zeros(3, 3, dtype=torch.float64)
    for window in windows(noisy):
        tiles = (cut(image, window) for image in (first, ours, noisy))
        vectors = _difference_and_faults(*tiles, noise.within(window, noisy.shape), limits)
        products += (vectors @ vectors.T).cpu()
    lengths = products.diagonal().sqrt() + 1e-20
    return Faults(*(products[0, 1:] / (lengths[0] * lengths[1:])).tolist())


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
