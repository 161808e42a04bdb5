"""The grain of an instrument's noise: its spectrum in two dimensions, and its distribution.

Both are measured on the flattest patches. They enter the model only where they are plainly unlike
a camera's, and as steady from patch to patch as only noise is.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.blocks import clipped_share, cut_blocks, is_live
from boostdenoise.noise.graphics import noise_beneath_grating
from boostdenoise.noise.model import FREQUENCIES, SCORES, NoiseModel

SIDE = 32
_MOST_PATCHES, _FEWEST_PATCHES = 500, 60
_FLAT_SHARE = 0.25
_STEADY = 0.25  # Gaussian noise alone has an unsteadiness of about 0.11.
_SKEWED, _HEAVY = 0.3, 3.8  # The skewness and kurtosis from which the bundled network errs.

_DOWN, _ACROSS = np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2, indexing="ij")
_RADIUS, _ANGLE = np.hypot(_DOWN, _ACROSS), np.arctan2(_DOWN, _ACROSS)
_RING = np.abs(np.log(_RADIUS[..., None].clip(1e-3) / FREQUENCIES)).argmin(-1)
_FINE = (_RADIUS > 0.15) & (_RADIUS <= 0.5)
_SECTORS = np.array([_FINE & (np.cos(2 * (_ANGLE - a)) > 0.7) for a in np.r_[0 : np.pi : 13j][:-1]])
_TAPER = np.outer(*[np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE) ** 1.5] * 2)
_TRENDS = np.linalg.qr(
    np.polynomial.polynomial.polyvander2d(*np.indices((SIDE, SIDE)) / SIDE, (2, 2)).reshape(-1, 9)
)[0]


def with_grain(
    model: NoiseModel, images: Sequence[Tensor], limits: tuple[float, float]
) -> NoiseModel:
    """`model`, with the spectrum and distribution of the CHW images' noise if those are unusual."""
    pixels = _patches(images, limits)
    if len(pixels) < _FEWEST_PATCHES:
        return model
    beneath = None if model.couples_channels else noise_beneath_grating(pixels.mean(1))
    if beneath is not None:
        beneath *= math.sqrt(pixels.shape[1])
        return NoiseModel.white(beneath) if model.deviation(pixels) > 1.5 * beneath else model
    trends = pixels.new_tensor(_TRENDS)
    shading = (pixels.flatten(2) @ trends @ trends.T).view_as(pixels)
    deviation = model.variance_at(shading).sqrt().clamp_min(1e-3 * model.deviation() + 1e-9)
    patches = ((pixels - shading) / deviation).flatten(0, 1)
    taper = patches.new_tensor(_TAPER / np.sqrt(np.square(_TAPER).sum()))
    powers = torch.view_as_real(torch.fft.fft2(patches * taper)).square().sum(-1).numpy() + 1e-12
    flat, flatter_half, power = _flattest(powers)
    unsteadiness = _unsteadiness(powers[flatter_half], power)
    rings = np.sqrt([power[ring == _RING].mean() for ring in range(len(FREQUENCIES))])
    is_directed = _is_directed(power, unsteadiness)
    distribution = None
    if unsteadiness < _STEADY and not model.couples_channels:
        distribution = _distribution(patches[flat], pixels.flatten(0, 1)[flat], model, limits)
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


def _patches(images: Sequence[Tensor], limits: tuple[float, float]) -> Tensor:
    """Patches spread evenly over the images, less those that are partly constant or cut off."""
    values = sum(image.numel() for image in images)
    stride = max(SIDE // 4, math.ceil(math.sqrt(values / _MOST_PATCHES)))
    if min(min(image.shape[1:]) for image in images) < SIDE:
        return torch.empty(0)
    patches = cut_blocks(images, SIDE, stride)
    return patches[is_live(patches) & (clipped_share(patches, limits) < 0.2)]


def _is_directed(power: np.ndarray, unsteadiness: float) -> bool:
    """Whether one direction has more power than the one across it, beyond what texture may give."""
    sectors = np.array([power[sector].mean() for sector in _SECTORS])
    contrast = sectors / np.roll(sectors, len(sectors) // 2)
    ridge = _SECTORS[contrast.argmax()]
    # Waves and wood grain are directed too, but come and go, and fade towards fine scales.
    fading = power[ridge & (_RADIUS < 0.25)].max() / power[ridge & (_RADIUS > 0.35)].max()
    doubt = unsteadiness * (1 + math.log(np.clip(fading, 1, 20)))
    return math.log(contrast.max()) > 0.45 + 1.3 * doubt


def _distribution(
    patches: Tensor, pixels: Tensor, model: NoiseModel, limits: tuple[float, float]
) -> tuple[float, ...] | None:
    """The flat patches' distribution, if it is lopsided or heavy-tailed for no familiar reason."""
    noise = (patches - box_blur(patches[None], 3)[0]).flatten(1).numpy()
    scores = noise / noise.std(1, keepdims=True)
    skews, kurtoses = (scores**2 * scores).mean(1), np.square(scores**2).mean(1)
    # Clipping cuts off one tail, which skews a Gaussian by about this much.
    low, high = ((pixels == limit).float().mean((1, 2)).numpy() for limit in limits)
    lower, upper = np.quantile(skews - 2.1 * (low**0.65 - high**0.65), (0.25, 0.75))
    has_long_tail = lower > _SKEWED or np.quantile(kurtoses, 0.25) > _HEAVY
    # Photon noise and speckle, which grow with brightness, have a long bright tail.
    if not (upper < -_SKEWED or (has_long_tail and model.is_uniform)):
        return None
    ranks = torch.special.ndtr(torch.tensor(SCORES)).numpy()
    return tuple(np.quantile(noise / noise.std(), ranks))


def _flattest(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat patches, the flatter half of all, and the power spectrum of the flat ones."""
    power = np.median(powers[:: len(powers) // 64 + 1], 0)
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


def _unsteadiness(powers: np.ndarray, power: np.ndarray) -> float:
    """How much the level varies between patches, in the stronger half of the fine frequencies."""
    smooth = _smoothed(power)
    strong = _FINE & (smooth > np.median(smooth[_FINE]))
    return float(np.log((powers[:, strong] / smooth[strong]).mean(1)).std())
