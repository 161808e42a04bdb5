"""Step three: fine-tuning on the image, with the current estimate standing in for the clean one."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.progress import Advance, unwatched
from boostdenoise.stage_two.corrector import Corrector
from boostdenoise.stage_two.muon import Muon
from boostdenoise.stage_two.subject import Subject

_BATCH, _BATCHES_AT_ONCE = 8, 4
_LEARNING_RATE = 0.018
# The network is told of more noise than is put back, since the estimate's errors count too.
_PUT_BACK, _TOLD_LEVEL = 0.12, 0.35
_GRAIN = 0.1  # Of the removed noise, kept in the targets: it holds the detail that was lost.
_FRESH_NOISE = 0.85  # The plain network then errs about as little as the estimate does.


def _lessons(
    start: UTransformer, subjects: Sequence[Subject], crops: int, seed: int
) -> Iterator[tuple[NoiseModel, Tensor, Tensor, Tensor, Tensor]]:
    """Batches of clean crops, the pixels that count, noisy copies, and `start`'s estimates."""
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    # Several batches at once keep the cores busier, but all come from one subject.
    at_once = _BATCH * (_BATCHES_AT_ONCE if len(subjects) == 1 else 1)
    for done in range(0, crops, at_once):
        subject = subjects[int(rng.integers(len(subjects)))]
        observed, estimated, counted = subject.training_crops(min(at_once, crops - done), rng)
        clean, weaker = estimated.lerp(observed, _GRAIN), subject.noise.amplified(_FRESH_NOISE)
        noisy = add_noise(clean, weaker, generator)
        with fast_precision(clean.device):
            estimate = start(noisy, weaker)
        parts = clean, counted, clean.lerp(noisy, 1 / _FRESH_NOISE), estimate
        yield from zip(repeat(subject.noise), *(part.split(_BATCH) for part in parts))


def steps_for(crops: int) -> int:
    """The number of steps in which `tune` learns from so many crops."""
    return math.ceil(crops / _BATCH)


def tune(
    start: UTransformer,
    subjects: Sequence[Subject],
    crops: int,
    seed: int,
    advance: Advance = unwatched,
) -> Corrector:
    """Teach a copy of the network's last Transformer block and decoder to mend its estimates.

    What recurs in the image is estimated well in some places; training carries that to the others.
    Crops are neither flipped nor turned, since only the image's own orientation will be needed.
    """
    network = copy.deepcopy(start)
    corrector = Corrector(network, _PUT_BACK, _TOLD_LEVEL)
    kernels = [
        p for p in network.last_block_onwards().parameters() if p.ndim == 4 and p.shape[1] > 1
    ]
    optimiser = Muon([kernel.requires_grad_() for kernel in kernels])
    steps = steps_for(crops)
    rate = _LEARNING_RATE * (32 / max(steps, 32)) ** 0.25
    for step, lesson in enumerate(_lessons(start, subjects, crops, seed)):
        noise, clean, counted, noisy, estimate = lesson
        with torch.enable_grad(), fast_precision(clean.device):
            error = ((corrector(estimate, noisy, noise) - clean).square() * counted).mean()
            loss = error / (noisy - clean).square().mean().clamp_min(1e-20)
        optimiser.descend(loss, rate * min(1, 1.5 * (1 - step / steps)))
        advance(1 / steps)
    network.requires_grad_(False)
    return corrector
