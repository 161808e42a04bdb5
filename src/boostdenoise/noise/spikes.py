"""Lone pixels far outside the noise: hot or dead pixels, cosmic rays, or true points of light."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.tiles import map_noisy_tiles


def _excess(image: Tensor, noise: NoiseModel) -> Tensor:
    height, width = image.shape[-2:]
    padded = F.pad(image, (1, 1, 1, 1), mode="reflect")
    shifts = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    neighbours = [padded[..., y : y + height, x : x + width] for y, x in shifts]
    low, high = reduce(torch.minimum, neighbours), reduce(torch.maximum, neighbours)
    middle = (low + high) / 2
    # A few photons can arrive in one pixel of a dark area.
    limit = 6 * noise.variance_at(high).sqrt() + 4 * noise.gain + 1.5 * (high - low)
    excess = image - middle
    return excess * (excess.abs() > limit)


def without_spikes(image: Tensor, noise: NoiseModel) -> Tensor:
    """The NCHW image with its neighbours' value in each spike; the same tensor if it has none.

    The networks never saw spikes, and would spread them into the pixels around.
    """
    if min(image.shape[-2:]) < 2:
        return image
    excess = map_noisy_tiles(_excess, image, noise=noise)
    return excess.neg_().add_(image) if excess.any() else image
