"""Fine-tuning the U-Transformer's last Transformer block and its decoder."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import Advance, unwatched
from boostdenoise.stage_two.muon import Muon


class TrainingBatch(NamedTuple):
    """What the network is given and told, what it should return, and each pixel's weight."""

    noisy: Tensor
    noise: NoiseModel
    target: Tensor
    weight: Tensor | float = 1.0


def fine_tune(
    start: UTransformer,
    batches: Iterable[TrainingBatch],
    steps: int,
    rate: float,
    advance: Advance = unwatched,
) -> UTransformer:
    """A copy of `start` after one step on each of `steps` batches."""
    network = copy.deepcopy(start)
    kernels = [
        p for p in network.last_block_onwards().parameters() if p.ndim == 4 and p.shape[1] > 1
    ]
    optimiser = Muon([kernel.requires_grad_() for kernel in kernels])
    for step, (noisy, noise, target, weight) in enumerate(batches):
        with torch.enable_grad(), fast_precision(noisy.device):
            error = ((network(noisy, noise) - target).square() * weight).mean()
            loss = error / max(noise.deviation(target) ** 2, 1e-20)
        optimiser.descend(loss, rate * min(1, 1.5 * (1 - step / steps)))
        advance(1 / steps)
    return network.requires_grad_(False)
