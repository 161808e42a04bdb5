"""Recognising photon counts, which when few are too coarse to measure as Gaussian noise."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import MEDIAN_MAGNITUDE, middle

_SIDE = 512
_EMPTY = 0.01  # The least share of empty pixels. With fewer, the least value may not be zero.
_ENOUGH_SQUARES = 200
_MEDIAN = MEDIAN_MAGNITUDE**2  # Of the imbalance, over its mean.


def photon_counts(image: Tensor) -> NoiseModel | None:
    """The model of a CHW image that counts few photons, or None if it does something else.

    However many photons a 2x2 square holds, each falls on either diagonal by a fair toss. So the
    squared difference between the diagonals is, on average, their sum.
    """
    values = middle(image, _SIDE).numpy()
    zero = values.min()
    if min(values.shape[1:]) < 2 or not _EMPTY <= np.mean(values == zero) < 1:
        return None
    values = values - zero
    counts = values / (step := values.min(where=values > 0, initial=np.inf))
    sample = counts.ravel()[::7]
    if np.abs(sample - sample.round()).mean() > 0.01:
        return None
    stride = 1 if counts.size < _SIDE**2 / 4 else 2
    corners = sliding_window_view(counts.round(), (2, 2), (1, 2))[:, ::stride, ::stride]
    falling = corners[..., 0, 0] + corners[..., 1, 1]
    rising = corners[..., 0, 1] + corners[..., 1, 0]
    total, imbalance = (falling + rising).ravel(), np.square(falling - rising).ravel()
    shared = total > 1
    octave = np.log2(total[shared]).astype(int)
    squares = np.bincount(octave)
    ratios = np.bincount(octave, imbalance[shared] / total[shared]) / squares.clip(1)
    slack = 0.1 + 6 / np.sqrt(squares.clip(1))
    if squares.sum() < 16 or (ratios < 1 - 2 * slack)[squares > 0].any():
        return None
    # Detail can make up a bright octave's mean, but then its flat areas are too well balanced.
    balanced = np.bincount(octave, imbalance[shared] < _MEDIAN * total[shared]) / squares.clip(1)
    if (balanced > 0.5 + slack)[4:].any():
        return None
    # The scene's detail can only add to the imbalance, and does so least among few photons.
    darkest = np.argmax(squares >= min(_ENOUGH_SQUARES, squares.max()))
    if abs(ratios[darkest] - 1) > slack[darkest]:
        return None
    if counts.max() == 1 and squares.sum() > _ENOUGH_SQUARES:  # Two would have shared a pixel.
        return None
    return NoiseModel.poisson_gaussian(float(step), float(zero))
