"""Small, even samples of images, which keep every check quick at any size."""

import math
from collections.abc import Sequence

import numpy as np

_VALUES = 65_000
PATCH = 32


def sample_values(images: Sequence[np.ndarray]) -> np.ndarray:
    """Values from a grid over CHW images, in double precision."""
    # An odd stride meets every colour of a mosaic.
    stride = math.isqrt(sum(image.size for image in images) // _VALUES) | 1
    return np.concatenate([image[..., ::stride, ::stride].ravel() for image in images], dtype=float)


def common_size(images: Sequence[np.ndarray]) -> tuple[int, int]:
    """The height and width that all CHW images reach. A mosaic's sites can differ by one."""
    return min(image.shape[1] for image in images), min(image.shape[2] for image in images)


def sample_patches(images: Sequence[np.ndarray], most: int = 128) -> np.ndarray:
    """``(N, C, h, w)`` patches that tile CHW images, or a share of them.

    Their sides are multiples of 8, so images must be at least that large.
    """
    channels, size = len(images[0]), common_size(images)
    height, width = (min(PATCH, side // 8 * 8) for side in size)
    grid = (len(images), size[0] // height, size[1] // width)
    count = math.prod(grid)
    # A regular choice could fall into a few columns.
    chosen = np.random.default_rng(0).choice(count, min(count, most), replace=False)
    patches = np.empty((len(chosen), channels, height, width))
    for patch, image, row, column in zip(patches, *np.unravel_index(chosen, grid), strict=True):
        top, left = row * height, column * width
        patch[...] = images[image][:, top : top + height, left : left + width]
    return patches


def binned(patches: np.ndarray, factor: int) -> np.ndarray:
    """Means over squares of `factor` pixels a side."""
    rows = np.sum([patches[..., start::factor, :] for start in range(factor)], axis=0)
    return np.sum([rows[..., start::factor] for start in range(factor)], axis=0) / factor**2


def gradients(patches: np.ndarray) -> np.ndarray:
    """The differences between neighbours in both directions, along one last axis."""
    steps = (np.diff(patches, axis=axis) for axis in (-1, -2))
    return np.concatenate([step.reshape(*step.shape[:-2], -1) for step in steps], -1)


def finest_level(patches: np.ndarray) -> np.ndarray:
    """The detail that alternates from pixel to pixel each way. White noise keeps its deviation."""
    return np.diff(np.diff(patches, axis=-1), axis=-2) / 2


def roughness(images: Sequence[np.ndarray]) -> float:
    """The mean size of CHW images' finest detail, which is mostly noise; 0 if they are tiny."""
    if min(common_size(images)) < 8:
        return 0.0
    return float(np.abs(finest_level(sample_patches(images, 64))).mean())
