"""Step one: what is noise in this image."""

from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from boostdenoise.errors import warn
from boostdenoise.noise.checking import check_channels, check_units, is_credible
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel


class Reading(NamedTuple):
    """The noise to assume and, if that is a number which the image refutes, what it shows."""

    noise: NoiseModel
    rival: NoiseModel | None = None


def learn_noise(noisy: Tensor, first: Tensor | None, given: float | NoiseModel | None) -> Reading:
    """The noise of ``(N, C, H, W)`` planes that share it. Everything is on the unit scale.

    A `NoiseModel` is taken as it is. A number is a claim that the noise is white and so strong.
    """
    images = list(noisy.cpu())
    image = images[len(images) // 2]
    if isinstance(given, NoiseModel):
        check_channels(given, image)
        return Reading(given)
    if given == 0:
        return Reading(NoiseModel.white(0))
    found = estimate_model(images)
    if given is None:
        return Reading(found)
    check_units(given, found, image)
    stated = replace(NoiseModel.white(given), clip=clipping_limits(images))
    stated = stated.with_patterns_of(found)
    if is_credible(given, found, image):
        return Reading(stated)
    warn(
        "The image's noise does not look like white noise of the given sigma, so the result is "
        "one that is safe either way. Leave sigma out to estimate the noise, or pass a NoiseModel "
        "to insist."
    )
    return Reading(stated, found)
