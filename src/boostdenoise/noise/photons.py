"""Recognising photon counts, which when few are too coarse to measure as Gaussian noise."""

import numpy as np
from torch import Tensor

from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import middle

_SIDE = 512
_MOST_PHOTONS = 8  # In a typical pixel. Above that no pixel is empty, and the curve fits well.


def photon_counts(image: Tensor) -> NoiseModel | None:
    """The model of a CHW image that counts few photons, or None if it does something else.

    However many photons a 2x2 square holds, each falls on either diagonal by a fair toss. So the
    squared difference between the diagonals is, on average, their sum.
    """
    values = middle(image, _SIDE).numpy()
    values = values - (zero := values.min())
    if not values.any():
        return None
    counts = values / (step := values.min(where=values > 0, initial=np.inf))
    sample = counts.ravel()[::7]
    if np.median(sample) > _MOST_PHOTONS or np.abs(sample - sample.round()).mean() > 0.01:
        return None
    counts = counts.round()
    falling = counts[:, :-1, :-1] + counts[:, 1:, 1:]
    rising = counts[:, :-1, 1:] + counts[:, 1:, :-1]
    total, imbalance = (falling + rising).ravel(), np.square(falling - rising).ravel()
    shared = total > 1
    octave = np.log2(total[shared]).astype(int)
    squares = np.bincount(octave)
    ratios = np.bincount(octave, imbalance[shared] / total[shared]) / squares.clip(1)
    slack = 0.1 + 6 / np.sqrt(squares.clip(1))
    # The scene's detail can only add to the imbalance, and does so least among few photons.
    is_fair = squares.sum() >= 16 and (ratios > 1 - 2 * slack)[squares > 0].all()
    if not is_fair or abs(ratios[squares.argmax()] - 1) > slack[squares.argmax()]:
        return None
    if counts.max() == 1 and squares.sum() > 200:  # By then two would have shared a pixel.
        return None
    return NoiseModel.poisson_gaussian(float(step), float(zero))
