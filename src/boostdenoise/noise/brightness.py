"""Keeping the mean of photon counts, which is what a microscopist measures."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.images.filters import box_blur
from boostdenoise.noise.model import NoiseModel

_CELL = 16


def restore_brightness(estimate: Tensor, noisy: Tensor, noise: NoiseModel) -> Tensor:
    """Give an NCHW `estimate`, in place, the noisy image's mean over some 70 pixels each way.

    Photon noise is skewed, which can tilt a network; unclipped, its mean is still zero.
    """
    if noise.spectrum is not None or noise.is_uniform or np.isfinite(noise.clip).any():
        return estimate
    cells = [-(-side // _CELL) for side in noisy.shape[-2:]]
    missing = F.interpolate(noisy, cells, mode="area") - F.interpolate(estimate, cells, mode="area")
    missing = box_blur(box_blur(missing, 1), 1)
    estimate += F.interpolate(missing, noisy.shape[-2:], mode="bilinear")
    return estimate.add_(noisy.mean((2, 3), keepdim=True) - estimate.mean((2, 3), keepdim=True))
