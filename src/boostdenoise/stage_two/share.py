"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay in one of two coins: it leaves noise in flat areas,
or it takes detail away. So its fault is how far its difference from our estimate looks like those.

A peer is a first stage about as near to our estimate as two of our own results are to each other.
Mixing with a peer pays, the more so the greater its fault. A first stage that is far away is either
much worse, which shows, or knows something that we do not, and is left alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import cut, windows
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import Estimate

# All constants were fitted on validation images, with a loss costing far more than a gain.
_PEER_DISTANCE = 5.5  # Squared, in units of that between the U-Transformer's two orientations.
# Each curve is a pair of rows, for `np.interp`. The step towards our estimate, by the fault of...
_FROM_PEER = (-0.05, 0.335), (0, 1)
_FROM_STRANGER = (0.17, 0.3), (0, 1)
_FROM_EITHER = (0.05, 0.25, 0.4), (0, 0.45, 1)  # Without the extension they cannot be told apart.
# A peer that lacks none of the extension's improvement is the better network, whatever its fault.
_LONGEST_BY_LACKING = (-0.3, 0.45), (0, 1)
_REACH_BY_FAULT = (-0.38, 0), (0, 1)
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003


class Verdict(NamedTuple):
    """What a first stage's result says of it.

    Attributes
    ----------
    share
        Its weight against our estimate.
    reach
        From 0 to 1, how sure we are that the image's repetition can still add to it.
    lacking
        The share of the extension's improvement that it does not contain.
    """

    share: float
    reach: float
    lacking: float = 1.0


def judge(first: Tensor, ours: Estimate, noisy: Tensor, noise: NoiseModel) -> Verdict:
    """Compare ``(1, C, H, W)`` images. `noisy` still has its stripes and other patterns."""
    fault = sum(visible_faults(first, ours.best, noisy, noise))
    if ours.repetition is None:
        step = _read(_FROM_EITHER, fault)
        return Verdict(1 - step, step)
    improvement, doubt = ours.repetition
    (distance, along), (_, improved) = _mean_products(first, ours.best, improvement)
    likeness = min(_PEER_DISTANCE * doubt / (distance + 1e-30), 1) ** 2
    lacking = -along / (improved + 1e-30)
    from_peer = min(_read(_FROM_PEER, fault), _read(_LONGEST_BY_LACKING, lacking))
    step = likeness * from_peer + (1 - likeness) * _read(_FROM_STRANGER, fault)
    return Verdict(1 - step, max(likeness * _read(_REACH_BY_FAULT, fault), step), lacking)


def _read(curve: tuple[Sequence[float], Sequence[float]], at: float) -> float:
    return float(np.interp(at, *curve))


def _mean_products(first: Tensor, ours: Tensor, improvement: Tensor) -> list[list[float]]:
    """Of the difference and the improvement, summed strip by strip, which bounds the memory."""
    strips = zip(*(image.split(256, -2) for image in (first, ours, improvement)), strict=True)
    pairs = (torch.cat([a - b, improved]).flatten(1) for a, b, improved in strips)
    return (torch.stack([pair @ pair.T for pair in pairs]).sum(0) / ours.numel()).tolist()


def visible_faults(first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel) -> list[float]:
    """The correlation of the difference with leftover noise, and that with lost detail.

    They are negative for a first stage that leaves less noise, or keeps more detail.
    """
    limits = clipping_limits([first[0]])
    products = torch.zeros(3, 3, dtype=torch.float64)
    for window in windows(noisy):
        tiles = (cut(image, window) for image in (first, ours, noisy))
        vectors = _difference_and_faults(*tiles, noise.within(window, noisy.shape), limits)
        products += (vectors @ vectors.T).cpu()
    lengths = products.diagonal().sqrt() + 1e-20
    return (products[0, 1:] / (lengths[0] * lengths[1:])).tolist()


def _difference_and_faults(
    first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel, limits: tuple[float, float]
) -> Tensor:
    variance = noise.variance_at(ours)
    deviation = variance.add(0.01 * variance.mean() + 1e-20).sqrt_() * noise.coarse_amplitude
    removed, detail = (noisy - ours) / deviation, (ours - box_blur(ours, 3)) / deviation
    energy = box_blur(((ours - box_blur(ours, 2)) / deviation).square_().mean(1, keepdim=True), 3)
    # Denoisers let coarse noise through more readily than fine.
    leftover = removed.add_(box_blur(removed, 1), alpha=2).mul_(_FLAT / (energy + _FLAT))
    lost = detail.mul_(-(_FAINT / (energy + _FAINT)).sqrt_())
    vectors = torch.cat([(first - ours) / deviation, leftover, lost])
    if any(map(math.isfinite, limits)):  # Where a result was cut off, it has no detail to lose.
        vectors *= torch.minimum(ours - limits[0], limits[1] - ours) > 0.1 * deviation
    return vectors.flatten(1)
