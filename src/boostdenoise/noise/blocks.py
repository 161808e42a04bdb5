"""Small blocks of an image in the frequency domain: the raw material of noise estimation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.colour import to_opponent
from boostdenoise.noise.graphics import is_print

SIDE = 16
_MOST_BLOCKS = 4000

_index = np.arange(SIDE)
_DCT = np.cos(np.pi * np.outer(_index, _index + 0.5) / SIDE)
_DCT /= np.linalg.norm(_DCT, axis=1, keepdims=True)

#: Each coefficient's radial frequency, in cycles per pixel.
FREQUENCY = np.hypot(*np.meshgrid(_index, _index)).ravel() / (2 * SIDE)
#: Each coefficient's nearest entry of `model.FREQUENCIES`. Band 0 is mostly shading, not noise.
BAND = np.digitize(FREQUENCY, [0.04, 0.09, 0.185, 0.31, 0.46])
#: Two interleaved halves of the coefficients. Their noise is independent but their texture is not,
#: so blocks chosen as flat by one half can be measured on the other without bias.
HALVES = [(np.add.outer(_index, _index).ravel() % 2 == half) & (BAND > 0) for half in (0, 1)]


@dataclass(frozen=True)
class Blocks:
    """Statistics of each block.

    `position` is its centre, as shares of the image's height and width. `grey` is its pixels,
    averaged over the channels. `energy` is the squared DCT coefficients of each channel.
    """

    position: np.ndarray
    grey: np.ndarray
    mean: np.ndarray
    energy: np.ndarray
    opponent_energy: np.ndarray
    clipped_share: np.ndarray
    kurtosis: np.ndarray
    is_print: np.ndarray

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, keep: np.ndarray) -> Blocks:
        return Blocks(*(values[keep] for values in vars(self).values()))

    def evened(self, levels: np.ndarray) -> Blocks:
        """The blocks as they would be without that grid of factors on the noise."""
        rows, columns = (self.position * levels.shape).astype(int).T
        variance = np.square(levels[rows, columns, None, None], dtype=np.float32)
        return replace(
            self, energy=self.energy / variance, opponent_energy=self.opponent_energy / variance
        )


def cut_blocks(images: Sequence[Tensor], side: int, stride: int) -> Tensor:
    """The ``(N, C, side, side)`` blocks of CHW images, on the CPU."""
    grids = (image.unfold(1, side, stride).unfold(2, side, stride) for image in images)
    return torch.cat([grid.flatten(1, 2).transpose(0, 1).cpu() for grid in grids])


def is_live(blocks: Tensor) -> Tensor:
    """Which blocks have no constant row or column, as they would at a border or a mask."""
    rows, columns = ((blocks.amax(axis) == blocks.amin(axis)).all(1).any(1) for axis in (-1, -2))
    return ~(rows | columns)


def clipped_share(blocks: Tensor, limits: tuple[float, float]) -> Tensor:
    """The share of each block's values that lie at a limit, in the channel with the most."""
    return ((blocks <= limits[0]) | (blocks >= limits[1])).float().mean((2, 3)).amax(1)


def sample_blocks(images: Sequence[Tensor], limits: tuple[float, float]) -> Blocks:
    """Blocks spread evenly over CHW images, less those that touch a constant border or mask."""
    area = sum(image[0].numel() for image in images)
    stride = max(SIDE // 4, math.ceil(math.sqrt(area / _MOST_BLOCKS)))
    pixels = cut_blocks(images, SIDE, stride)
    live = is_live(pixels)
    # A block may also be so dark that it is mostly empty.
    if live.float().mean() < 0.05:
        live[:] = True
    pixels = pixels[live]
    mean = pixels.mean((2, 3), keepdim=True)
    basis = pixels.new_tensor(_DCT)
    coefficients = basis @ (pixels - mean) @ basis.T
    energy, opponent = (
        c.square().flatten(2).numpy() for c in (coefficients, to_opponent(coefficients))
    )
    clipped = clipped_share(pixels, limits)
    grey = pixels.mean(1)
    detail = grey.diff(dim=1).diff(dim=2).double().square()
    kurtosis = detail.square().mean((1, 2)) / (detail.mean((1, 2)).square() + 1e-60)
    position = torch.cat([_centres(image, stride) for image in images])[live]
    return Blocks(
        position.numpy(),
        grey.numpy(),
        mean.flatten(1).numpy(),
        energy,
        opponent,
        clipped.numpy(),
        kurtosis.numpy(),
        is_print(grey).numpy(),
    )


def _centres(image: Tensor, stride: int) -> Tensor:
    along = ((torch.arange(0, n - SIDE + 1, stride) + SIDE / 2) / n for n in image.shape[1:])
    return torch.cartesian_prod(*along)
