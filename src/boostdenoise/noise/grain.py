"""The grain of an instrument's noise: its spectrum in two dimensions, and its distribution.

Both are measured on the flattest patches. A texture can be directed or lopsided as well, so they
enter the model only where they also behave as noise does: it is equally strong everywhere, its
Fourier coefficients are Gaussian, and averaging makes its values so too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.blocks import clipped_share, cut_blocks, is_live
from boostdenoise.noise.description import SKEWED
from boostdenoise.noise.model import FREQUENCIES, SCORES, NoiseModel

SIDE = 32
_PATCHES, _FEWEST_PATCHES = (130, 400), 60  # For a first look, and for measuring.
_FLAT_SHARE = 0.25
_DIRECTED = 3.0  # The power in one direction over that across it.
_STEADY = 0.42  # Noise alone has an unsteadiness of 0.15 to 0.35, the more the longer its streaks.
# Noise has a fluctuation of 0.58, Euler's constant. Below the first value lies a grating, above the
# second the patches hold some of the scene, and above the third little else.
_REGULAR, _IRREGULAR, _ERRATIC = 0.42, 0.73, 1.2
# The patches' power, over the model's, from which they were judged to be texture. That judgement
# knows no long streaks, so it does not hold for directed noise.
_TEXTURED = 3.0
_WAVY = -0.5  # The excess kurtosis of a sinusoid is -1.5.
_HEAVY = 0.8  # The excess kurtosis from which the bundled network errs.

_DOWN, _ACROSS = np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2, indexing="ij")
_RADIUS, _ANGLE = np.hypot(_DOWN, _ACROSS), np.arctan2(_DOWN, _ACROSS)
_RING = np.abs(np.log(_RADIUS[..., None].clip(1e-3) / FREQUENCIES)).argmin(-1)
_CIRCLE = np.round(_RADIUS.clip(max=0.5) * SIDE).astype(int)
_ON_CIRCLE = np.bincount(_CIRCLE.ravel())
_QUARTILES = _ON_CIRCLE.cumsum() - _ON_CIRCLE + _ON_CIRCLE // 4  # When sorted circle by circle.
_FINE = (_RADIUS > 0.15) & (_RADIUS <= 0.5)
_SECTORS = np.array([_FINE & (np.cos(2 * (_ANGLE - a)) > 0.7) for a in np.r_[0 : np.pi : 13j][:-1]])
_TAPER = np.outer(*[np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE) ** 1.5] * 2)
_Y, _X = np.indices((SIDE, SIDE)) / SIDE
_TRENDS = np.linalg.qr(np.polynomial.polynomial.polyvander2d(_Y, _X, (2, 2)).reshape(-1, 9))[0]


class _Shape(NamedTuple):
    """A typical patch's departure from a Gaussian, in which both are 0."""

    skewness: float
    kurtosis: float


def with_grain(
    model: NoiseModel, images: Sequence[Tensor], limits: tuple[float, float]
) -> NoiseModel:
    """`model`, with the spectrum and distribution of the CHW images' noise if those are unusual."""
    grainy = model
    for count in _PATCHES:
        pixels = _patches(images, limits, count)
        if len(pixels) >= _FEWEST_PATCHES and (grainy := _fit(model, pixels, limits)) is model:
            break
    return grainy


def _fit(model: NoiseModel, pixels: Tensor, limits: tuple[float, float]) -> NoiseModel:
    trends = pixels.new_tensor(_TRENDS)
    shading = (pixels.flatten(2) @ trends @ trends.T).view_as(pixels)
    deviation = model.variance_at(shading).sqrt().clamp_min(1e-3 * model.deviation() + 1e-9)
    patches = ((pixels - shading) / deviation).flatten(0, 1)
    taper = patches.new_tensor(_TAPER / np.sqrt(np.square(_TAPER).sum()))
    powers = np.abs(torch.fft.fft2(patches * taper).numpy()) ** 2 + 1e-12
    flat, flatter_half, power = _flattest(powers)
    surround = box_blur(patches[flat][None], 3)[0]
    averaged = _shape(box_blur(patches[flat][None], 1)[0] - surround)
    unsteadiness, fluctuation = _behaviour_of_ridges(powers[flatter_half], power)

    if (fluctuation < _REGULAR or averaged.kurtosis < _WAVY) and not model.couples_channels:
        return _beneath_grating(model, powers[flat], deviation.flatten(0, 1)[flat])
    is_directed = _is_directed(power) and unsteadiness < _STEADY
    if fluctuation > _ERRATIC or (power.mean() > _TEXTURED and not is_directed):
        return model
    distribution = None
    if fluctuation < _IRREGULAR and not model.couples_channels:
        detail = patches[flat] - surround
        distribution = _distribution(detail, averaged, pixels.flatten(0, 1)[flat], limits)
    rings = np.sqrt([power[ring == _RING].mean() for ring in range(len(FREQUENCIES))])
    if not (is_directed or distribution or is_hollow(rings)):
        return model
    # In colour, the channels keep the correlation that was found between them.
    rows = model.amplitude_at(np.array(FREQUENCIES))
    spectrum = rows / np.sqrt(np.square(rows).mean(0)) * rings / rings.max()
    grainy = replace(model, spectrum=spectrum).amplified(math.sqrt(power.mean()))
    if is_directed:
        radial = np.square(grainy.amplitude_at(_RADIUS)).mean(0)
        grainy = replace(grainy, anisotropy=np.sqrt(power / power.mean() / radial))
    if distribution:  # It was measured after any clipping.
        grainy = replace(grainy, distribution=distribution, clip=(-math.inf, math.inf))
    return grainy


def is_hollow(amplitudes: np.ndarray) -> bool:
    """Whether a spectrum lacks coarse noise, as after sharpening or CT's ramp filter."""
    return bool(amplitudes[1:3].min() < 0.75 * amplitudes[2:].max())


def _patches(images: Sequence[Tensor], limits: tuple[float, float], count: int) -> Tensor:
    """Patches spread evenly over the images, less those that are partly constant or cut off."""
    values = sum(image.numel() for image in images)
    stride = max(SIDE // 4, math.ceil(math.sqrt(values / count)))
    if min(min(image.shape[1:]) for image in images) < SIDE:
        return torch.empty(0)
    patches = cut_blocks(images, SIDE, stride)
    return patches[is_live(patches) & (clipped_share(patches, limits) < 0.2)]


def _flattest(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat patches, the flatter half of all, and the power spectrum of the flat ones."""
    sample = powers[:: len(powers) // 64 + 1]
    power = np.sort(sample, 0)[len(sample) // 2]
    for _ in range(2):
        weight = ((_RADIUS > 0) / _RADIUS.clip(0.06) / _smoothed(power)).astype(np.float32)
        detail = np.einsum("nij,ij->n", powers, weight)
        # Where many are flat, the very flattest merely drew the least noise.
        flat = detail <= max(np.quantile(detail, _FLAT_SHARE), 1.35 * np.quantile(detail, 0.1))
        power = powers[flat].mean(0)
    # The coarsest frequencies hold the scene even there. Noise is no stronger than next to them.
    beside = _smoothed(power)[(_RADIUS > 0.1) & (_RADIUS < 0.2)].max()
    power[_RADIUS < 0.04] = np.inf
    return (
        flat,
        detail <= np.median(detail),
        np.where(_RADIUS <= 0.1, np.minimum(power, beside), power),
    )


def _smoothed(power: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        power = (np.roll(power, 1, axis) + 2 * power + np.roll(power, -1, axis)) / 4
    return power


def _is_directed(power: np.ndarray) -> bool:
    sectors = np.array([power[sector].mean() for sector in _SECTORS])
    return bool((sectors > _DIRECTED * np.roll(sectors, len(sectors) // 2)).any())


def _behaviour_of_ridges(powers: np.ndarray, power: np.ndarray) -> tuple[float, float]:
    """How the frequencies that stand out from their circle vary from patch to patch.

    The unsteadiness is the deviation of their joint log power, which is large for grass or waves.
    The fluctuation is the log of each one's mean over its geometric mean, and 0 for a grating.
    """
    smooth = _smoothed(power)
    floors = smooth.ravel()[np.lexsort((smooth.ravel(), _CIRCLE.ravel()))[_QUARTILES]]
    weight = np.maximum(smooth / floors[_CIRCLE] - 1.3, 1e-3) * (_RADIUS > 0.1)
    weight /= weight.sum()
    relative = powers / powers.mean(0)
    unsteadiness = np.log(np.einsum("nij,ij->n", relative, weight.astype(np.float32))).std()
    return float(unsteadiness), float(-(np.log(relative).mean(0) * weight).sum())


def _beneath_grating(model: NoiseModel, powers: np.ndarray, deviation: Tensor) -> NoiseModel:
    """A grating takes few frequencies, and leaves the others to the noise."""
    beneath = math.sqrt(np.quantile(powers, 0.25) / math.log(4 / 3))
    if model.is_white and beneath > 0.8:
        return model
    return NoiseModel.white(beneath * float(deviation.square().mean().sqrt()), model.clip)


def _shape(detail: Tensor) -> _Shape:
    squares = detail.square()
    variance = squares.mean((1, 2)) + 1e-12
    skewness = (squares * detail).mean((1, 2)) / variance**1.5
    kurtosis = squares.square().mean((1, 2)) / variance**2 - 3
    return _Shape(float(skewness.median()), float(kurtosis.median()))


def _distribution(
    detail: Tensor, averaged: _Shape, pixels: Tensor, limits: tuple[float, float]
) -> tuple[float, ...] | None:
    """The flat patches' distribution, if it is lopsided or heavy-tailed for no familiar reason."""
    skewness, kurtosis = _shape(detail)
    # Clipping cuts off one tail, which skews a Gaussian by about this much.
    low, high = (float((pixels == limit).float().mean((1, 2)).median()) for limit in limits)
    is_dark_tailed = skewness - 2.1 * (low**0.65 - high**0.65) < -SKEWED
    # Photon noise and speckle have a long bright tail, and a kurtosis to match.
    is_heavy_tailed = kurtosis - 2 * skewness**2 > _HEAVY
    # Stars, gravel and lettering span several pixels, so averaging brings their tails out.
    if not (
        (is_dark_tailed and averaged.skewness > skewness / 3)
        or (is_heavy_tailed and averaged.kurtosis < kurtosis / 3)
    ):
        return None
    ranks = torch.special.ndtr(torch.tensor(SCORES)).numpy()
    return tuple(np.quantile((detail / detail.std()).numpy(), ranks))
