"""The one place where pixel values are mapped to about [0, 1] and back."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from boostdenoise.errors import InputError

DataRange = float | tuple[float, float] | None

_SAMPLE = 250_000


def _sample(planes: np.ndarray) -> np.ndarray:
    stride = math.ceil(math.sqrt(planes.size / _SAMPLE))
    return planes[..., ::stride, ::stride].astype(np.float64).ravel()


@dataclass(frozen=True)
class Scale:
    """The pixel value of black, and the distance from there to white."""

    low: float
    span: float

    @classmethod
    def of(cls, planes: np.ndarray, data_range: DataRange = None) -> Scale:
        """`data_range`, or else 0-255 for uint8, 0-1 for floats near it, or a robust range."""
        if data_range is not None:
            low, high = data_range if isinstance(data_range, tuple | list) else (0, data_range)
            if not -math.inf < low < high < math.inf:
                raise InputError(
                    f"data_range is the value of white, or (black, white), not {data_range}."
                )
            return cls(float(low), float(high) - float(low))
        if planes.dtype == np.uint8:
            return cls(0, 255)
        low, dark, bright, high = np.percentile(_sample(planes), [0.1, 5, 95, 99.9]).tolist()
        # Strong noise takes an image in [0, 1] well outside it.
        is_unit = dark > -0.75 and bright < 1.75 and high < 3 and max(-low, high) > 0.004
        if planes.dtype.kind == "f" and is_unit:
            return cls(0, 1)
        return cls(low, high - low or float(planes.max()) - float(planes.min()) or 1.0)

    def within(self, units: Scale) -> Scale:
        """The same black and white, for values whose 0 and 1 are those of `units`."""
        return Scale((self.low - units.low) / units.span, self.span / units.span)

    def to_unit(self, frame: np.ndarray) -> Tensor:
        """A CHW array as a ``(1, C, H, W)`` float32 tensor of its own."""
        # Wide types lose their pedestal in double precision, before any rounding.
        values = frame.astype(np.result_type(frame.dtype, np.float32), order="C")
        values -= self.low
        values /= self.span
        return torch.from_numpy(values.astype(np.float32, copy=False))[None]

    def add_change(self, frame: np.ndarray, change: Tensor) -> None:
        """Add a change on the unit scale to a CHW array in place, rounding if it holds integers.

        Adding the change, rather than converting a result, keeps untouched pixels exact.
        """
        for plane, unit in zip(frame, change[0].cpu().numpy(), strict=True):
            values = unit.astype(np.result_type(frame.dtype, np.float32)) * self.span + plane
            limits = np.finfo(frame.dtype) if frame.dtype.kind == "f" else np.iinfo(frame.dtype)
            # The largest 64-bit integers round up as floats, and would wrap around.
            top = np.nextafter(float(limits.max), 0) if frame.dtype.itemsize == 8 else limits.max
            values = values.clip(limits.min, top)
            np.copyto(
                plane, values if frame.dtype.kind == "f" else values.round(), "unsafe", unit != 0
            )


def preprocessed_scale(noisy: np.ndarray, preprocessed: np.ndarray, data_range: DataRange) -> Scale:
    """What `preprocessed`'s 0 and 1 are in `noisy`'s units, as their values must make plain."""
    y, x = _sample(noisy), _sample(preprocessed)
    readings = [Scale(0, 1)]
    if noisy.dtype.kind in "ui" and preprocessed.dtype.kind == "f" and np.median(np.abs(x)) < 2:
        bits = {8 * noisy.dtype.itemsize - (noisy.dtype.kind == "i"), 8, 10, 12, 14, 16}
        readings += (
            [Scale(0, 2**n - 1) for n in bits]
            if data_range is None
            else [Scale.of(noisy, data_range)]
        )
    # Least absolute error: a first stage may have clipped or removed a few very bright pixels.
    reading = min(readings, key=lambda scale: np.abs(x * scale.span + scale.low - y).mean())
    x = x * reading.span + reading.low
    # A network changes even a flat or black image by a small share of the range.
    slack = y.std() + 0.05 * max(Scale.of(noisy, data_range).span, abs(y.mean()), reading.span)
    follows = y.size >= 64 and x.std() > 0 and y.std() > 0 and np.corrcoef(x, y)[0, 1] > 0.7
    wrong_contrast = follows and (x.std() < y.std() / 15 or x.std() > y.std() / 2 + slack)
    if wrong_contrast or abs(x.mean() - y.mean()) > slack * (1 + 8 / y.size):
        raise InputError(
            f"preprocessed ({preprocessed.min():.4g} to {preprocessed.max():.4g}) is not on the "
            f"scale of noisy ({noisy.min():.4g} to {noisy.max():.4g}). Convert it to noisy's units."
        )
    return reading
