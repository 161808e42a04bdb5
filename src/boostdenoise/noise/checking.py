"""Checking what the caller says of the noise against the image."""

import math

import numpy as np
from torch import Tensor

from boostdenoise.errors import InputError
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.estimation import finest_detail
from boostdenoise.noise.model import NoiseModel

_FEWEST_PIXELS = 64 * 64  # Below this the caller's word is better than any estimate.
_TOLERANCE = 1.13  # The factor by which texture and chance can move an estimate.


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
    """Whether a CHW image, whose noise looks like `estimate`, may have white noise of `sigma`.

    Texture can pass for noise that is coarse, directed or stronger in places. But it only adds, so
    white noise cannot hide from the frequency, place and brightness that show the least.
    """
    if image[0].numel() < _FEWEST_PIXELS:
        return True
    weakest_band = np.quantile(np.square(estimate.amplitude_over(32, 32)).mean(0), 0.15)
    calmest_place = np.quantile(estimate.levels or 1, 0.1)
    least = math.sqrt(np.min(estimate.variance) * weakest_band) * calmest_place
    if not estimate.is_white:
        return bool(sigma < _TOLERANCE * least)
    if estimate.levels or not estimate.is_uniform:
        is_clipped = np.isfinite(clipping_limits([image])).any()  # Which can halve the deviation.
        return bool(least / _TOLERANCE**3 < sigma < (2 if is_clipped else _TOLERANCE**2) * least)
    detail = finest_detail([image])
    if least < 0.6 * sigma:  # Where texture is everywhere, the estimate errs low on purpose.
        return sigma < detail
    leaked = max(detail**2 - least**2, 0) / 2  # Of such texture, into the flattest blocks.
    return bool((least / _TOLERANCE) ** 2 - leaked < sigma**2 < (_TOLERANCE * least) ** 2)
