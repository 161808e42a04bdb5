"""A noise model in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from boostdenoise.noise.model import NoiseModel

#: The skewness from which the bundled network errs.
SKEWED = 0.3
_PERIODS = np.array([32, 16, 8, 4, 2])  # In pixels.


def describe(model: NoiseModel) -> str:
    """One line for each part of the noise."""
    lines = [*_strength(model), *_grain(model), *_patterns(model)]
    return "\n  ".join([f"NoiseModel, effective sigma {model.effective_sigma():.3g}", *lines])


def direction_of_streaks(model: NoiseModel) -> str:
    """Which way anisotropic noise is drawn out, such as "along the rows"."""
    down, across = np.fft.fftfreq(32)[:, None], np.fft.rfftfreq(32)
    power = model.amplitude_over(32, 32)[0] ** 2 * np.where(across > 0, 2, 1)
    # Doubling the angles makes opposite directions one. Streaks lie across their frequencies.
    doubled = (power * np.exp(2j * np.arctan2(down, across)) * np.hypot(down, across)).sum()
    degrees = round(90 - math.degrees(np.angle(doubled)) / 2) % 180
    if min(degrees, 180 - degrees) < 10:
        return "along the rows"
    return "along the columns" if abs(degrees - 90) < 10 else f"at {degrees}° to the rows"


def shape_of_distribution(model: NoiseModel) -> str:
    """How noise that is not Gaussian departs from that, such as "skewed towards dark values"."""
    if abs(model.skewness) < SKEWED:
        return "heavy-tailed"
    return f"skewed towards {'bright' if model.skewness > 0 else 'dark'} values"


def _listed(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def _strength(model: NoiseModel) -> Iterator[str]:
    where = "" if model.is_uniform else f" at brightness {_listed(model.brightness)}"
    names = [""] if len(model.variance) == 1 else ["red ", "green ", "blue "]
    for name, variance in zip(names, model.variance, strict=False):
        yield f"{name}deviation {_listed(np.sqrt(variance))}{where}"
    if model.gain:
        yield f"photon noise above that, with a gain of {model.gain:.3g}"
    if model.levels is not None:
        low, high = np.min(model.levels), np.max(model.levels)
        yield f"varies over the image, from {low:.2g} to {high:.2g} times that"
    if np.isfinite(model.clip).any():
        yield f"clipped at {_listed(limit for limit in model.clip if math.isfinite(limit))}"


def _grain(model: NoiseModel) -> Iterator[str]:
    if model.is_white:
        yield "white: each pixel's noise is its own"
    if model.spectrum is not None:
        yield f"correlated: at periods of {_listed(_PERIODS)} pixels"
        names = ["amplitude"] if len(model.spectrum) == 1 else ["luminance", "chroma", "chroma"]
        for name, row in zip(names, model.amplitude_at(1 / _PERIODS), strict=True):
            yield f"  {name} {_listed(row)}"
    if model.anisotropy is not None:
        yield f"drawn out {direction_of_streaks(model)}"
    if model.distribution is not None:
        yield shape_of_distribution(model)


def _patterns(model: NoiseModel) -> Iterator[str]:
    for name, offsets in (("row", model.rows), ("column", model.columns)):
        if offsets:
            deviation = math.sqrt(np.mean(np.square(offsets)))
            yield f"stripes: each {name} has its own offset, of deviation {deviation:.3g}"
    for down, across, amplitude in model.waves:
        period = 1 / max(math.hypot(down, across), 1e-9)
        yield f"interference: a wave of amplitude {amplitude:.3g}, every {period:.3g} pixels"
    if model.impulses:
        stuck = f", stuck at {_listed(model.stuck_values)}" if model.stuck_values else ""
        yield f"impulses or hot pixels: {100 * model.impulses:.2g}% of the values{stuck}"
