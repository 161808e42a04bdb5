"""Step one: what is noise in this image."""

from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from boostdenoise.errors import warn
from boostdenoise.noise.checking import check_channels, check_units, is_credible
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import find_overlays, notable

_OVERWHELMING = 3  # Times as strong as stripes or waves must be to count at all.


class Reading(NamedTuple):
    """The noise to assume and, if that is a number which the image refutes, what it shows."""

    noise: NoiseModel
    rival: NoiseModel | None = None


def learn_noise(noisy: Tensor, first: Tensor | None, given: float | NoiseModel | None) -> Reading:
    """The noise of ``(N, C, H, W)`` planes that share it. Everything is on the unit scale.

    A `NoiseModel` is taken as it is. A number is a claim that the noise is white and so strong.
    """
    images = list(noisy.cpu())
    image = images[middle := len(images) // 2]
    if isinstance(given, NoiseModel):
        check_channels(given, image)
        return Reading(given)
    if given == 0:
        return Reading(NoiseModel.white(0))
    found = estimate_model(images)
    if given is None:
        return Reading(found)
    check_units(given, found, image)
    stated = NoiseModel.white(given, clipping_limits(images))
    is_borne_out = is_credible(given, found, image)
    if first is not None and found.has_overlays and find_overlays(first[middle].cpu()).has_overlays:
        # Neither the caller nor the first stage takes them for noise, and they may be a shutter.
        is_borne_out &= not notable(found, _OVERWHELMING * given).has_overlays
        stated = replace(stated, impulses=found.impulses, stuck_values=found.stuck_values)
    else:
        stated = stated.with_patterns_of(found)
    if is_borne_out:
        return Reading(stated)
    warn(
        "The image's noise does not look like white noise of the given sigma, so the result is "
        "one that is safe either way. Leave sigma out to estimate the noise, or pass a NoiseModel "
        "to insist."
    )
    return Reading(stated, found)
