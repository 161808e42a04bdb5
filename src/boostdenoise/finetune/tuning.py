"""Step three: fine-tuning on the image, with the current estimate standing in for the clean one."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from boostdenoise.devices import fast_precision, reproducible
from boostdenoise.finetune.subject import Subject
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.progress import Advance, unwatched

_BATCH = 8
_LEARNING_RATE = 4e-4


class _Adam:
    """torch's functional Adam. Its class would first import the compiler, which takes seconds."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._means, self._squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in parameters]

    @torch.no_grad()
    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = list(torch.autograd.grad(loss, self._parameters))
        adam(
            self._parameters,
            gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            foreach=True,
            amsgrad=False,
            beta1=0.8,
            beta2=0.95,
            lr=rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )


class Tuner:
    """Trains a copy of the network's last Transformer block, and the decoder, to undo fresh noise.

    What recurs in the image is estimated well in some places; training carries that to the others.
    Crops are neither flipped nor turned, since only the image's own orientation will be needed.
    """

    def __init__(self, start: UTransformer, subjects: Sequence[Subject], seed: int) -> None:
        self.network = copy.deepcopy(start)
        self.steps = 0
        self._subjects = subjects
        self._rng, self._generator = (
            np.random.default_rng(seed),
            torch.Generator().manual_seed(seed),
        )
        self._adam = _Adam(list(self.network.last_block_onwards().requires_grad_().parameters()))

    def train(self, steps: int, advance: Advance = unwatched) -> None:
        """Take `steps` more steps, ending at a learning rate of zero."""
        for step in range(steps):
            share = min((step + 1) / 2, 1, 1.5 * (1 - step / steps))
            subject = self._subjects[int(self._rng.integers(len(self._subjects)))]
            clean, counted = subject.training_crops(_BATCH, self._rng)
            noisy = add_noise(clean, subject.noise, self._generator)
            with torch.enable_grad(), fast_precision(clean.device):
                error = ((self.network(noisy, subject.noise) - clean).square() * counted).mean()
                loss = error / (noisy - clean).square().mean().clamp_min(1e-20)
            with reproducible(clean.device):
                self._adam.descend(loss, share * _LEARNING_RATE)
            advance(1 / steps)
        self.steps += steps
