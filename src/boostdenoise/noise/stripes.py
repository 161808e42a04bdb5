"""Offsets that whole rows share, as a sensor's read-out leaves them. For columns, transpose.

Both functions work on the steps from each row to the next, averaged along short segments. An offset
makes the same step in every segment; the scene seldom does.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.robust import spread

_SEGMENT, _MOST_SEGMENTS = 8, 48
_FEWEST_ROWS, _STRIPS = 32, 8
# The scene's slopes are alike in neighbouring segments, so this many count as one measurement.
_DEPENDENCE = 2.5


def _segments(image: Tensor) -> Tensor:
    """``(C, H, segments)`` means, in opponent colours."""
    width = image.shape[-1]
    length = min(max(_SEGMENT, width // _MOST_SEGMENTS), width)
    return to_opponent(image.unfold(-1, length, length).mean(-1)).cpu()


def _alternation(segments: Tensor) -> Tensor:
    """What odd and even rows differ by in each segment, as two read-out amplifiers make them."""
    signs = 1 - 2 * (torch.arange(segments.shape[1]) % 2)[:, None]
    return signs * (segments.diff(2, 1) * signs[:-2]).quantile(0.5, 1, keepdim=True) / 4


def find_row_offsets(image: Tensor) -> tuple[float, ...]:
    """The offsets' deviation in each opponent channel of a CHW image; empty if it has none."""
    if min(image.shape[-2:]) < _FEWEST_ROWS:
        return ()
    segments = _segments(image)
    deviations = tuple(map(_deviation, (segments - _alternation(segments)).numpy()))
    return deviations if any(deviations) else ()


def _deviation(segments: np.ndarray) -> float:
    left, right = _steps(segments, 1)
    common, apart = spread(np.stack([left + right, left - right])) ** 2 / 4
    # Medians over rows overlook horizons and window sills, which only some rows have.
    if common <= apart * (1.3 + 14 / np.sqrt(len(left))):
        return 0.0
    if _are_periodic(left, right, common) or _are_bars(left + right):
        return 0.0
    if _has_margin(_steps(segments, 1, min(_STRIPS, segments.shape[1])), common - apart):
        return 0.0
    # Neighbouring rows may share part of their offset, which a longer step shows in full.
    left, right = _steps(segments, 3)
    longer = float(np.diff(spread(np.stack([left - right, left + right])) ** 2)[0]) / 4
    return float(np.sqrt(np.clip(longer, common - apart, 6 * (common - apart)) / 2))


def _steps(segments: np.ndarray, rows: int, strips: int = 2) -> np.ndarray:
    """The typical step over so many `rows`, in each of the image's upright `strips`."""
    steps = segments[rows:] - segments[:-rows]
    return np.stack([np.median(strip, axis=1) for strip in np.array_split(steps, strips, axis=1)])


def _are_periodic(left: np.ndarray, right: np.ndarray, common: float) -> bool:
    """Whether the steps are those of blinds or shading, which take only some frequencies."""
    taper = np.hanning(len(left))
    spectra = np.fft.rfft(np.stack([left + right, left - right]) * taper)
    power = np.abs(spectra) ** 2 / (4 * np.square(taper).sum())
    fine_common, fine_apart = np.median(power[:, len(left) // 8 :], 1) / np.log(2)
    around = np.median(sliding_window_view(np.pad(power[0], 10, "reflect"), 21), 1)
    in_peaks = power[0, power[0] > 10 * around].sum() / power[0].sum()
    return bool(fine_common <= max(1.5 * fine_apart, 0.1 * common) or in_peaks > 0.4)


def _are_bars(steps: np.ndarray) -> bool:
    """Whether the steps are either large or next to nothing, as between wide bars or planks."""
    small, middling, large = np.quantile(np.abs(steps - np.median(steps)), (0.3, 0.5, 0.92))
    return bool(small < 0.2 * middling or large > 4.5 * middling)  # A Gaussian has 0.57 and 2.6.


def _has_margin(strips: np.ndarray, variance: float) -> bool:
    """Whether the steps are missing from an unsaturated strip, as beside lines of print."""
    variances = spread(strips) ** 2
    least = variances.min(where=variances > 0, initial=np.inf)
    return bool(least < min(0.6 * variance, variances.max() / 6))


def row_offsets(image: Tensor, deviations: tuple[float, ...]) -> Tensor:
    """The likeliest ``(C, H, 1)`` offsets of a CHW image, given their `deviations`."""
    if image.shape[-2] < 3:
        return torch.zeros_like(image[..., :1])
    segments = _segments(image)
    offsets = _alternation(segments).median(2, keepdim=True).values
    for channel, deviation in enumerate(deviations):
        if deviation:
            rest = (segments[channel] - offsets[channel]).double()
            offsets[channel, :, 0] += deviation * _solve(rest / deviation)
    return from_opponent(offsets).to(image)


def _solve(segments: Tensor) -> Tensor:
    """Offsets of deviation 1 whose steps match the segments', trusting the flattest ones most."""
    from scipy.linalg import solveh_banded  # Slow to import, and most images have no stripes.

    steps = segments.diff(dim=0)
    shared = steps.median(1, keepdim=True).values
    # Offsets are in every segment, so what one has beyond the calmest is the scene, even where
    # most segments agree on it, as along lines of print.
    activity = F.avg_pool1d(steps.T.square(), 31, 1, 15, count_include_pad=False).T
    calmest = activity.where(activity > 0, torch.inf).amin(1, keepdim=True)  # Unless saturated.
    scene = (activity - 2 * calmest).clamp_min(0)
    for _ in range(3):
        error = (steps - shared).square()
        nearby = box_blur(error[None, None], 2)[0, 0] + 6 * scene
        weight = 1 / (nearby + 0.5 * error + 0.1 * error.median() + 1e-6)
        shared = (weight * steps).sum(1, keepdim=True) / weight.sum(1, keepdim=True)
    precision = F.pad(weight.sum(1) / _DEPENDENCE, (1, 1)).numpy()
    bands = np.stack([-precision[:-1], 1 + precision[:-1] + precision[1:]])
    return torch.from_numpy(solveh_banded(bands, -np.diff(precision * np.pad(shared[:, 0], 1))))
