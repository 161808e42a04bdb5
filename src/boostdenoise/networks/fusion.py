"""The fusion network, which decides how much of each aligned neighbour goes into a plane.

It gives only weights, so all that it returns is a mean of what the planes show.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boostdenoise.arrays.colour import pad_channels, to_opponent
from boostdenoise.arrays.filters import box_blur, wide_blur
from boostdenoise.devices import full_precision
from boostdenoise.networks.block import ConvBlock, channels_last, conv
from boostdenoise.networks.cues import SPECTRUM_CHANNELS
from boostdenoise.networks.saving import SavedNetwork

_DETAILS, _ENERGIES = 4 * 6 + 2, 3 * 4 * 3  # The channels that `_compare` gives.
_SPREADS = (2, 0.5, 0.5, 3)  # Of the log energies of its four views.


class Aligned(NamedTuple):
    """N sets of K planes, each with the position and the brightness of the first in its set.

    Attributes
    ----------
    noisy, single
        ``(N, K, C, H, W)``: the planes, and the estimate of each from itself alone.
    level, inside
        ``(N, K, 1, H/2, W/2)``: the noise's deviation, and where a plane has the scene at all.
    distance
        ``(N, K)``: how many planes away each one is.
    """

    noisy: Tensor
    single: Tensor
    level: Tensor
    inside: Tensor
    distance: Tensor


class Fused(NamedTuple):
    """A mean of noisy planes, and maps of it at half resolution.

    Attributes
    ----------
    remaining
        The share of the first plane's noise variance that it has.
    weights
        ``(N, K, 2, H/2, W/2)``: of what each plane's estimate left over, and of that estimate.
    """

    noisy: Tensor
    remaining: Tensor
    weights: Tensor


class PoolingBlock(nn.Module):
    """Tells each plane of the first one and of the consensus, and then convolves it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.say = conv(width, 1)
        self.context = conv(2 * width, width)
        self.local = ConvBlock(width)

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        planes = x.unflatten(0, prior.shape[:2])
        say = (self.say(x).view(prior.shape) + prior).softmax(1).to(x.dtype)
        context = self.context(channels_last(torch.cat([planes[:, 0], (planes * say).sum(1)], 1)))
        return self.local(channels_last((planes + context[:, None]).flatten(0, 1)))


class Fusion(SavedNetwork):
    """Corrects weights that fall with the mismatch between estimates; untrained, it gives those.

    Parameters
    ----------
    fine, coarse
        Channels at half and at quarter resolution.
    blocks
        Pooling blocks at quarter resolution.
    """

    def __init__(self, fine: int, coarse: int, blocks: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(_DETAILS, fine, 3, padding=1)
        self.down = nn.Conv2d(fine, coarse, 2, stride=2)
        self.energies = conv(_ENERGIES, coarse)
        self.facts = nn.Linear(SPECTRUM_CHANNELS + 2, coarse)
        self.blocks = nn.ModuleList(PoolingBlock(coarse) for _ in range(blocks))
        self.up = conv(coarse, 4 * fine)
        self.head = conv(fine, 3, 3)
        nn.init.zeros_(self.head.weight)

    def forward(self, planes: Aligned, spectrum: Tensor) -> Fused:
        """`spectrum` is the first plane's, from its `NoiseCues`."""
        with full_precision(spectrum.device):
            variance = (planes.level / planes.level[:, :1]).square()
            details, energies, prior = _compare(planes, variance)
        nearness = torch.stack([3 / (1 + planes.distance.abs()), 2.0 * (planes.distance == 0)], -1)
        facts = torch.cat([spectrum[:, None].expand(*prior.shape[:2], -1) - 1, nearness], -1)

        fine = F.relu(self.stem(details))
        x = self.down(fine) + self.energies(energies)
        x = x + self.facts(facts.flatten(0, 1))[..., None, None]
        coarse_prior = F.avg_pool3d(prior, (1, 2, 2))
        for block in self.blocks:
            x = block(x, coarse_prior)
        x = F.relu(fine + channels_last(F.pixel_shuffle(self.up(x), 2)))
        with_prior, independence = self.head(x).float().unflatten(0, prior.shape[:2]).split(2, 2)
        return _fuse(planes, variance, (prior + with_prior).contiguous().softmax(1), independence)


def _compare(planes: Aligned, variance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """How each plane differs from the first, in units of the noise.

    Returns signed details at half resolution, their log energies at quarter resolution over three
    sizes of area, and the logarithm of a cautious weight.
    """
    noisy, single, level, inside, _ = planes
    own = single[:, 0]
    views = (
        (single - single[:, :1], 2),
        (noisy - noisy[:, :1], (1 + variance).rsqrt()),
        (noisy - single, variance.rsqrt()),
        ((own - box_blur(own, 2))[:, None], 1),
    )
    details, energies = [], []
    for image, gain in views:
        opponent = to_opponent(image.flatten(0, 1))
        scale = inside * gain / level[:, :1]
        fine, coarse = (
            (x.unflatten(0, image.shape[:2]) * scale).flatten(0, 1)
            for x in (F.pixel_unshuffle(opponent[:, :1], 2), 2 * F.avg_pool2d(opponent, 2))
        )
        details += [fine, pad_channels(coarse)[:, 1:]]
        energies += [x.square().mean(1, keepdim=True) for x in (fine, coarse[:, :1], coarse)]

    seen, ratio = inside.flatten(0, 1).to(noisy), variance.flatten(0, 1).log()
    mismatch = box_blur(box_blur(energies[0] / 2 + energies[2] / 8, 1), 1)
    prior = -mismatch.square().log1p() - ratio - 100 * (1 - seen)
    cells = F.avg_pool2d(torch.cat([*energies, seen], 1), 2)
    areas = [box_blur(cells, 1), wide_blur(cells, 3), wide_blur(cells, 9)]
    spread = noisy.new_tensor(_SPREADS).repeat_interleave(3)[:, None, None]
    logs = [((a[:, :-1] + 1e-3) / (a[:, -1:] + 1e-3) + 0.02).log() / spread for a in areas]
    signed = torch.cat([*details, 1 - seen, ratio], 1)
    return (
        channels_last(signed * (1 + signed.square() / 4).rsqrt().sqrt()),
        channels_last(torch.cat(logs, 1)),
        prior.unflatten(0, inside.shape[:2]),
    )


def _fuse(planes: Aligned, variance: Tensor, weights: Tensor, independence: Tensor) -> Fused:
    """Estimates and what they left over have their own weights.

    So a neighbour that differs at an edge can still add its faint texture, and lower the noise.
    """
    of_rest, of_single = (
        F.interpolate(weights.flatten(0, 1), scale_factor=2, mode="bilinear")
        .unflatten(0, weights.shape[:2])
        .split(1, 2)
    )
    noisy = (of_rest * (planes.noisy - planes.single) + of_single * planes.single).sum(1)
    weight = weights[:, :, :1]
    # Noise that planes share does not average out, and an exponent of zero says so.
    exponent = 2 * (weight * independence).sum(1).sigmoid()
    return Fused(noisy, (weight.square() * variance).sum(1) ** exponent, weights)
