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
from boostdenoise.noise.model import FREQUENCIES

SIDE = 16
#: The frequencies that blocks measure. A model's coarsest one is mostly shading at their size.
BANDS = np.array(FREQUENCIES[1:])
_FEWEST_WANTED, _MOST_WANTED = 700, 3000
_TINY = 1e-14

_index = np.arange(SIDE)
_DCT = np.cos(np.pi * np.outer(_index, _index + 0.5) / SIDE)
_DCT /= np.linalg.norm(_DCT, axis=1, keepdims=True)
_radius = np.hypot(*np.meshgrid(_index, _index)).ravel() / (2 * SIDE)
_in_band = np.equal.outer(np.digitize(_radius, [0.04, 0.09, 0.185, 0.31, 0.46]), np.r_[1:6])
_in_half = np.equal.outer(np.add.outer(_index, _index).ravel() % 2, (0, 1))
_members = (_in_half[:, :, None] & _in_band[:, None]).reshape(SIDE**2, -1)
_AVERAGES = _members / _members.sum(0)
#: The number of DCT coefficients in each band.
COUNTS = _in_band.sum(0)


@dataclass(frozen=True)
class Blocks:
    """Each block's pixels and statistics.

    Powers are ``(N, C, 2, bands)``, for two interleaved halves of the coefficients. The halves'
    noise is independent but their texture is not, so blocks that one shows to be flat can be
    measured on the other without bias.

    Attributes
    ----------
    position
        The centre, as shares of the image's height and width.
    independence
        How much the block counts, given its overlap with others.
    power
        The mean square in each opponent channel.
    robust_power, robust_rgb_power
        The same from the mean magnitude, which overlooks the few large coefficients of edges.
    kurtosis
        That of the finest detail.
    """

    position: np.ndarray
    independence: np.ndarray
    pixels: np.ndarray
    mean: np.ndarray
    power: np.ndarray
    robust_power: np.ndarray
    robust_rgb_power: np.ndarray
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
        variance = np.square(levels[rows, columns, None, None, None], dtype=np.float32)
        names = ("power", "robust_power", "robust_rgb_power")
        return replace(self, **{name: getattr(self, name) / variance for name in names})


def cut_blocks(images: Sequence[Tensor], side: int, stride: int) -> Tensor:
    """The ``(N, C, side, side)`` blocks of CHW images, on the CPU."""
    grids = (image.unfold(1, side, stride).unfold(2, side, stride) for image in images)
    return torch.cat([grid.movedim(0, 2).flatten(0, 1).cpu() for grid in grids]).contiguous()


def is_live(blocks: Tensor) -> Tensor:
    """Which blocks have no constant row or column, as they would at a border or a mask."""
    rows, columns = (blocks.diff(dim=axis).abs_().sum(1).sum(axis).amin(1) for axis in (-1, -2))
    return torch.minimum(rows, columns) > 0


def clipped_share(blocks: Tensor, limits: tuple[float, float]) -> Tensor:
    """The share of each block's values that lie at a limit, in the channel with the most."""
    if not any(map(math.isfinite, limits)):
        return blocks.new_zeros(len(blocks))
    return ((blocks <= limits[0]) | (blocks >= limits[1])).float().mean((2, 3)).amax(1)


def sample_blocks(images: Sequence[Tensor], limits: tuple[float, float]) -> Blocks:
    """Blocks spread evenly over CHW images, less those that touch a constant border or mask."""
    area = sum(image[0].numel() for image in images)
    wanted = np.clip(area / SIDE**2, _FEWEST_WANTED, _MOST_WANTED)
    # An odd stride meets a JPEG's grid at every offset.
    stride = max(3, math.ceil(math.sqrt(area / wanted)) | 1)
    pixels = cut_blocks(images, SIDE, stride)
    position = torch.cat([_centres(image, stride) for image in images])
    live = is_live(pixels)
    if 0.05 < live.float().mean() < 1:  # Blocks may also be so dark that they are mostly empty.
        pixels, position = pixels[live], position[live]
    rgb, grey = block_dct(pixels), pixels.mean(1)
    opponent = to_opponent(rgb)
    detail = grey.diff(dim=1).diff(dim=2).square_()
    detail /= detail.mean((1, 2), keepdim=True) + 1e-30
    return Blocks(
        position=position.numpy(),
        independence=np.full(len(pixels), min(stride / SIDE, 1) ** 2),
        pixels=pixels.numpy(),
        mean=pixels.mean((2, 3)).numpy(),
        power=band_means(opponent.square()) + _TINY,
        robust_power=np.pi / 2 * band_means(opponent.abs()) ** 2 + _TINY,
        robust_rgb_power=np.pi / 2 * band_means(rgb.abs()) ** 2 + _TINY,
        clipped_share=clipped_share(pixels, limits).numpy(),
        kurtosis=detail.square_().mean((1, 2)).numpy(),
        is_print=is_print(grey).numpy(),
    )


def block_dct(pixels: Tensor) -> Tensor:
    """The transposed coefficients of ``(N, C, SIDE, SIDE)`` pixels, without the mean."""
    basis = pixels.new_tensor(_DCT).T
    return ((pixels - pixels.mean((2, 3), keepdim=True)) @ basis).mT @ basis


def band_means(values: Tensor) -> np.ndarray:
    """``(N, C, 2, bands)`` means of a value for each coefficient."""
    return (values.flatten(2) @ values.new_tensor(_AVERAGES)).unflatten(2, (2, -1)).numpy()


def _centres(image: Tensor, stride: int) -> Tensor:
    along = ((torch.arange(0, n - SIDE + 1, stride) + SIDE / 2) / n for n in image.shape[1:])
    return torch.cartesian_prod(*along)
