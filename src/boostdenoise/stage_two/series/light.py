"""Keeping a faint flash in its own plane.

One that is fainter than the noise hardly shows in any pixel, so the planes are still averaged
there. Over many pixels it does show, and is taken back out of their mean.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import wide_blur
from boostdenoise.networks.fusion import Aligned

_CELLS = (4, 2, 1)  # Of the blurs, at half resolution. A fine one would take only a flash's peak.
_SIGNIFICANT = 3.8  # Deviations.
_CELLS_AVERAGED = 4.4  # By `wide_blur`, each way.
_LOWER_QUARTILE = 0.319  # Of a Gaussian's magnitude.


def foreign_light(planes: Aligned, weights: Tensor) -> Tensor:
    """The smooth light that the mean with these `weights` has and the first plane lacks.

    Each plane is compared with that mean, which has far less noise than any other plane.
    """
    weight, variance = weights[0, :, 1:], planes.level[0].square() / 4
    departure = (1 - 2 * weight) * variance + (weight.square() * variance).sum(0)
    deviation = torch.maximum(departure, variance / 100).sqrt()
    binned = F.avg_pool2d(planes.noisy[0], 2)
    own_light = torch.zeros_like(binned)
    for cell in _CELLS:
        rest = binned - own_light
        excess = wide_blur((rest - (weight * rest).sum(0)) * planes.inside[0] / deviation, cell)
        own_light += excess * _significance(excess, cell) * deviation
    foreign = (weight * own_light).sum(0) - own_light[:1]
    return F.interpolate(foreign, scale_factor=2, mode="bilinear")


def _significance(excess: Tensor, cell: int) -> Tensor:
    """From 0 to 1: whether a blurred difference, or one close by, is too large for chance."""
    size = F.max_pool2d(excess.abs(), cell, ceil_mode=True)
    # Correlated noise averages out more slowly than white noise, as the calmest places show. Those
    # of a typical plane do, for a broad flash leaves none in its own.
    calm = excess[..., :: 2 * cell, :: 2 * cell].abs().flatten(2).quantile(0.25, 2).quantile(0.5, 0)
    chance = (calm / _LOWER_QUARTILE).clamp_min(1 / (_CELLS_AVERAGED * cell))[:, None, None]
    score = F.max_pool2d(size, 5, 1, 2) / (_SIGNIFICANT * chance)
    return F.interpolate(1 - 1 / (1 + score**16), excess.shape[-2:], mode="bilinear")
