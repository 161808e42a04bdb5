"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay for it: it leaves noise in flat areas, takes detail
away, or lacks what we gained from the image's repeating itself. Each of these moves the result
towards our estimate. A difference that no denoiser of this one image would show holds it back.

A strong network shows no fault, but it is near to our estimate and holds our improvement. Its
errors are still its own, so a short step pays.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import cut, strips, windows
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import Estimate

# The step towards our estimate for each unit of evidence. These were fitted on validation images,
# with a loss costing far more than a gain.
_PER_LEFTOVER, _PER_LOST_DETAIL, _PER_LACKING, _PER_FOREIGN = 2.5, 4.4, 1.3, -1.65
# Ordinary networks lack all of our improvement, and are told apart by their other faults.
_LEAST_LACKING, _PLAINLY_LACKING = -0.15, 0.3
_NEAR = 8  # In squared distance over our doubt. From farther off, any result seems to lack it.
_MOST_FOREIGN = 0.6  # So that a first stage with plain faults is left however odd it is.
# A strong network's squared distance over our doubt, plus so many times what it lacks, is small.
_STRONG_BY_REMOTENESS, _REMOTE_PER_LACKING = ((4.2, 5.2), (1, 0)), 6
_STEPS_FROM_STRONG = 0.1, 0.5
# Outside flat areas, what we removed may be detail, unless the difference is mostly that.
_LEFTOVER_ANYWHERE = (0.45, 0.65), (0, 0.8)
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003
_MERE_NOISE = 4e-4  # What is left of it in a featureless image. Anything fainter is no evidence.
_FEATURELESS = 6e-4  # Our doubt of such an image, at most.
_CELL, _CELLS = 6, 5  # A block is so many cells of so many pixels each way.
_MEDIAN_SQUARE = 0.455  # Of a unit Gaussian.


class Evidence(NamedTuple):
    """What a first stage's difference from our estimate looks like.

    Attributes
    ----------
    leftover_noise, lost_detail
        Its correlation with each, which is negative for a first stage that does better than we do.
    foreign
        Its variance over the noise's, less the part that we removed as noise: between pixels or
        between large blocks, whichever is greater. Denoisers of one image agree on the blocks, as
        they all keep their means. One that had further frames does not, and one that knows of
        further noise differs in every pixel.
    """

    leftover_noise: float
    lost_detail: float
    foreign: float


class Verdict(NamedTuple):
    """What a first stage's result says of it. Each is from 0 to 1.

    Attributes
    ----------
    share
        Its weight against our estimate.
    lacking
        How much of our improvement it needs.
    strong
        How surely it is a strong network that saw this image alone.
    """

    share: float
    lacking: float
    strong: float


def judge(first: Tensor, ours: Estimate, noisy: Tensor, noise: NoiseModel) -> Verdict:
    """Compare ``(1, C, H, W)`` images. `noisy` still has its stripes and other patterns."""
    leftover_noise, lost_detail, foreign = evidence(first, ours.best, noisy, noise)
    distance, lacking = _distance_and_lacking(first, ours, noise.effective_sigma(ours.best))
    step = (
        _PER_LEFTOVER * leftover_noise
        + _PER_LOST_DETAIL * lost_detail
        + _PER_LACKING * min(lacking, _PLAINLY_LACKING * min(_NEAR / distance, 1) ** 2)
        + _PER_FOREIGN * foreign
    )
    strong = float(np.interp(distance + _REMOTE_PER_LACKING * lacking, *_STRONG_BY_REMOTENESS))
    step = (1 - strong) * _held(step) + strong * _held(step, *_STEPS_FROM_STRONG)
    # The improvement is never exactly right, which matters more to a first stage that knows more.
    return Verdict(1 - step, _held(lacking - foreign / 2), strong)


def _held(value: float, least: float = 0.0, most: float = 1.0) -> float:
    return min(max(value, least), most)


def _distance_and_lacking(first: Tensor, ours: Estimate, sigma: float) -> tuple[float, float]:
    """Its squared distance over our doubt, and the share of our improvement that it is short of."""
    if ours.repetition is None or ours.repetition.doubt < _FEATURELESS * sigma**2:
        return math.inf, _LEAST_LACKING  # With nothing to measure it by, it is far and better.
    improvement, doubt, _ = ours.repetition
    pairs = (
        torch.cat([best - theirs, improved]).flatten(1)
        for best, theirs, improved in strips(ours.best, first, improvement)
    )
    products = torch.stack([pair @ pair.T for pair in pairs]).sum(0) / first.numel() + 1e-30
    (distance, along), (_, energy) = products.tolist()
    return distance / doubt, max(along / energy, _LEAST_LACKING)


def evidence(first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel) -> Evidence:
    """Compare ``(1, C, H, W)`` images, tile by tile."""
    limits, products = clipping_limits([first[0]]), torch.zeros(4, 4, dtype=torch.float64)
    blocks, count = [], 0
    for window in windows(noisy):
        tiles = cut(first, window), cut(ours, window), cut(noisy, window)
        patterns = _difference_and_faults(*tiles, noise.within(window, noisy.shape), limits)
        vectors = patterns.flatten(1)
        products += (vectors @ vectors.T).cpu()
        count += vectors.shape[1]
        blocks.append(_block_contrasts(patterns[:1]).flatten())
    products /= count
    lengths = (products.diagonal() + _MERE_NOISE).sqrt()
    in_flat_areas, anywhere, lost_detail = (products[0, 1:] / (lengths[0] * lengths[1:])).tolist()
    leftover_noise = in_flat_areas + float(np.interp(anywhere, *_LEFTOVER_ANYWHERE))
    coarse = float(torch.cat(blocks).square().median()) / _MEDIAN_SQUARE
    foreign = max(coarse, float(products[0, 0])) * (1 - max(anywhere, 0) ** 2)
    return Evidence(leftover_noise, lost_detail, min(foreign, _MOST_FOREIGN))


def _block_contrasts(image: Tensor) -> Tensor:
    """Haar's diagonal coefficients of large blocks, which ignore offsets and slopes."""
    means = box_blur(F.avg_pool2d(image, _CELL, ceil_mode=True), _CELLS // 2)
    across = means - means.roll(_CELLS, -1)
    return (across - across.roll(_CELLS, -2)) * (_CELL * _CELLS / 2)


def _difference_and_faults(
    first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel, limits: tuple[float, float]
) -> Tensor:
    """In deviations of the noise: the difference, noise in flat areas and anywhere, and blur."""
    variance = noise.variance_at(ours)
    deviation = variance.add(0.01 * variance.mean() + 1e-20).sqrt_() * noise.coarse_amplitude
    removed, detail = (noisy - ours) / deviation, (ours - box_blur(ours, 3)) / deviation
    energy = box_blur(((ours - box_blur(ours, 2)) / deviation).square_().mean(1, keepdim=True), 3)
    # Denoisers let coarse noise through more readily than fine.
    leftover = removed.add(box_blur(removed, 1), alpha=2).mul_(_FLAT / (energy + _FLAT))
    faint_detail = detail * (_FAINT / (energy + _FAINT)).sqrt_()
    patterns = torch.cat([(first - ours) / deviation, leftover, removed, -faint_detail])
    if any(map(math.isfinite, limits)):  # Where a result was cut off, it has no detail to lose.
        patterns *= torch.minimum(ours - limits[0], limits[1] - ours) > 0.1 * deviation
    return patterns
