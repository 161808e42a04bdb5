"""The extension: a second U-Net that goes on from where the bundled U-Transformer stops."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boostdenoise.arrays.filters import orient, unorient
from boostdenoise.networks.block import ConvBlock, channels_last, conv
from boostdenoise.networks.cues import NoiseCues
from boostdenoise.networks.matching import MatchingBlock
from boostdenoise.networks.saving import SavedNetwork
from boostdenoise.networks.utransformer import NoiseAwareStem, UTransformer

_BLOCKS = {"c": ConvBlock, "m": MatchingBlock}
_TURNED = 7  # The orientation that is least like the image's own.


class Views(NamedTuple):
    """A U-Transformer's results upright and turned, their mean, and what the extension reads."""

    upright: Tensor
    turned: Tensor
    mean: Tensor
    features: Tensor


def two_views(network: UTransformer, noisy: Tensor, cues: NoiseCues, used: Tensor) -> Views:
    """`used` is zero for a grey image's empty channels, where nothing trains the networks."""
    upright, features = network.denoise_opponent(noisy, cues)
    turned, turned_features = (
        unorient(t, _TURNED)
        for t in network.denoise_opponent(orient(noisy, _TURNED), cues.oriented(_TURNED))
    )
    mean = upright.lerp(turned, 0.5) * used
    removed, doubt = (
        (F.pixel_unshuffle(image * used, 2) / cues.level).to(features.dtype)
        for image in (noisy - mean, 4 * (upright - turned))
    )
    seen = [channels_last(t) for t in (features, turned_features, removed, doubt)]
    return Views(upright, turned, mean, torch.cat(seen, 1))


class Extension(SavedNetwork):
    """Corrects the mean of a U-Transformer's results in two orientations; untrained, it is that.

    Parameters
    ----------
    feature_width
        Channels of the U-Transformer's last features.
    widths
        Channels at half and at quarter resolution, in multiples of 64 for a stage that matches.
    stages
        The blocks at half, quarter and again half resolution: "c" convolves and "m" matches.
    """

    def __init__(self, feature_width: int, widths: Sequence[int], stages: Sequence[str]) -> None:
        super().__init__()
        fine, coarse = widths
        self.stem = NoiseAwareStem(fine)
        self.from_views = conv(2 * feature_width + 2 * 12, fine)
        self.encoder, self.middle, self.decoder = (
            nn.Sequential(*(_BLOCKS[letter](width) for letter in stage))
            for stage, width in zip(stages, (fine, coarse, fine), strict=True)
        )
        self.down = nn.Conv2d(fine, coarse, 2, stride=2, bias=False)
        self.up = conv(coarse, 4 * fine)
        self.head = conv(fine, 12, 3)
        nn.init.zeros_(self.head.weight)

    def forward(self, views: Views, cues: NoiseCues) -> Tensor:
        """The corrected image, in opponent colours."""
        x = self.stem(views.mean, cues) + self.from_views(views.features)
        x = self.encoder(x)
        x = x + channels_last(F.pixel_shuffle(self.up(self.middle(self.down(x))), 2))
        change = F.pixel_shuffle(0.2 * self.head(channels_last(self.decoder(x))) * cues.level, 2)
        return views.mean + change
