"""The arrays of one call, read image by image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from boostdenoise.arrays.axes import Axis, Position
from boostdenoise.arrays.containers import has_alpha, no_data_value
from boostdenoise.arrays.masks import invalid
from boostdenoise.arrays.stack import Stack
from boostdenoise.frames.sigma import NoiseArgument, Stated, read_sigma


class Shot(NamedTuple):
    """What the caller gave for one image. Arrays are CHW, in their own types and units."""

    noisy: np.ndarray
    preprocessed: np.ndarray | None
    mask: np.ndarray | None
    sigma: Stated
    no_data: Any
    alpha: bool | None

    def missing(self) -> np.ndarray:
        """The values that the caller masked, in whatever way."""
        missing = invalid(self.noisy)
        if self.mask is not None:
            missing |= np.ma.filled(self.mask, True) != 0
        if self.no_data is not None:
            missing |= np.ma.getdata(self.noisy) == self.no_data
        return missing


@dataclass(frozen=True)
class Inputs:
    """A call's arrays, which fit each other and have not been read yet."""

    noisy: Stack
    preprocessed: Stack | None
    mask: Stack | None
    sigma: Stack | np.ndarray
    no_data: Any
    alpha: bool | None

    @classmethod
    def of(
        cls,
        noisy: Any,
        preprocessed: Any,
        sigma: NoiseArgument,
        mask: Any,
        channel_axis: Axis,
        sequence_axis: Axis,
    ) -> Inputs:
        stack = Stack.of(noisy, channel_axis, sequence_axis)
        return cls(
            stack,
            None if preprocessed is None else stack.alike(preprocessed, "preprocessed"),
            None if mask is None else stack.per_pixel(mask, "mask", "bui"),
            read_sigma(sigma, stack),
            no_data_value(noisy),
            has_alpha(noisy),
        )

    def shot(self, position: Position, read: Callable[..., Any] = Stack.__getitem__) -> Shot:
        """Read one image of each array."""
        return Shot(
            read(self.noisy, position),
            None if self.preprocessed is None else read(self.preprocessed, position),
            None if self.mask is None else read(self.mask, position),
            read(self.sigma, position) if isinstance(self.sigma, Stack) else self.sigma[position],
            self.no_data,
            self.alpha,
        )
