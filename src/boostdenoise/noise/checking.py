"""Checking what the caller says of the noise against the image."""

import math
from dataclasses import replace

import numpy as np
from torch import Tensor

from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError
from boostdenoise.noise.estimation import clipping_limits, estimate_model, finest_detail
from boostdenoise.noise.model import FREQUENCIES, NoiseModel

_FEWEST_PIXELS = 64 * 64  # Below this the caller's word is better than any estimate.


def check_plausible(sigma: float, planes: np.ndarray, scale: Scale) -> None:
    """Refuse a level that exceeds the whole range of the image, unless that is flat."""
    if not 0 <= sigma < math.inf:
        raise InputError(f"sigma must be finite and not negative, not {sigma}.")
    extent = float(planes.max()) - float(planes.min())
    # A handful of pixels can lie close together by chance.
    if extent > 0 and sigma > (extent if planes.size >= 32 else max(extent, scale.span)):
        raise InputError(
            f"sigma is {sigma:.4g}, but the image's values span only {extent:.4g}. sigma is in the "
            f"image's own units: for floats in [0, 1], pass {sigma:.4g} / 255."
        )


def noise_for(image: Tensor, given: float | NoiseModel | None, scale: Scale) -> NoiseModel:
    """The model, on the unit scale, that stage two uses for a CHW image on that scale.

    A `NoiseModel` is taken as it is. A number is a claim that the noise is white and so strong.
    """
    if isinstance(given, NoiseModel):
        if {len(given.variance), len(given.spectrum or [()])} - {1, len(image)}:
            raise InputError(
                "The noise model describes other channels than the image's. Estimate it anew."
            )
        return given.rescaled(1 / scale.span, -scale.low / scale.span)
    if given == 0:
        return NoiseModel.white(0)
    estimate = estimate_model([image])
    if given is None:
        return estimate
    sigma, found = given / scale.span, estimate.deviation(image)
    if image[0].numel() >= _FEWEST_PIXELS // 4 and 50 * sigma < found:
        raise InputError(
            f"sigma is {given:.4g}, but the image's noise is about {found * scale.span:.4g}. "
            "sigma is in the image's own units: 25, not 25 / 255, for values up to 255. "
            "Leave it out to estimate it."
        )
    if image[0].numel() < _FEWEST_PIXELS or _is_credible(sigma, estimate, image):
        return replace(NoiseModel.white(sigma), clip=clipping_limits([image]))
    return estimate


def _is_credible(sigma: float, estimate: NoiseModel, image: Tensor) -> bool:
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
