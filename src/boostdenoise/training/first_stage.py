"""The U-Transformer's training objective."""

import numpy as np
import torch
from torch import Tensor, nn

from boostdenoise.arrays.colour import pad_channels, to_opponent, used_channels
from boostdenoise.networks.cues import NoiseCues, read_cues
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.training.feeding import Batch
from boostdenoise.training.samples import DrawExamples


def relative_error(estimate: Tensor, clean: Tensor, level: Tensor, channels: Tensor) -> Tensor:
    """Each example's mean squared error, in units of its noise, over its first `channels`."""
    used = used_channels(channels).flatten(1)
    error = ((estimate - clean).square().mean((2, 3)) * used).sum(1) / channels
    return error / level.square().mean((1, 2, 3))


def root_loss(error: Tensor) -> Tensor:
    """The mean root of `relative_error`, which stops any one noise level from dominating.

    Squares within an example keep mean brightness where noise is skewed, which L1 would not.
    """
    return (error + 0.004).sqrt().mean()


def draw_batch(draw: DrawExamples, size: int, side: int, rng: np.random.Generator) -> Batch:
    """The arguments of `FirstStageObjective`. A batch may mix grey and colour."""
    examples = draw(size, side, rng)
    pairs = [pad_channels(to_opponent(torch.stack([e.clean, e.noisy]))) for e in examples]
    cues = [read_cues(example.noisy[None], example.noise) for example in examples]
    return (
        *(torch.stack(images) for images in zip(*pairs, strict=True)),
        torch.tensor([len(example.clean) for example in examples]),
        *(torch.cat(parts) for parts in zip(*cues, strict=True)),
    )


class FirstStageObjective(nn.Module):
    """The loss of a U-Transformer."""

    def __init__(self, network: UTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, clean: Tensor, noisy: Tensor, channels: Tensor, *told: Tensor) -> Tensor:
        cues = NoiseCues(*told)
        denoised, _ = self.network.denoise_opponent(noisy, cues)
        return root_loss(relative_error(denoised, clean, cues.level, channels))
