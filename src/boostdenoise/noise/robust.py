"""Statistics that a few edges or outliers do not sway, and the part of an image to take them on."""

import numpy as np
from torch import Tensor

from boostdenoise.arrays.tiles import Window

#: The median magnitude of a Gaussian, in deviations.
MEDIAN_MAGNITUDE = 0.6745


def spread(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The deviation of a Gaussian with the same median distance from its median."""
    distances = np.abs(values - np.median(values, axis, keepdims=True))
    return np.asarray(np.median(distances, axis) / MEDIAN_MAGNITUDE)


def middle_window(image: Tensor, side: int) -> Window:
    """The centre of the last two axes, at most `side` pixels each way."""
    top, left = (max(size - side, 0) // 2 for size in image.shape[-2:])
    return slice(top, top + side), slice(left, left + side)


def middle(image: Tensor, side: int) -> Tensor:
    """A view of what lies in `middle_window`."""
    return image[(..., *middle_window(image, side))]
