"""The refiner: one Transformer block that weighs the first stage against the other evidence."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from boostdenoise.arrays.filters import box_blur
from boostdenoise.devices import full_precision
from boostdenoise.networks.block import ConvBlock, TransformerBlock, channels_last, conv
from boostdenoise.networks.saving import SavedNetwork

_OPINIONS = 5
# Each opinion with itself, with the noisy image and with the first stage.
_PAIRS = [(i, j) for i in range(_OPINIONS) for j in range(i + 1) if j in (0, 1, i)]
_SUMMARY = 3 * (len(_PAIRS) + 1)
_FARTHEST = 12  # In deviations. An opinion further out than this is not one about noise.


class Evidence(NamedTuple):
    """What is known of an image apart from the first stage, in three opponent channels.

    Attributes
    ----------
    second
        The second opinion: the bundled network, averaged over flips and rotations.
    single
        The bundled network's plain output, whose distance from `second` shows where it is unsure.
    non_local
        The estimate from similar patches, or `second` where there is none.
    smooth
        A wide blur of `second`, for flat areas larger than the network can see.
    features, level
        The bundled network's last features and the noise's deviation, at half resolution.
    """

    noisy: Tensor
    second: Tensor
    single: Tensor
    non_local: Tensor
    smooth: Tensor
    features: Tensor
    level: Tensor


def _departures(evidence: Evidence, first: Tensor) -> Tensor:
    """How far each opinion is from the second, in deviations: ``(N, opinion, 12, H/2, W/2)``."""
    opinions = torch.stack(
        [evidence.noisy, first, evidence.non_local, evidence.single, evidence.smooth], 1
    )
    phases = F.pixel_unshuffle(opinions - evidence.second[:, None], 2)
    departures = (phases / evidence.level[:, None]).clamp(-_FARTHEST, _FARTHEST)
    # The blur is an opinion only where it is close; across an edge it is merely wrong.
    departures[:, -1] /= 1 + 100 * departures[:, -1].square().mean(1, keepdim=True)
    return departures


def _products(departures: Tensor) -> Tensor:
    return torch.stack([(departures[:, i] * departures[:, j]).mean(1) for i, j in _PAIRS], 1)


def _agreement(products: Tensor) -> Tensor:
    """Mean products as log energies and correlations, which mean the same at every noise level."""
    energy = {i: products[:, k] + 1e-5 for k, (i, j) in enumerate(_PAIRS) if i == j}
    return torch.stack(
        [
            energy[i].log() / 3 + 1.5
            if i == j
            else 3 * products[:, k] * (energy[i] * energy[j]).rsqrt()
            for k, (i, j) in enumerate(_PAIRS)
        ],
        1,
    )


def summarise(evidence: Evidence, first: Tensor) -> Tensor:
    """How the opinions agree over the whole image, in its flat, textured and busy parts.

    This is what tells a first stage that is better than the second opinion from one that is worse.
    """
    products = _products(_departures(evidence, first))
    luminance = F.avg_pool2d(evidence.second[:, :1], 2)
    activity = box_blur((luminance - box_blur(luminance, 1)).abs() / evidence.level, 1)
    rows = []
    for part in (activity < 0.08, (activity >= 0.08) & (activity < 0.3), activity >= 0.3):
        share = part.float().mean((2, 3))
        rows += [_agreement((products * part).mean((2, 3)) / (share + 0.01)), share.sqrt()]
    return torch.cat(rows, 1)


class Refiner(SavedNetwork):
    """Moves each pixel of the second opinion towards the other opinions, and adds a residual.

    It works at half resolution, on the four phases of each pixel as channels. `conv_blocks`
    convolutional blocks lie on each side of the Transformer block. It reads the first
    `feature_width` features, so a saved run can go on training against a wider U-Transformer.
    """

    def __init__(self, width: int, feature_width: int, conv_blocks: int = 0) -> None:
        super().__init__()
        self.feature_width = feature_width
        self.from_departures = conv(12 * _OPINIONS, width, 3)
        self.from_context = conv(feature_width + len(_PAIRS), width)
        self.from_summary = nn.Sequential(
            nn.Linear(_SUMMARY, 64), nn.GELU(), nn.Linear(64, width + _OPINIONS)
        )
        self.block = TransformerBlock(width, heads=2, expansion=2.0, window=32)
        self.before, self.after = (
            nn.Sequential(*(ConvBlock(width) for _ in range(conv_blocks))) for _ in range(2)
        )
        self.head = conv(width, 12 + 4 * _OPINIONS)
        nn.init.zeros_(self.head.weight)

    def forward(self, evidence: Evidence, first: Tensor, summary: Tensor) -> Tensor:
        departures = _departures(evidence, first)
        with torch.no_grad():
            nearby = _agreement(box_blur(_products(departures), 3))
        with full_precision(first.device):
            shift, trust = self.from_summary(summary)[..., None, None].split(
                [self.head.in_channels, _OPINIONS], 1
            )
        # Estimates differ by a small share of the noise, so their departures are magnified.
        seen = torch.cat([departures[:, 0], *(4 * departures[:, 1:]).clamp(-4, 4).unbind(1)], 1)
        features = evidence.features[:, : self.feature_width]
        context = torch.cat([features, nearby.to(features.dtype)], 1)
        x = self.from_departures(channels_last(seen)) + self.from_context(channels_last(context))
        x = self.after(self.block(self.before(x + shift.to(x.dtype))))
        residual, gates = self.head(x).float().contiguous().tensor_split([12], 1)
        gates = rearrange(gates, "n (o p) h w -> n o 1 p h w", p=4) + trust[:, :, None, None]
        # The noisy image is a far coarser opinion than the others, so its gate is finer.
        gates = torch.cat([0.05 * gates[:, :1], gates[:, 1:]], 1)
        change = (gates * departures.unflatten(2, (3, 4))).sum(1).flatten(1, 2) + 0.1 * residual
        return evidence.second + F.pixel_shuffle(change * evidence.level, 2)
