"""Keeping a faint flash in its own plane.

One that is fainter than the noise hardly shows in any pixel, so the planes are still averaged
there. Over many pixels it does show, and is taken back out of their mean.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import wide_blur
from boostdenoise.networks.fusion import Aligned

_CELLS = (1, 2, 4)  # Of the blurs, at half resolution.
_SIGNIFICANT = 4.0  # Deviations.
_CELLS_AVERAGED = 4.4  # By `wide_blur`, each way.
_LOWER_QUARTILE = 0.319  # Of a Gaussian's magnitude.


def foreign_light(planes: Aligned, weights: Tensor) -> Tensor:
    """The smooth light that neighbours with these `weights` bring and the first plane lacks."""
    level, inside = planes.level[0], planes.inside[0, 1:]
    deviation = torch.hypot(level[1:], level[:1]) / 2
    difference = F.avg_pool2d(planes.noisy[0, 1:] - planes.noisy[0, :1], 2) * inside / deviation
    light = torch.zeros_like(difference)
    for cell in _CELLS:
        excess = wide_blur(difference - light, cell)
        light += excess * _significance(excess, cell)
    brought = (weights[0, 1:, 1:] * light * deviation).sum(0, keepdim=True)
    return F.interpolate(brought, scale_factor=2, mode="bilinear")


def _significance(excess: Tensor, cell: int) -> Tensor:
    """From 0 to 1: whether a blurred difference, or one close by, is too large for chance."""
    size = F.max_pool2d(excess.abs(), cell, ceil_mode=True)
    # Correlated noise averages out more slowly than white noise, as the calmest places show.
    calm = excess[..., :: 2 * cell, :: 2 * cell].abs().flatten(2).quantile(0.25, 2)
    chance = (calm / _LOWER_QUARTILE).clamp_min(1 / (_CELLS_AVERAGED * cell))[..., None, None]
    score = F.max_pool2d(size, 5, 1, 2) / (_SIGNIFICANT * chance)
    return F.interpolate(1 - 1 / (1 + score**8), excess.shape[-2:], mode="bilinear")
