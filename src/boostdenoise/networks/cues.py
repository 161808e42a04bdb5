"""What the bundled networks are told about the noise."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import pad_channels
from boostdenoise.arrays.filters import box_blur, orient
from boostdenoise.noise.model import FREQUENCIES, NoiseModel

MAP_CHANNELS = 7
SPECTRUM_CHANNELS = 3 * len(FREQUENCIES)
_REACH = 6  # In deviations: how much brighter than itself a pixel may be taken to be.


class NoiseCues(NamedTuple):
    """A noise model read off at one image. Only `level` has units; planes are at half resolution.

    Attributes
    ----------
    level
        ``(N, 1, H/2, W/2)``: the local standard deviation, by which the networks divide their input
        and multiply their output. That makes them independent of scale and stabilises the variance.
    maps
        Each channel's share of the level, its nearness to a clipping limit, and the level's slope
        against brightness.
    spectrum
        ``(N, SPECTRUM_CHANNELS)``: the amplitude in each band of each opponent channel.
    """

    level: Tensor
    maps: Tensor
    spectrum: Tensor

    def oriented(self, view: int) -> "NoiseCues":
        """The cues for the image after `orient`."""
        return NoiseCues(orient(self.level, view), orient(self.maps, view), self.spectrum)


def read_cues(noisy: Tensor, model: NoiseModel) -> NoiseCues:
    """The cues for an NCHW image with even sides and one or three channels."""
    count, channels = noisy.shape[:2]
    # Where few photons arrive a neighbourhood can be empty, yet its noise is not zero.
    floor = max(0.01 * float(np.max(model.variance)) ** 0.5, 0.15 * model.gain, 1e-9)

    def deviation(values: Tensor) -> Tensor:
        return model.variance_at(values).sqrt().clamp_min(floor)

    pooled = F.avg_pool2d(noisy, 2)
    brightness = box_blur(pooled, 1)
    if not model.is_uniform:  # A highlight must not lend its noise to the dark beside it.
        brightness = brightness.minimum(pooled + _REACH * (deviation(pooled) + model.gain))
    sigma = deviation(brightness)
    level = sigma.square().mean(1, keepdim=True).sqrt()
    slope = (deviation(brightness + sigma) - sigma).mean(1, keepdim=True) / level
    low, high = model.clip
    near_low, near_high = (
        (1 - gap / (2.5 * sigma)).clamp(0, 1) for gap in (brightness - low, high - brightness)
    )
    maps = [pad_channels(sigma / level - 1), pad_channels(near_high - near_low), slope.clamp(-2, 2)]
    spectrum = np.zeros((3, len(FREQUENCIES)))
    spectrum[:channels] = np.log2(1 + model.amplitude_at(np.array(FREQUENCIES)))
    return NoiseCues(
        level, torch.cat(maps, 1), noisy.new_tensor(spectrum.ravel()).expand(count, -1)
    )
