"""Periodic interference: sinusoids that run through the whole image with one phase and strength.

A fence or a halftone also makes peaks in the spectrum. But it covers part of the picture, or bends
with the perspective, or has harmonics.
"""

import math
from itertools import combinations_with_replacement, product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.model import Table
from boostdenoise.noise.robust import middle

_SIDE, _LEAST_SIDE = 512, 48
_REACH = 8  # In bins: the surroundings that a peak must stand out from.
_PEAK = 30.0  # In power, relative to those; chance reaches about 20.
_MOST_PEAKS = 12
_PATCHES = 4  # Along each side, in which a wave must be the same.
_ORDERS = np.array(list(product(range(-3, 4), repeat=2)))


def find_waves(image: Tensor) -> Table:
    """Each wave of a CHW image: cycles per pixel down and across, and amplitude."""
    if min(image.shape[-2:]) < _LEAST_SIDE:
        return ()
    plane = middle(image, _SIDE).mean(0)
    plane = plane - plane.mean()
    peaks = _peaks(_without_edges(plane))
    waves = []
    for peak in peaks[~_are_harmonic(peaks, 1.5 / min(plane.shape))]:
        frequency, amplitude = _locate(plane, peak)
        if _is_everywhere(plane, frequency, amplitude):
            waves.append((*frequency.tolist(), abs(amplitude)))
            plane = plane - _wave(plane, frequency, amplitude)
    if not waves:
        return ()
    # A grating with nothing behind it is the picture.
    scene = float(F.avg_pool2d(plane[None], 8).var())
    return tuple(waves) if sum(amplitude**2 for *_, amplitude in waves) < 2 * scene else ()


def interference(image: Tensor, waves: Table) -> Tensor:
    """The sum of the `waves` in a CHW image, whose phases and exact frequencies are its own."""
    total, plane = torch.zeros_like(image), image.mean(0).cpu()
    plane -= plane.mean()
    for wave in waves:
        frequency, side = np.array(wave[:2]), _SIDE // 4
        while side < max(plane.shape):  # Each size places the peak well enough for the next.
            side *= 4
            frequency, _ = _locate(middle(plane, side), frequency)
        for channel, part in zip(image, total, strict=True):
            amplitude = _amplitudes((channel - channel.mean()).cpu(), *frequency[:, None]).item()
            part += _wave(channel, frequency, amplitude)
    return total


def _without_edges(plane: Tensor) -> Tensor:
    """The plane's detail, cut off where a strong edge would raise the spectrum around a peak."""
    detail = plane - box_blur(plane[None, None], 6)[0, 0]
    limit = 3 * float(detail[::7, ::7].abs().median())
    return detail.clamp(-limit, limit)


def _taper(size: int) -> Tensor:
    return torch.hann_window(size + 2, periodic=False)[1:-1]


def _peaks(plane: Tensor) -> np.ndarray:
    """The frequencies of the strongest peaks that stand out from their surroundings."""
    height, width = plane.shape
    spectrum = torch.fft.rfft2(plane * _taper(height)[:, None] * _taper(width))
    power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
    logs, span = (power + 1e-12 * power.max() + 1e-30).log_()[None], 2 * _REACH + 1
    # Stripes and straight edges make ridges along the axes, which are no peaks.
    down = F.pad(logs, (0, 0, _REACH, _REACH), mode="circular")[0].unfold(0, span, 1)
    rows, columns = (logs[0] - down.mean(-1) > math.log(_PEAK)).nonzero().T
    across = F.pad(logs, (_REACH, _REACH), mode="reflect")[0].unfold(1, span, 1)[rows, columns]
    is_peak = across[:, _REACH] - across.mean(1) > math.log(_PEAK)
    rows, columns = rows[is_peak], columns[is_peak]
    order = power[rows, columns].argsort(descending=True)[: 30 * _MOST_PEAKS]
    bins = np.array([height, width])
    peaks: list[np.ndarray] = []
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        peak = _aliased(np.array([row, column]) / bins)
        known = np.array([np.zeros(2), *peaks, *(-p for p in peaks)])
        if (np.abs(_aliased(known - peak) * bins).max(1) > 4).all() and len(peaks) < _MOST_PEAKS:
            peaks.append(peak)
    return np.reshape(peaks, (-1, 2))


def _aliased(frequency: np.ndarray) -> np.ndarray:
    return np.asarray(frequency - frequency.round())


def _are_harmonic(peaks: np.ndarray, tolerance: float) -> np.ndarray:
    """Which peaks are small whole combinations of others, or part of one."""
    related = np.zeros(len(peaks), bool)
    for pair in combinations_with_replacement(range(len(peaks)), 2):
        misses = np.abs(_aliased((_ORDERS @ peaks[list(pair)])[:, None] - peaks)).max(2)
        misses[:, pair] = 1
        for order, peak in np.argwhere(misses < tolerance):
            related[[peak, *np.array(pair)[_ORDERS[order] != 0]]] = True
    return related


def _phases(size: int, frequencies: np.ndarray) -> Tensor:
    """``(size, frequencies)`` unit complex numbers, with phase 0 at the centre."""
    turns = np.outer(np.arange(size) - size // 2, frequencies)
    return torch.from_numpy(np.exp(2j * math.pi * turns).astype(np.complex64))


def _amplitudes(plane: Tensor, downs: np.ndarray, acrosses: np.ndarray) -> Tensor:
    """The complex amplitude of the wave at each pair of frequencies."""
    rows, columns = (
        _phases(size, -frequencies) * (_taper(size) / _taper(size).sum())[:, None]
        for size, frequencies in zip(plane.shape, (downs, acrosses), strict=True)
    )
    # At the limit of resolution a wave and its mirror image are one, and must not count twice.
    mirrored = torch.outer(
        *(
            (probe * _phases(len(probe), -frequencies)).sum(0).abs()
            for probe, frequencies in ((rows, downs), (columns, acrosses))
        )
    )
    return 2 * rows.T @ torch.complex(plane @ columns.real, plane @ columns.imag) / (1 + mirrored)


def _locate(plane: Tensor, near: np.ndarray) -> tuple[np.ndarray, complex]:
    """The frequency, within about a bin of `near`, and the amplitude of the strongest wave."""
    frequency = near
    if np.abs(_aliased(2 * near) * plane.shape).max() < 2:
        frequency = (2 * near).round() / 2  # Odd and even lines differ.
    else:
        for reach in (1, 1 / 5, 1 / 25, 1 / 125):
            grid = frequency[:, None] + np.outer(reach / np.array(plane.shape), np.r_[-1:1:11j])
            best = divmod(int(_amplitudes(plane, *grid).abs().argmax()), grid.shape[1])
            frequency = grid[(0, 1), best]
    return frequency, complex(_amplitudes(plane, *frequency[:, None]).item())


def _wave(like: Tensor, frequency: np.ndarray, amplitude: complex) -> Tensor:
    rows, columns = (_phases(n, f) for n, f in zip(like.shape, frequency[:, None], strict=True))
    factors = (torch.view_as_real(t[:, 0]).to(like) for t in (amplitude * rows, 1 / columns))
    return next(factors) @ next(factors).T


def _is_everywhere(plane: Tensor, frequency: np.ndarray, amplitude: complex) -> bool:
    """Whether subtracting the wave takes it out of nearly every patch of the plane."""
    rest = plane - _wave(plane, frequency, amplitude)
    patches = (patch for band in rest.chunk(_PATCHES) for patch in band.chunk(_PATCHES, 1))
    left = [abs(_amplitudes(p - p.mean(), *frequency[:, None]).item()) for p in patches]
    return bool((np.quantile(left, (0.5, 0.8)) < np.array([0.3, 0.6]) * abs(amplitude)).all())
