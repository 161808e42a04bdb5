"""Removing the hidden channels that training left idle in an extension, which saves time."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from boostdenoise.arrays.colour import used_channels
from boostdenoise.devices import fast_precision
from boostdenoise.networks.block import ConvBlock
from boostdenoise.networks.cues import NoiseCues
from boostdenoise.networks.extension import Extension, two_views
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.training.feeding import Batch

_GROUP = 16  # A CPU computes this many channels at once, so dropping fewer would save nothing.
_NEGLIGIBLE = 1.5e-4  # Of the squared error, for each group: under 0.001 dB.


def prune(extension: Extension, network: UTransformer, batches: Iterable[Batch]) -> None:
    """Drop every group of channels without which the error on `batches` would hardly grow."""
    for block, saliency in _saliencies(extension, network, batches).items():
        ascending, order = saliency.sort()
        idle = int((ascending.view(-1, _GROUP).sum(1) < _NEGLIGIBLE).sum()) * _GROUP
        block.keep(order[idle:].sort().values)


def _saliencies(
    extension: Extension, network: UTransformer, batches: Iterable[Batch]
) -> dict[ConvBlock, Tensor]:
    """By what share the squared error would grow without each hidden channel.

    That is the squared length of the result's derivative by the channel's gain. Its product with
    random signs has that square on average, and takes one backward pass for all channels.
    """
    blocks = [m for m in extension.modules() if isinstance(m, ConvBlock) and m.hidden]
    gains: dict[nn.Module, Tensor] = {}
    hooks = [b.second.register_forward_pre_hook(lambda m, x: x[0] * gains[m]) for b in blocks]
    generator, squares = torch.Generator().manual_seed(0), []
    for clean, noisy, channels, *told in batches:
        for block in blocks:
            gains[block.second] = torch.ones(len(noisy), block.hidden, 1, 1, requires_grad=True)
        cues, used = NoiseCues(*told), used_channels(channels)
        with torch.enable_grad(), fast_precision(noisy.device):
            result = extension(two_views(network, noisy, cues, used), cues) * used
            error = (result.detach() - clean).square().sum((1, 2, 3), keepdim=True)
            signs = torch.randint(2, result.shape, generator=generator) * 2 - 1
            slopes = torch.autograd.grad((result * signs * error.rsqrt()).sum(), [*gains.values()])
        squares.append([slope.flatten(1).square() for slope in slopes])
    for hook in hooks:
        hook.remove()
    return {b: torch.cat(parts).mean(0) for b, *parts in zip(blocks, *squares, strict=True)}
