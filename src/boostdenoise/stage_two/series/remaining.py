"""The noise that is left in a plane once other planes have taken a share of it out."""

from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor

from boostdenoise.noise.model import NoiseModel

_CELL = 8  # Pixels. A finer map gains nothing.


def remaining_noise(noise: NoiseModel, share: Tensor) -> NoiseModel:
    """`noise` with only a ``(1, 1, H, W)`` map's `share` of its variance."""
    variance = share * noise.levels_over(share).square()
    cells = F.avg_pool2d(variance, _CELL, ceil_mode=True)[0, 0].cpu()
    mean = float(cells.mean())
    levels = tuple(map(tuple, (cells / mean).sqrt().tolist()))
    # The mean goes into the model itself, whose gain then counts the photons of all the planes.
    return replace(noise.amplified(mean**0.5), levels=levels)
