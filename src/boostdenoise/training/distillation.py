"""Making an extension's matching cheaper, and teaching it to give its former results."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from boostdenoise.arrays.colour import used_channels
from boostdenoise.networks.cues import NoiseCues
from boostdenoise.networks.extension import Extension, two_views
from boostdenoise.networks.matching import MatchingBlock
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import FREQUENCIES, NoiseModel
from boostdenoise.training.corruption import corrupt, log_uniform
from boostdenoise.training.feeding import Batch
from boostdenoise.training.samples import DrawExamples, Example

_Moments = dict[nn.Module, Tensor]


def narrowed(
    teacher: Extension, network: UTransformer, widths: Mapping[str, int], batches: Iterable[Batch]
) -> Extension:
    """A trainable copy in which each head of the named matching blocks has that many channels."""
    student = copy.deepcopy(teacher)
    blocks = {name: student.get_submodule(name) for name in widths}
    moments = _second_moments(student, network, blocks.values(), batches)
    for name, block in blocks.items():
        assert isinstance(block, MatchingBlock)
        heads = torch.arange(block.hidden).view(len(block.sharpness), -1)
        for head in heads:
            _turn_to_principal_axes(block, head, moments)
        block.keep(heads[:, : widths[name]].flatten())
    return student.requires_grad_().train()


def _turn_to_principal_axes(block: MatchingBlock, head: Tensor, moments: _Moments) -> None:
    """Order a head's channels by how much they carry, which leaves its result as it is."""
    layers = block.query, block.key, block.value, block.project_out
    query, key, value, out = (layer.weight.data[..., 0, 0] for layer in layers)
    compared = (moments[block.query] + moments[block.key])[head][:, head]
    added = out[:, head] @ moments[block.project_out][head][:, head] @ out[:, head].T
    compared, added = (torch.linalg.svd(moment).U[:, : len(head)] for moment in (compared, added))
    query[head], key[head] = compared.T @ query[head], compared.T @ key[head]
    value[head], out[:, head] = added.T @ out[:, head] @ value[head], added


def _second_moments(
    extension: Extension,
    network: UTransformer,
    blocks: Iterable[nn.Module],
    batches: Iterable[Batch],
) -> _Moments:
    """Of the hidden channels that each layer writes or reads, with every example counting alike."""
    moments: _Moments = defaultdict(lambda: torch.zeros(()))

    def record(layer: nn.Module, hidden: Tensor) -> None:
        unit = hidden / torch.linalg.vector_norm(hidden, dim=(1, 2, 3), keepdim=True)
        places = rearrange(unit, "n c h w -> (n h w) c")
        moments[layer] = moments[layer] + places.T @ places

    with ExitStack() as hooks:
        for *writing, reading in (block.children() for block in blocks):
            hooks.enter_context(reading.register_forward_pre_hook(lambda m, x: record(m, *x)))
            for layer in writing:
                hooks.enter_context(layer.register_forward_hook(lambda m, _, y: record(m, y)))
        for _, noisy, channels, *told in batches:
            cues = NoiseCues(*told)
            extension(two_views(network, noisy, cues, used_channels(channels)), cues)
    return moments


def with_untold_noise(
    draw: DrawExamples, count: int, side: int, rng: np.random.Generator
) -> list[Example]:
    """Half of the examples get coarse noise instead, which their models understate.

    Estimates often miss such noise, and a student follows its teacher only on what it has seen.
    """

    def understated(example: Example) -> Example:
        clean, level = example.clean, log_uniform(rng, 0.01, 0.1)
        spectrum = 1 / (1 + (np.array(FREQUENCIES) / log_uniform(rng, 0.04, 0.2)) ** 2)
        true, told = (
            replace(NoiseModel.white(level * share), spectrum=(tuple(spectrum**flatness),))
            for share, flatness in ((1.0, 1.0), (rng.uniform(0.5, 1), rng.uniform(0.5, 1)))
        )
        return Example(clean, corrupt(clean, true, rng), told)

    return [understated(e) if rng.random() < 0.5 else e for e in draw(count, side, rng)]


class DistillationObjective(nn.Module):
    """The squared distance from a teacher's result, as a share of the teacher's own error.

    Unlike the clean image, that target can be reached, so a CPU's small batches are enough.
    """

    def __init__(self, network: Extension, teacher: Extension, base: UTransformer) -> None:
        super().__init__()
        self.network = network
        self._frozen = teacher, base  # Not submodules, so that they are neither trained nor saved.

    def forward(self, clean: Tensor, noisy: Tensor, channels: Tensor, *told: Tensor) -> Tensor:
        (teacher, base), cues, used = self._frozen, NoiseCues(*told), used_channels(channels)
        views = two_views(base, noisy, cues, used)
        target = teacher(views, cues)
        distance, error = (
            ((image - target) * used).square().sum((1, 2, 3))
            for image in (self.network(views, cues), clean)
        )
        return (distance / error).mean()
