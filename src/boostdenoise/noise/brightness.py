"""Keeping the mean of photon counts, which is what a microscopist measures."""

import numpy as np
from torch import Tensor

from boostdenoise.arrays.filters import wide_blur
from boostdenoise.noise.model import NoiseModel


def restore_brightness(estimate: Tensor, noisy: Tensor, noise: NoiseModel) -> Tensor:
    """Give an NCHW `estimate`, in place, the noisy image's mean over some 70 pixels each way.

    Photon noise and speckle are skewed, which can tilt a network. Unclipped, their mean is zero.
    A developed photograph's shadows were clipped, though, and the network rightly darkens them.
    """
    is_skewed = noise.distribution or not (noise.is_uniform or noise.couples_channels)
    if not is_skewed or np.isfinite(noise.clip).any():
        return estimate
    estimate += wide_blur(noisy - estimate, 16)
    return estimate.add_(noisy.mean((2, 3), keepdim=True) - estimate.mean((2, 3), keepdim=True))
