"""Few photons: too coarse to measure as Gaussian noise, or to denoise as they are."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import middle

_SIDE = 512
_MOST_PHOTONS = 8  # In a typical pixel. Above that no pixel is empty, and the curve fits well.
_SCARCE, _ENOUGH = 0.5, 2.0  # Photons in a pixel, below which binning starts, and at which it ends.
_LEAST_KEPT = 0.05


def photon_counts(image: Tensor) -> NoiseModel | None:
    """The model of a CHW image that counts few photons, or None if it does something else.

    However many photons a 2x2 square holds, each falls on either diagonal by a fair toss. So the
    squared difference between the diagonals is, on average, their sum.
    """
    values = middle(image, _SIDE).numpy()
    values = values - (zero := values.min())
    if not values.any():
        return None
    counts = values / (step := values.min(where=values > 0, initial=np.inf))
    sample = counts.ravel()[::7]
    if np.median(sample) > _MOST_PHOTONS or np.abs(sample - sample.round()).mean() > 0.01:
        return None
    counts = counts.round()
    falling = counts[:, :-1, :-1] + counts[:, 1:, 1:]
    rising = counts[:, :-1, 1:] + counts[:, 1:, :-1]
    total, imbalance = (falling + rising).ravel(), np.square(falling - rising).ravel()
    shared = total > 1
    octave = np.log2(total[shared]).astype(int)
    squares = np.bincount(octave)
    ratios = np.bincount(octave, imbalance[shared] / total[shared]) / squares.clip(1)
    slack = 0.1 + 6 / np.sqrt(squares.clip(1))
    # The scene's detail can only add to the imbalance, and does so least among few photons.
    is_fair = squares.sum() >= 16 and (ratios > 1 - 2 * slack)[squares > 0].all()
    if not is_fair or abs(ratios[squares.argmax()] - 1) > slack[squares.argmax()]:
        return None
    if counts.max() == 1 and squares.sum() > 200:  # By then two would have shared a pixel.
        return None
    return NoiseModel.poisson_gaussian(float(step), float(zero))


def steadied(
    noisy: Tensor, noise: NoiseModel, denoise: Callable[[Tensor, NoiseModel], Tensor]
) -> tuple[Tensor, NoiseModel]:
    """An NCHW image of scarce photons drawn towards a coarse estimate, and its noise after that.

    With less than a photon in a pixel, the networks take each one for a feature. Binned pixels hold
    more. Where the picture is bright enough it keeps its full resolution. This follows Azzari and
    Foi, "Variance stabilization for noisy+estimate combination in iterative Poisson denoising".
    """
    if not _is_scarce(noisy, noise, _SCARCE):
        return noisy, noise
    return _drawn_to_binned(noisy, noise, denoise)


def _is_scarce(noisy: Tensor, noise: NoiseModel, photons: float) -> bool:
    """Whether a good part of the image has fewer than so many photons in a pixel."""
    if not (noise.gain and noise.is_white and len(noise.brightness) == 1):
        return False
    if min(noisy.shape[-2:]) < 8:
        return False
    variance = noise.variance_at(F.avg_pool2d(noisy, 8))
    return bool((variance < photons * noise.gain**2).float().mean() > 0.3)


def _drawn_to_binned(
    noisy: Tensor, noise: NoiseModel, denoise: Callable[[Tensor, NoiseModel], Tensor]
) -> tuple[Tensor, NoiseModel]:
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
