"""Drawing noise from a model: for training, for fine-tuning and for the guard's probes."""

import numpy as np
import torch
from torch import Generator, Tensor

from boostdenoise.arrays.colour import from_opponent
from boostdenoise.noise.model import SCORES, NoiseModel


def unit_noise(like: Tensor, model: NoiseModel, generator: Generator) -> Tensor:
    """Noise of variance one with the model's spectrum and distribution.

    It is drawn on the CPU, so that one seed gives the same noise on every device.
    """
    noise = torch.randn(like.shape, generator=generator, dtype=torch.float32, device="cpu")
    if not model.is_white:
        size = like.shape[-2:]
        amplitude = noise.new_tensor(model.amplitude_over(*size))
        noise = from_opponent(torch.fft.irfft2(torch.fft.rfft2(noise) * amplitude, s=size))
    if model.distribution is not None:
        noise = noise.new_tensor(np.interp(noise.numpy(), SCORES, model.distribution))
    return noise.to(like.device)


def add_noise(clean: Tensor, model: NoiseModel, generator: Generator) -> Tensor:
    """A copy of a ``(..., C, H, W)`` image with the random part of the model's noise."""
    variance = model.variance_at(clean)
    noisy = clean
    if model.gain and model.is_white and model.levels is None:
        photons = (clean - model.brightness[-1]).clamp_min(0) / model.gain
        counted = torch.poisson(photons.cpu(), generator).to(clean.device)
        noisy = clean + model.gain * (counted - photons)
        variance = (variance - model.gain**2 * photons).clamp_min(0)
    return (noisy + variance.sqrt() * unit_noise(clean, model, generator)).clamp(*model.clip)
