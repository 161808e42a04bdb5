"""Small spatial operations on NCHW tensors that work at any size."""

from functools import reduce

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def box_blur(image: Tensor, radius: int) -> Tensor:
    """Mean over a square window, with the edges repeated."""
    total = F.pad(image, (radius,) * 4, mode="replicate")
    total, size = total.to(torch.promote_types(image.dtype, torch.float32)), 2 * radius + 1
    for axis in (-2, -1):  # With few channels this is ten times as fast as `avg_pool2d`.
        first, *others = (total.narrow(axis, start, image.shape[axis]) for start in range(size))
        total = reduce(Tensor.add_, others, first.clone())
    return total.div_(size**2).to(image.dtype)


def wide_blur(image: Tensor, cell: int) -> Tensor:
    """A smooth mean over about four times `cell` pixels each way."""
    size = image.shape[-2:]
    cells = F.interpolate(image, [-(-side // cell) for side in size], mode="area")
    return F.interpolate(box_blur(box_blur(cells, 1), 1), size, mode="bilinear")


def mirror_to(image: Tensor, height: int, width: int) -> Tensor:
    """Extend the bottom and right edges by mirroring, as often as it takes to reach the size."""
    for axis, target in ((-2, height), (-1, width)):
        size = image.shape[axis]
        if size < target:
            period = max(2 * size - 2, 1)
            position = torch.arange(target, device=image.device) % period
            image = image.index_select(axis, torch.minimum(position, period - position))
    return image


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """Mirror the bottom and right edges until both sides are multiples of `multiple`."""
    height, width = image.shape[-2:]
    return mirror_to(image, height + -height % multiple, width + -width % multiple)


def random_crop(image: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """A square from anywhere in the image, which is mirrored first if it is smaller."""
    image = mirror_to(image, side, side)
    top, left = (rng.integers(size - side + 1) for size in image.shape[-2:])
    return image[..., top : top + side, left : left + side]


def orient(image: Tensor, index: int) -> Tensor:
    """Apply one of the eight flips and rotations; 0 is the identity."""
    flipped = image.flip([axis for bit, axis in ((1, -1), (2, -2)) if index & bit])
    return flipped.transpose(-1, -2) if index & 4 else flipped


def unorient(image: Tensor, index: int) -> Tensor:
    """Invert `orient`."""
    return orient(image.transpose(-1, -2) if index & 4 else image, index & 3)
