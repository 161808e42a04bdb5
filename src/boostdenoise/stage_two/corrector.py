"""A tuned network, and how it is applied to an estimate."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel

# Each lies differently on the network's grids of two, four and eight pixels.
_SHIFTS = ((0, 0), (5, 3), (2, 5), (3, 6))


@dataclass(frozen=True)
class Corrector:
    """A network that denoises an estimate again. With the defaults it sees the noisy image alone.

    Attributes
    ----------
    put_back
        The share of the removed noise that is added to the estimate.
    level
        The share of the noise's strength that the network is told of.
    """

    network: UTransformer
    put_back: float = 1.0
    level: float = 1.0

    def __call__(
        self, estimate: Tensor, noisy: Tensor, noise: NoiseModel, thoroughness: float = 0.0
    ) -> Tensor:
        """The corrected estimate: a mean over shifts, of which `thoroughness` 1 takes all."""
        seen, told = estimate.lerp(noisy, self.put_back), noise.amplified(self.level)
        shifts = _SHIFTS[: max(math.ceil(thoroughness * len(_SHIFTS)), 1)]
        total = torch.zeros_like(noisy)
        for left, top in shifts:
            shifted = F.pad(seen, (left, 0, top, 0), mode="reflect")
            total = total + self.network(shifted, told)[..., top:, left:]
        return total / len(shifts)
