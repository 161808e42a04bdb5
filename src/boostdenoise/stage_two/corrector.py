"""A network that mends an estimate of an image that repeats itself, and how it learns to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.progress import Advance, unwatched
from boostdenoise.stage_two.crops import CropSampler
from boostdenoise.stage_two.tuning import TrainingBatch, fine_tune

BATCH = 8
_BATCHES_AT_ONCE = 4
_LEARNING_RATE = 0.018
# The network is told of more noise than is put back, since the estimate's errors count too.
_PUT_BACK, _TOLD_LEVEL = 0.12, 0.35
_GRAIN = 0.1  # Of the removed noise, kept in the targets: it holds the detail that was lost.
_FRESH_NOISE = 0.85  # The plain network then errs about as little as the estimate does.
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


def train_corrector(
    start: UTransformer,
    samplers: Sequence[CropSampler],
    steps: int,
    seed: int,
    advance: Advance = unwatched,
) -> Corrector:
    """Teach a copy of the network to mend its own results, with the estimates as the clean images.

    What recurs in the image is estimated well in some places; training carries that to the others.
    Crops are neither flipped nor turned, since only the image's own orientation will be needed.
    """
    rate = _LEARNING_RATE * (32 / max(steps, 32)) ** 0.25
    batches = _batches(start, samplers, steps * BATCH, seed)
    return Corrector(fine_tune(start, batches, steps, rate, advance), _PUT_BACK, _TOLD_LEVEL)


def _batches(
    start: UTransformer, samplers: Sequence[CropSampler], crops: int, seed: int
) -> Iterator[TrainingBatch]:
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    # Several batches at once keep the cores busier, but all come from one image.
    at_once = BATCH * (_BATCHES_AT_ONCE if len(samplers) == 1 else 1)
    for done in range(0, crops, at_once):
        sampler = samplers[int(rng.integers(len(samplers)))]
        observed, estimated, counted = sampler.training_crops(min(at_once, crops - done), rng)
        clean, weaker = estimated.lerp(observed, _GRAIN), sampler.noise.amplified(_FRESH_NOISE)
        noisy = add_noise(clean, weaker, generator)
        with fast_precision(clean.device):
            estimate = start(noisy, weaker)
        seen = estimate.lerp(clean.lerp(noisy, 1 / _FRESH_NOISE), _PUT_BACK)
        told = sampler.noise.amplified(_TOLD_LEVEL)
        parts = (part.split(BATCH) for part in (seen, clean, counted))
        for given, target, weight in zip(*parts, strict=True):
            yield TrainingBatch(given, told, target, weight)
