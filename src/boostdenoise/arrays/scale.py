"""The one place where pixel values are mapped to about [0, 1] and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.rounding import to_dtype
from boostdenoise.arrays.sampling import sample_values
from boostdenoise.errors import InputError

DataRange = float | tuple[float, float] | None

_PRECISION = 2.0**-21  # What a few operations in float32 leave of a value on the unit scale.


@dataclass(frozen=True)
class Scale:
    """The pixel value of black, and the distance from there to white."""

    low: float
    span: float

    @classmethod
    def given(cls, data_range: DataRange) -> Scale | None:
        """The scale that a `data_range` option states, if any."""
        if data_range is None:
            return None
        try:
            limits = np.array(data_range, float)
            low, high = limits.ravel().tolist() if limits.ndim else (0.0, float(limits))
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(
                f"data_range is the value of white, or (black, white), not {data_range!r}."
            )
        return cls(low, high - low)

    @classmethod
    def of(cls, images: Sequence[np.ndarray]) -> Scale:
        """For CHW images: 0-255 for uint8, 0-1 for floats near it, or else a robust range."""
        if images[0].dtype == np.uint8:
            return cls(0, 255)
        low, dark, bright, high = np.percentile(sample_values(images), [0.1, 5, 95, 99.9]).tolist()
        # Strong noise takes an image in [0, 1] well outside it.
        is_unit = dark > -0.75 and bright < 1.75 and high < 3 and max(-low, high) > 0.004
        if images[0].dtype.kind == "f" and is_unit:
            return cls(0, 1)
        return cls(low, high - low or extent(images) or 1.0)

    def within(self, units: Scale) -> Scale:
        """The same black and white, for values whose 0 and 1 are those of `units`."""
        return Scale((self.low - units.low) / units.span, self.span / units.span)

    def to_unit(self, image: np.ndarray) -> Tensor:
        """A CHW array as a ``(1, C, H, W)`` float32 tensor of its own."""
        unit = np.empty(image.shape, np.float32)
        for target, plane in zip(unit, image, strict=True):
            # Wide types lose their pedestal in double precision, before any rounding.
            values = np.subtract(plane, self.low, dtype=np.result_type(plane.dtype, np.float32))
            np.divide(values, self.span, target, casting="same_kind")
        return torch.from_numpy(unit)[None]

    def changed(self, plane: np.ndarray, change: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """`plane` plus a change on the unit scale, as `dtype`. It may overwrite `change`."""
        values = change.astype(np.result_type(plane.dtype, dtype, np.float32), copy=False)
        values *= self.span
        values += plane
        return to_dtype(values, dtype, min(_PRECISION * self.span, 0.1))


def extent(images: Sequence[np.ndarray]) -> float:
    """The distance from the lowest value to the highest."""
    return max(float(image.max()) for image in images) - min(float(image.min()) for image in images)
