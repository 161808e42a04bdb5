"""Muon (Jordan et al. 2024), which adapts convolutions in far fewer steps than Adam.

Importing torch's or timm's would take longer than all of the fine-tuning.
"""

from collections import defaultdict

import torch
from torch import Tensor

from boostdenoise.devices import fast_precision

_MOMENTUM = 0.8


def _orthogonalised(matrices: Tensor) -> Tensor:
    """A batch of matrices with their singular values pushed towards one, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-30)
    for _ in range(4):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Muon:
    """Moves each kernel equally far, with those of one shape in one batch."""

    def __init__(self, kernels: list[Tensor]) -> None:
        self._kernels = kernels
        self._alike: dict[torch.Size, list[int]] = defaultdict(list)
        for index, kernel in enumerate(kernels):
            self._alike[kernel.shape].append(index)
        self._momenta: dict[torch.Size, Tensor] = {}

    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._kernels)
        with torch.no_grad(), fast_precision(loss.device):
            for shape, indices in self._alike.items():
                gradient = torch.stack([gradients[i].permute(0, 2, 3, 1) for i in indices])
                if shape not in self._momenta:
                    self._momenta[shape] = torch.zeros_like(gradient)
                momentum = self._momenta[shape].lerp_(gradient, 1 - _MOMENTUM)
                updates = _orthogonalised(gradient.lerp_(momentum, _MOMENTUM).flatten(2))
                for index, update in zip(indices, updates.reshape_as(gradient), strict=True):
                    self._kernels[index].sub_(update.permute(0, 3, 1, 2), alpha=rate)
