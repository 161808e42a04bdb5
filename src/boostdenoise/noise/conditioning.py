"""Bringing an image into the range of signal-to-noise ratios that the networks were trained on.

Below it, they take each photon for a feature. Above it, a smooth slope swamps their features.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import middle

Denoise = Callable[[Tensor, NoiseModel], Tensor]

_SCARCE, _ENOUGH = 0.5, 2.0  # Photons in a pixel, below which binning starts, and at which it ends.
_LEAST_KEPT = 0.05
_STEEP = 4.0  # The median step between neighbours, in deviations of the noise.


class Conditioned(NamedTuple):
    """What a network should be given and told, and what to add to its result."""

    noisy: Tensor
    noise: NoiseModel
    shading: Tensor | float = 0.0


def conditioned(noisy: Tensor, noise: NoiseModel, denoise: Denoise) -> Conditioned:
    """For most NCHW images, the image and its noise as they are."""
    if _is_scarce(noisy, noise, _SCARCE):
        return Conditioned(*_drawn_to_binned(noisy, noise, denoise))
    if not _is_steep(noisy, noise):
        return Conditioned(noisy, noise)
    shading = _shading(noisy)
    variance = noise.variance_at(shading).mean((0, 1))
    return Conditioned(noisy - shading, NoiseModel.from_deviations(variance.sqrt()), shading)


def _is_steep(noisy: Tensor, noise: NoiseModel) -> bool:
    """Whether neighbours differ far more than the noise does, and mostly by smooth shading."""
    if not noise.is_white or min(noisy.shape[-2:]) < 8:
        return False
    sample = middle(noisy, 256)

    def step(image: Tensor) -> float:
        return float((image[..., 1::2, 1::2] - image[..., :-1:2, :-1:2]).abs().median())

    return step(sample) > _STEEP * max(noise.deviation(sample), 1e-9) and step(
        sample
    ) > _STEEP * step(sample - _shading(sample))


def _shading(image: Tensor) -> Tensor:
    """A blur that keeps slopes and curves, and takes little of the noise."""

    def blur(x: Tensor) -> Tensor:
        return box_blur(box_blur(box_blur(x, 1), 1), 1)

    blurred = blur(image)
    return blurred + blur(image - blurred)


def _is_scarce(noisy: Tensor, noise: NoiseModel, photons: float) -> bool:
    """Whether a good part of the image has fewer than so many photons in a pixel."""
    if not (noise.gain and noise.is_white and len(noise.brightness) == 1):
        return False
    if min(noisy.shape[-2:]) < 8:
        return False
    variance = noise.variance_at(F.avg_pool2d(noisy, 8))
    return bool((variance < photons * noise.gain**2).float().mean() > 0.3)


def _drawn_to_binned(
    noisy: Tensor, noise: NoiseModel, denoise: Denoise
) -> tuple[Tensor, NoiseModel]:
    """The image drawn towards an estimate from binned pixels where it is dark, and its noise.

    After Azzari and Foi, "Variance stabilization for noisy+estimate combination in iterative
    Poisson denoising" (2016).
    """
    binned, calmer = F.avg_pool2d(noisy, 2, ceil_mode=True), noise.amplified(0.5)
    is_scarce = _is_scarce(binned, calmer, _ENOUGH)
    coarse = denoise(*_drawn_to_binned(binned, calmer, denoise) if is_scarce else (binned, calmer))
    coarse = restore_brightness(coarse, binned, calmer)
    pilot = F.interpolate(coarse, scale_factor=2, mode="bicubic")
    pilot = pilot[..., : noisy.shape[-2], : noisy.shape[-1]].clamp_min(noise.brightness[0])

    def kept(variance: Tensor) -> Tensor:
        return (variance / (_ENOUGH * noise.gain**2)).clamp(_LEAST_KEPT, 1)

    counts = np.r_[0, np.geomspace(_ENOUGH * _LEAST_KEPT / 4, _ENOUGH, 6)]
    variance = torch.from_numpy(np.array(noise.variance) + noise.gain**2 * counts.clip(0.01))
    remaining = replace(
        noise,
        brightness=tuple(noise.brightness[0] + noise.gain * counts),
        variance=tuple((kept(variance).square() * variance).tolist()),
    )
    return pilot.lerp(noisy, kept(noise.variance_at(pilot))), remaining
