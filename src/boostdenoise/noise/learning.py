"""Step one: what is noise in this image."""

from torch import Tensor

from boostdenoise.arrays.scale import Scale
from boostdenoise.noise.checking import noise_for
from boostdenoise.noise.model import NoiseModel


def learn_noise(
    noisy: Tensor, first: Tensor | None, given: float | NoiseModel | None
) -> NoiseModel:
    """The model of a ``(1, C, H, W)`` image's noise. Everything is on the unit scale."""
    return noise_for(noisy[0].cpu(), given, Scale(0, 1))
