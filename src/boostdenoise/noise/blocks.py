"""Small blocks of an image in the frequency domain: the raw material of noise estimation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.colour import to_opponent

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
    """Statistics of each block. `energy` is the squared DCT coefficients of each channel."""

    mean: np.ndarray
    energy: np.ndarray
    opponent_energy: np.ndarray
    clipped_share: np.ndarray
    kurtosis: np.ndarray

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, keep: np.ndarray) -> Blocks:
        return Blocks(*(values[keep] for values in vars(self).values()))


def sample_blocks(images: Sequence[Tensor], limits: tuple[float, float]) -> Blocks:
    """Blocks spread evenly over CHW images, less those that touch a constant border or mask."""
    area = sum(image[0].numel() for image in images)
    stride = max(SIDE // 4, math.ceil(math.sqrt(area / _MOST_BLOCKS)))
    pixels = torch.cat(
        [
            image.unfold(1, SIDE, stride)
            .unfold(2, SIDE, stride)
            .flatten(1, 2)
            .transpose(0, 1)
            .cpu()
            for image in images
        ]
    )
    # A constant line means a border, unless the block is so dark that it is mostly empty anyway.
    lines = [(pixels.amax(axis) == pixels.amin(axis)).all(1).any(1) for axis in (-1, -2)]
    live = ~(lines[0] | lines[1])
    if live.float().mean() < 0.05:
        live[:] = True
    pixels = pixels[live]
    mean = pixels.mean((2, 3), keepdim=True)
    basis = pixels.new_tensor(_DCT)
    coefficients = basis @ (pixels - mean) @ basis.T
    energy, opponent = (
        c.square().flatten(2).numpy() for c in (coefficients, to_opponent(coefficients))
    )
    clipped = ((pixels <= limits[0]) | (pixels >= limits[1])).float().mean((2, 3)).amax(1)
    detail = pixels.mean(1).diff(dim=1).diff(dim=2).double().square()
    kurtosis = detail.square().mean((1, 2)) / (detail.mean((1, 2)).square() + 1e-60)
    return Blocks(mean.flatten(1).numpy(), energy, opponent, clipped.numpy(), kurtosis.numpy())
