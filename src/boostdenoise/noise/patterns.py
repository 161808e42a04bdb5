"""Taking out the parts of the noise that can be measured, which leaves the random part."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.spikes import without_spikes


class Cleared(NamedTuple):
    """A ``(1, C, H, W)`` image as our networks see it, and the noise that is left in it.

    `spikes` marks lone pixels that were hidden from them, and that keep the first stage's value.
    """

    noisy: Tensor
    noise: NoiseModel
    spikes: Tensor | None = None


def without_patterns(
    noisy: Tensor, noise: NoiseModel, denoise: Callable[[Tensor, NoiseModel], Tensor]
) -> Cleared:
    """`denoise` gives a quick estimate of an image of any size."""
    despiked = without_spikes(noisy, noise)
    return Cleared(despiked, noise, None if despiked is noisy else despiked != noisy)
