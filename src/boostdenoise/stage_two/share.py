"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay in one of two coins: it leaves noise in flat areas,
or it takes detail away. So its fault is how far its difference from our estimate looks like those.

A peer is a first stage that works as we do: its result is about as near to our estimate as two of
our own are to each other, and it pays for what it lacks. Mixing with a peer gains, the more so the
greater its fault. A stranger is either much worse, which shows, or knows something that we do not,
and is left alone.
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

# Curves for `np.interp`, chosen on validation images with a loss costing far more than a gain.
# A peer's squared distance from our estimate, in units of that between two of our own results.
_DISTANCE_BY_FAULT = (-0.2, 0.5), (0.5, 10.3)
_PEER_BY_NEARNESS = (0.67, 1), (0, 1)
# One that lacks the extension's improvement pays in faults or contrast, or has another source.
_PRICE_OF_LACKING = 0.1
_PEER_BY_UNPAID = (0.02, 0.12), (1, 0)
# The step towards our estimate, by the fault.
_FROM_PEER = (-0.05, 0.32), (0, 1)
_FROM_STRANGER = (0.17, 0.3), (0, 1)
_FROM_EITHER = (0.05, 0.25, 0.4), (0, 0.45, 1)  # Without the extension they cannot be told apart.
# A peer that lacks none of the extension's improvement is the better network, whatever its fault.
_LONGEST_BY_LACKING = (-0.05, 0.45), (0, 1)
# Outside flat areas, what we removed may be detail, unless the difference is mostly that.
_LEFTOVER_ANYWHERE = (0.45, 0.65), (0, 0.6)
# Local energies of detail, in variances of the noise: below one an area is flat, and above the
# other all detail counts alike, so that a few strong edges do not decide.
_FLAT, _FAINT = 0.02, 0.003
_MERE_NOISE = 4e-4  # What is left of it in a featureless image. Anything fainter is no evidence.


class Faults(NamedTuple):
    """The correlation of a first stage's difference from our estimate with each kind of fault.

    They are negative for one that leaves less noise, or keeps more detail or contrast.
    """

    leftover_noise: float
    lost_detail: float
    lost_contrast: float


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
    leftover_noise, lost_detail, lost_contrast = visible_faults(first, ours.best, noisy, noise)
    fault = leftover_noise + lost_detail
    if ours.repetition is None:
        step = _read(_FROM_EITHER, fault)
        return Verdict(1 - step, step)
    improvement, doubt = ours.repetition
    (distance, along), (_, improved) = _mean_products(first, ours.best, improvement)
    lacking = -along / (improved + 1e-30)
    expected = _read(_DISTANCE_BY_FAULT, fault) * doubt
    unpaid = min(max(lacking, 0), 1) * (_PRICE_OF_LACKING - fault - lost_contrast)
    peer = _read(_PEER_BY_NEARNESS, expected / (distance + 1e-30)) * _read(_PEER_BY_UNPAID, unpaid)
    from_peer = min(_read(_FROM_PEER, fault), _read(_LONGEST_BY_LACKING, lacking))
    step = peer * from_peer + (1 - peer) * _read(_FROM_STRANGER, fault)
    return Verdict(1 - step, max(peer, step), lacking)


def _read(curve: tuple[Sequence[float], Sequence[float]], at: float) -> float:
    return float(np.interp(at, *curve))


def _mean_products(first: Tensor, ours: Tensor, improvement: Tensor) -> list[list[float]]:
    """Of the difference and the improvement, summed strip by strip, which bounds the memory."""
    strips = zip(*(image.split(256, -2) for image in (first, ours, improvement)), strict=True)
    pairs = (torch.cat([a - b, improved]).flatten(1) for a, b, improved in strips)
    return (torch.stack([pair @ pair.T for pair in pairs]).sum(0) / ours.numel()).tolist()


def visible_faults(first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel) -> Faults:
    """Compare ``(1, C, H, W)`` images, tile by tile."""
    limits, products = clipping_limits([first[0]]), torch.zeros(5, 5, dtype=torch.float64)
    for window in windows(noisy):
        tiles = cut(first, window), cut(ours, window), cut(noisy, window)
        vectors = _difference_and_faults(*tiles, noise.within(window, noisy.shape), limits)
        products += (vectors @ vectors.T).cpu()
    lengths = (products.diagonal() + _MERE_NOISE * ours.numel()).sqrt()
    in_flat_areas, anywhere, *lost = (products[0, 1:] / (lengths[0] * lengths[1:])).tolist()
    return Faults(in_flat_areas + _read(_LEFTOVER_ANYWHERE, anywhere), *lost)


def _difference_and_faults(
    first: Tensor, ours: Tensor, noisy: Tensor, noise: NoiseModel, limits: tuple[float, float]
) -> Tensor:
    variance = noise.variance_at(ours)
    deviation = variance.add(0.01 * variance.mean() + 1e-20).sqrt_() * noise.coarse_amplitude
    removed, detail = (noisy - ours) / deviation, (ours - box_blur(ours, 3)) / deviation
    energy = box_blur(((ours - box_blur(ours, 2)) / deviation).square_().mean(1, keepdim=True), 3)
    # Denoisers let coarse noise through more readily than fine.
    leftover = removed.add(box_blur(removed, 1), alpha=2).mul_(_FLAT / (energy + _FLAT))
    faint_detail = detail * (_FAINT / (energy + _FAINT)).sqrt_()
    vectors = torch.cat([(first - ours) / deviation, leftover, removed, -faint_detail, -detail])
    if any(map(math.isfinite, limits)):  # Where a result was cut off, it has no detail to lose.
        vectors *= torch.minimum(ours - limits[0], limits[1] - ours) > 0.1 * deviation
    return vectors.flatten(1)
