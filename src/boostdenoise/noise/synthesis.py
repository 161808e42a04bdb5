"""Drawing noise from a model: for training, for fine-tuning and for the guard's probes."""

import torch
from torch import Generator, Tensor

from boostdenoise.arrays.colour import from_opponent
from boostdenoise.noise.model import NoiseModel, radial_frequencies


def unit_noise(like: Tensor, model: NoiseModel, generator: Generator) -> Tensor:
    """Gaussian noise of variance one with the model's spectrum.

    It is drawn on the CPU, so that one seed gives the same noise on every device.
    """
    noise = torch.randn(like.shape, generator=generator, dtype=torch.float32, device="cpu")
    if model.spectrum is not None:
        size = like.shape[-2:]
        amplitude = noise.new_tensor(model.amplitude_at(radial_frequencies(*size)))
        noise = from_opponent(torch.fft.irfft2(torch.fft.rfft2(noise) * amplitude, s=size))
    return noise.to(like.device)


def add_noise(clean: Tensor, model: NoiseModel, generator: Generator) -> Tensor:
    """A noisy copy of a ``(..., C, H, W)`` image."""
    variance = model.variance_at(clean)
    noisy = clean
    if model.gain and model.spectrum is None:
        photons = (clean - model.brightness[-1]).clamp_min(0) / model.gain
        counted = torch.poisson(photons.cpu(), generator).to(clean.device)
        noisy = clean + model.gain * (counted - photons)
        variance = (variance - model.gain**2 * photons).clamp_min(0)
    return (noisy + variance.sqrt() * unit_noise(clean, model, generator)).clamp(*model.clip)
