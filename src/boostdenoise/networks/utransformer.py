"""The U-Transformer: a U-Net of Transformer blocks, in the paper's size and in the bundled one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boostdenoise.arrays.colour import from_opponent, pad_channels, to_opponent
from boostdenoise.arrays.filters import pad_to_multiple
from boostdenoise.devices import full_precision
from boostdenoise.errors import PreprocessorError
from boostdenoise.networks.block import ConvBlock, TransformerBlock, channels_last, conv
from boostdenoise.networks.cues import MAP_CHANNELS, SPECTRUM_CHANNELS, NoiseCues, read_cues
from boostdenoise.networks.saving import SavedNetwork
from boostdenoise.noise.model import NoiseModel
from boostdenoise.preprocessor import Sigma, per_image

_EMBEDDING_WIDTH = 64

#: The paper's configuration, which is Restormer's. Add ``blind_channels=1`` or ``3``.
PAPER_SIZE: dict[str, Any] = {
    "widths": (48, 96, 192, 384),
    "conv_blocks": (0,) * 7,
    "blocks": (4, 6, 6, 8, 6, 6, 8),
    "heads": (1, 2, 4, 8),
    "expansion": 2.66,
    "window": None,
}


class NoiseAwareStem(nn.Module):
    """Features at half resolution that depend on neither the image's scale nor its offset."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.image = nn.Conv2d(3, width, 6, stride=2, bias=False)
        self.maps = conv(MAP_CHANNELS, width)

    def forward(self, opponent: Tensor, cues: NoiseCues) -> Tensor:
        # Kernels that sum to zero ignore the offset. Cancelling it takes full precision.
        kernel = self.image.weight - self.image.weight.mean((2, 3), keepdim=True)
        with full_precision(opponent.device):
            padded = F.pad(opponent, (2, 2, 2, 2), mode="reflect")
            contrast = F.conv2d(channels_last(padded), kernel, None, 2).div_(cues.level)
        maps = self.maps(channels_last(cues.maps))
        contrast = contrast.to(maps.dtype)
        # Growing as a square root far above the noise keeps bright spots in the trained range.
        damping = torch.addcmul(contrast.new_ones(()), contrast, contrast, value=1 / 64)
        return maps.addcmul_(contrast, damping.rsqrt_().sqrt())


class UTransformer(SavedNetwork):
    """A U-Net of Transformer blocks, and a `Preprocessor`. The defaults are the bundled size.

    Parameters
    ----------
    widths
        Channels at each level, finest first.
    conv_blocks, blocks
        Convolutional and Transformer blocks at each stage, down the encoder and up the decoder.
    heads
        Attention heads at each level.
    expansion
        Hidden width of the feed-forward networks, relative to the level's.
    window
        The side, in image pixels, of the squares over which attention pools; None for everything.
    blind_channels
        None for a network that takes grey or RGB, is told the noise and starts at half resolution.
        1 or 3 for Restormer's form: that many channels, full resolution, and no noise level.
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 128, 160),
        conv_blocks: Sequence[int] = (3, 3, 1, 3, 3),
        blocks: Sequence[int] = (0, 0, 2, 0, 0),
        heads: Sequence[int] = (1, 2, 4),
        expansion: float = 2.0,
        window: int | None = 64,
        blind_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.blind_channels = blind_channels
        blind = blind_channels is not None
        self.takes_noise_model = not blind
        first_scale = 1 if blind else 2
        self.multiple = first_scale << (len(widths) - 1)
        levels = [*range(len(widths)), *reversed(range(len(widths) - 1))]
        stage_widths = [widths[level] for level in levels]
        stage_widths[-1] *= 2 if blind else 1
        self.feature_width = stage_widths[-1]

        self.stages = nn.ModuleList()
        for level, width, dense, count in zip(
            levels, stage_widths, conv_blocks, blocks, strict=True
        ):
            side = window and window // (first_scale << level)
            layers: list[nn.Module] = [ConvBlock(width) for _ in range(dense)]
            layers += [TransformerBlock(width, heads[level], expansion, side) for _ in range(count)]
            self.stages.append(nn.Sequential(*layers))
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(conv(fine, coarse // 4, 3) for fine, coarse in steps)
        self.up = nn.ModuleList(conv(coarse, 4 * fine, 3 if blind else 1) for fine, coarse in steps)
        self.merge = nn.ModuleList(
            nn.Identity() if blind and level == 0 else conv(2 * fine, fine)
            for level, fine in enumerate(widths[:-1])
        )
        self.stem: nn.Module
        if blind_channels is not None:
            self.stem = conv(blind_channels, widths[0], 3)
            self.head = conv(self.feature_width, blind_channels, 3)
        else:
            self.stem = NoiseAwareStem(widths[0])
            self.head = conv(self.feature_width, 3 * 4, 3)
            self.embed = nn.Sequential(nn.Linear(SPECTRUM_CHANNELS, _EMBEDDING_WIDTH), nn.GELU())
            self.shifts = nn.ModuleList(nn.Linear(_EMBEDDING_WIDTH, w) for w in stage_widths)
        nn.init.zeros_(self.head.weight)

    def last_block_onwards(self) -> nn.Module:
        """The last Transformer block of the coarsest level, and the decoder that follows it."""
        coarsest, *decoder = list(self.stages)[len(self.down) :]
        return nn.ModuleList(
            [list(coarsest.children())[-1], *decoder, self.up, self.merge, self.head]
        )

    def _u_net(self, x: Tensor, spectrum: Tensor | None) -> Tensor:
        embedding = None if spectrum is None else self.embed(spectrum)
        skips: list[Tensor] = []
        for index, stage in enumerate(self.stages):
            if index > len(self.down):
                level = len(skips) - 1
                x = channels_last(F.pixel_shuffle(self.up[level](x), 2))
                x = self.merge[level](torch.cat([x, skips.pop()], 1))
            elif index:
                skips.append(x)
                x = channels_last(F.pixel_unshuffle(self.down[index - 1](x), 2))
            if embedding is not None:
                x = x + self.shifts[index](embedding)[..., None, None]
            x = channels_last(stage(x))
        return x

    def forward(self, noisy: Tensor, sigma: Sigma | NoiseModel = 0.0) -> Tensor:
        """Denoise an NCHW batch of any size. A blind network ignores `sigma`."""
        height, width = noisy.shape[-2:]
        if noisy.shape[1] not in ((self.blind_channels,) if self.blind_channels else (1, 3)):
            raise PreprocessorError(f"This U-Transformer cannot take {noisy.shape[1]} channels.")
        padded = pad_to_multiple(noisy, self.multiple)
        if self.blind_channels:
            denoised = padded + self.head(self._u_net(self.stem(padded), None))
        elif isinstance(sigma, NoiseModel):
            denoised = self._denoise(padded, sigma)
        else:
            levels = zip(padded.split(1), per_image(sigma, len(noisy)), strict=True)
            denoised = torch.cat([self._denoise(x, NoiseModel.white(s)) for x, s in levels])
        return denoised[..., :height, :width]

    def _denoise(self, noisy: Tensor, noise: NoiseModel) -> Tensor:
        denoised, _ = self.denoise_opponent(
            pad_channels(to_opponent(noisy)), read_cues(noisy, noise)
        )
        return from_opponent(denoised[:, : noisy.shape[1]])

    def denoise_opponent(self, opponent: Tensor, cues: NoiseCues) -> tuple[Tensor, Tensor]:
        """The denoised image, in three opponent channels like the input, and the last features."""
        features = self._u_net(self.stem(opponent, cues), cues.spectrum)
        return opponent + F.pixel_shuffle(self.head(features) * cues.level, 2), features
