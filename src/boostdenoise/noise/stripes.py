"""Offsets that whole rows share, as a sensor's read-out leaves them. For columns, transpose.

Both functions work on the steps from each row to the next, averaged along short segments. An offset
makes the same step in every segment; the scene seldom does.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.robust import spread

_SEGMENT, _MOST_SEGMENTS = 8, 48
_FEWEST_ROWS = 32
_MOST_ROWS = 1024  # To find offsets in; more would not change the verdict.
# The scene's slopes are alike in neighbouring segments, so this many count as one measurement.
_DEPENDENCE = 2.5


def _segments(image: Tensor) -> Tensor:
    """``(C, H, segments)`` means, in opponent colours."""
    width = image.shape[-1]
    length = min(max(_SEGMENT, width // _MOST_SEGMENTS), width)
    return to_opponent(image.unfold(-1, length, length).mean(-1)).cpu()


def find_row_offsets(image: Tensor) -> tuple[float, ...]:
    """The offsets' deviation in each opponent channel of a CHW image; empty if it has none."""
    if min(image.shape[-2:]) < _FEWEST_ROWS:
        return ()
    top = max(image.shape[-2] - _MOST_ROWS, 0) // 2
    segments = _segments(image[:, top : top + _MOST_ROWS])
    deviations = tuple(_deviation(channel) for channel in segments.numpy())
    return deviations if any(deviations) else ()


def _deviation(segments: np.ndarray) -> float:
    left, right = _steps_by_half(segments, 1)
    common, apart = spread(np.stack([left + right, left - right])) ** 2 / 4
    # Medians over rows overlook horizons and window sills, which only some rows have.
    if common <= apart * (1.3 + 14 / np.sqrt(len(left))):
        return 0.0
    # Medians over frequencies overlook blinds and shading, which only some frequencies have.
    spectra = np.fft.rfft(np.stack([left + right, left - right]) * np.hanning(len(left)))
    power = np.abs(spectra[:, len(left) // 8 :]) ** 2 / (4 * np.square(np.hanning(len(left))).sum())
    fine_common, fine_apart = np.median(power, 1) / np.log(2)
    if fine_common < max(1.5 * fine_apart, 0.1 * common):
        return 0.0
    # Bars and planks are several rows wide, so their steps are either large or next to nothing.
    small, middling, large = np.quantile(
        np.abs(left + right - np.median(left + right)), (0.3, 0.5, 0.92)
    )
    if small < 0.2 * middling or large > 4.5 * middling:  # A Gaussian has 0.57 and 2.6.
        return 0.0
    # Neighbouring rows may share part of their offset, which a longer step shows in full.
    left, right = _steps_by_half(segments, 3)
    longer = float(np.diff(spread(np.stack([left - right, left + right])) ** 2)[0]) / 4
    return float(np.sqrt(np.clip(longer, common - apart, 6 * (common - apart)) / 2))


def _steps_by_half(segments: np.ndarray, rows: int) -> list[np.ndarray]:
    steps = segments[rows:] - segments[:-rows]
    return [np.median(half, axis=1) for half in np.array_split(steps, 2, axis=1)]


def row_offsets(image: Tensor, deviations: tuple[float, ...]) -> Tensor:
    """The likeliest ``(C, H, 1)`` offsets of a CHW image, given their `deviations`."""
    segments = _segments(image)
    offsets = torch.zeros(*segments.shape[:2], 1)
    for channel, deviation in enumerate(deviations):
        if deviation and image.shape[-2] > 2:
            offsets[channel, :, 0] = deviation * _solve(segments[channel].double() / deviation)
    return from_opponent(offsets).to(image)


def _solve(segments: Tensor) -> Tensor:
    """Offsets of deviation 1 whose steps match the segments', trusting the flattest ones most."""
    from scipy.linalg import solveh_banded  # Slow to import, and most images have no stripes.

    steps = segments.diff(dim=0)
    shared = steps.median(1, keepdim=True).values
    for _ in range(3):
        error = (steps - shared).square()
        nearby = box_blur(error[None, None], 2)[0, 0]
        weight = 1 / (nearby + 0.5 * error + 0.1 * error.median() + 1e-6)
        shared = (weight * steps).sum(1, keepdim=True) / weight.sum(1, keepdim=True)
    precision = F.pad(weight.sum(1) / _DEPENDENCE, (1, 1)).numpy()
    bands = np.stack([-precision[:-1], 1 + precision[:-1] + precision[1:]])
    return torch.from_numpy(solveh_banded(bands, -np.diff(precision * np.pad(shared[:, 0], 1))))
