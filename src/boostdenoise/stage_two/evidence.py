"""What a first stage's difference from our estimate looks like."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import cut, windows
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.model import NoiseModel

# Outside flat areas, what we removed may be detail, unless the difference is mostly that.
_LEFTOVER_ANYWHERE = (0.45, 0.65), (0, 0.8)
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003
_MERE_NOISE = 4e-4  # What is left of it in a featureless image. Anything fainter is no evidence.
_CELL, _CELLS = 6, 5  # A block is so many cells of so many pixels each way.
_MEDIAN_SQUARE = 0.455  # Of a unit Gaussian.


class Evidence(NamedTuple):
    """Measures of that difference.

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
    return Evidence(leftover_noise, lost_detail, foreign)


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
