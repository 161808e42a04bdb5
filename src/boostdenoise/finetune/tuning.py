"""Step three: fine-tuning on the image, with the current estimate standing in for the clean one."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import fast_precision, reproducible
from boostdenoise.finetune.subject import Subject
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.progress import Advance, unwatched

_BATCH = 4
_LEARNING_RATE = 4e-4
_MOMENTUM = 0.8
# Each lies differently on the network's grids of two, four and eight pixels.
_SHIFTS = ((0, 0), (5, 3), (2, 5), (3, 6))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards one, by three Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-30)
    for _ in range(3):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


class _Muon:
    """Muon (Jordan et al. 2024), which adapts the kernels in far fewer steps than Adam.

    Importing torch's or timm's would take longer than all of the fine-tuning.
    """

    def __init__(self, kernels: list[Tensor]) -> None:
        self._kernels = kernels
        self._momenta = [torch.zeros_like(kernel) for kernel in kernels]

    def descend(self, loss: Tensor, rate: float) -> None:
        with reproducible(loss.device):
            gradients = torch.autograd.grad(loss, self._kernels)
        with torch.no_grad(), fast_precision(loss.device):
            for kernel, momentum, gradient in zip(
                self._kernels, self._momenta, gradients, strict=True
            ):
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                ahead = gradient.lerp(momentum, _MOMENTUM).permute(0, 2, 3, 1)
                update = _orthogonalised(ahead.flatten(1))
                kernel.permute(0, 2, 3, 1).sub_(
                    update.reshape(ahead.shape), alpha=rate * max(update.shape) ** 0.5
                )


def tune(
    start: UTransformer,
    subjects: Sequence[Subject],
    steps: int,
    seed: int,
    advance: Advance = unwatched,
) -> UTransformer:
    """A copy of the network whose last Transformer block and decoder learn to undo fresh noise.

    What recurs in the image is estimated well in some places; training carries that to the others.
    Crops are neither flipped nor turned, since only the image's own orientation will be needed.
    """
    network = copy.deepcopy(start)
    kernels = [
        p for p in network.last_block_onwards().parameters() if p.ndim == 4 and p.shape[1] > 1
    ]
    optimiser = _Muon([kernel.requires_grad_() for kernel in kernels])
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    rate = _LEARNING_RATE * (32 / max(steps, 32)) ** 0.25
    for step in range(steps):
        subject = subjects[int(rng.integers(len(subjects)))]
        clean, counted = subject.training_crops(_BATCH, rng)
        noisy = add_noise(clean, subject.noise, generator)
        with torch.enable_grad(), fast_precision(clean.device):
            error = ((network(noisy, subject.noise) - clean).square() * counted).mean()
            loss = error / (noisy - clean).square().mean().clamp_min(1e-20)
        optimiser.descend(loss, rate * min(1, 1.5 * (1 - step / steps)))
        advance(1 / steps)
    return network.requires_grad_(False)


def over_shifts(network: UTransformer, share: float, noisy: Tensor, noise: NoiseModel) -> Tensor:
    """The mean result over a `share` of some shifts, since tuning rules out flips and turns."""
    shifts, total = _SHIFTS[: math.ceil(share * len(_SHIFTS))], torch.zeros_like(noisy)
    for left, top in shifts:
        total += network(F.pad(noisy, (left, 0, top, 0), mode="reflect"), noise)[..., top:, left:]
    return total / len(shifts)
