"""The first stage as a witness of noise that our model has missed.

A first stage that removed more than we did has either smoothed detail away, or knows of more
noise. Detail lies at edges, and noise lies everywhere.
"""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.robust import middle

_SIDE, _BLOCK, _FEWEST_BLOCKS = 1024, 16, 16
# The energy of the difference in the flattest quarter of the blocks, over its mean: below the first
# value lie blurs and total variation, and above the second stages that knew of stripes or blotches.
_EVENNESS = (0.5, 0.65)
# What the first stage removed beyond us, in units of that energy. It is 1 for a separate part of
# the noise, and well over 2 for a denoiser that merely shrinks the same detail further.
_SURPLUS = (0.7, 2.1)
# The difference there as a share of what we removed, up to which two good denoisers differ anyway.
_ORDINARY = 0.025


def credence(first: Tensor, ours: Tensor, noisy: Tensor) -> float:
    """From 0 to 1, how surely `first` removed noise that `ours` has kept. All are NCHW."""
    first, ours, noisy = (middle(image, _SIDE) for image in (first, ours, noisy))

    def energies(image: Tensor) -> Tensor:
        return F.avg_pool2d(image.square().mean(1), _BLOCK, ceil_mode=True).flatten()

    detail, difference = energies(first - box_blur(first, 3)), energies(ours - first)
    if len(detail) < _FEWEST_BLOCKS:
        return 0.0
    flat = detail.argsort()[: len(detail) // 4]
    theirs, removed = (energies(noisy - result)[flat].mean() for result in (first, ours))
    apart = difference[flat].mean()
    if apart < _ORDINARY * removed or not _SURPLUS[0] < (theirs - removed) / apart < _SURPLUS[1]:
        return 0.0
    return float(np.interp(float(apart / difference.mean()), _EVENNESS, (0, 1)))
