"""Checking what the caller says of the noise against the image."""

import math

import numpy as np
from torch import Tensor

from boostdenoise.errors import InputError
from boostdenoise.noise.estimation import finest_detail
from boostdenoise.noise.model import FREQUENCIES, NoiseModel

_FEWEST_PIXELS = 64 * 64  # Below this the caller's word is better than any estimate.


def check_channels(noise: NoiseModel, image: Tensor) -> None:
    """Refuse a model of other channels than those of a CHW image."""
    counts = {
        len(part) for part in (noise.variance, noise.spectrum, noise.rows, noise.columns) if part
    }
    if counts - {1, len(image)}:
        raise InputError(
            "The noise model describes other channels than the image's. Estimate it anew."
        )


def check_units(sigma: float, estimate: NoiseModel, image: Tensor) -> None:
    """Refuse a level so far below the image's noise that it must be in other units."""
    found = estimate.deviation(image)
    if image[0].numel() >= _FEWEST_PIXELS // 4 and 50 * sigma < found:
        raise InputError(
            f"The image's noise is about {found / sigma:.0f} times the given sigma. "
            "sigma is in the image's own units: 25, not 25 / 255, for values up to 255. "
            "Leave it out to estimate it."
        )


def is_credible(sigma: float, estimate: NoiseModel, image: Tensor) -> bool:
    """Whether a CHW image, whose noise looks like `estimate`, may have white noise of `sigma`."""
    if image[0].numel() < _FEWEST_PIXELS:
        return True
    if estimate.levels or estimate.anisotropy:
        return False
    finest = estimate.deviation(image) * math.sqrt(
        np.mean(estimate.amplitude_at(np.array(FREQUENCIES[-1:])) ** 2)
    )
    if estimate.spectrum is not None:
        # Texture can pass for coarse noise, but white noise cannot hide from the finest band.
        return sigma < 1.12 * finest
    if not estimate.is_uniform:
        # Texture at one brightness can pass for a slope, but it cannot lower the least level.
        least = math.sqrt(np.min(estimate.variance))
        return 0.88 * least < sigma < 1.2 * least
    if finest < 0.6 * sigma:
        # Where texture is everywhere, the estimate errs low on purpose.
        return sigma < finest_detail([image])
    return 0.93 * finest < sigma < 1.06 * finest
