"""Impulses: values that have nothing to do with the scene, such as hot, dead or corrupted pixels.

Stars, glints and single photons stand out too. But light is spread by the optics and lies where the
scene puts it, whereas impulses are one pixel wide and fall anywhere.
"""

import math
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.noise.blocks import cut_blocks
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import MEDIAN_MAGNITUDE, middle, spread

_SIDE, _BLOCK = 512, 16
_FEWEST, _MOST = 12, 6000
_STANDS_OUT, _FAR_OUT = 5.0, 8.0  # In local deviations.
_LEAST_DEVIATION = 0.004  # Of the range: in a clean picture a step or two of rounding is no spike.
_CELLS = 5  # Along each side, over which impulses must be spread evenly.
_ROUNDS = 4
_MOST_TONES = 8
_DENSE = 0.02  # The share from which stuck values show in the histogram.
_STUCK_DENSITY = 30.0  # Several times what a true value can reach, however well it is foreseen.
_DISTANCE = np.hypot(*np.mgrid[-2:3, -2:3]).ravel()


def _median_of_three(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))


def _median(image: Tensor) -> Tensor:
    """Nearly the median of each 3x3 neighbourhood, at a small part of the cost."""
    x = F.pad(image, (1, 1, 1, 1), mode="reflect")
    x = _median_of_three(x[..., :-2], x[..., 1:-1], x[..., 2:])
    return _median_of_three(x[..., :-2, :], x[..., 1:-1, :], x[..., 2:, :])


def _local_deviation(residual: Tensor) -> Tensor:
    """Of a CHW residual, in blocks, from every other value each way."""
    side = min(_BLOCK, *residual.shape[-2:])
    blocks = residual.unfold(1, side, side).unfold(2, side, side)[..., ::2, ::2]
    # The median took a share of each value with it, and leaves some residuals at exactly zero.
    deviation = 1.15 * blocks.flatten(3).abs().median(-1).values / MEDIAN_MAGNITUDE
    return F.interpolate(deviation[None].clamp_min(_LEAST_DEVIATION), residual.shape[-2:])[0]


def find_impulses(image: Tensor) -> tuple[float, tuple[float, ...]]:
    """The share of a CHW image's values that are impulses, and the values that they take."""
    image = middle(image, _SIDE // math.isqrt(len(image) + 1))
    if min(image.shape[-2:]) < 2 * _BLOCK:
        return 0, ()
    shares = salt_and_pepper(image)
    return (sum(shares.values()), tuple(shares)) if shares else _sparse_impulses(image)


def salt_and_pepper(image: Tensor) -> dict[float, float]:
    """The one or two values at which many of a CHW image's pixels are stuck, and their shares."""
    image = middle(image, _SIDE // 2)
    blocks = cut_blocks([image], _BLOCK // 2, _BLOCK // 2).flatten(0, 1).numpy()
    levels, counts = np.unique(blocks.ravel()[::7], return_counts=True)
    commonest = np.sort(
        levels[[i for i in counts.argsort()[-2:] if counts[i] > counts.sum() / 200]]
    )
    # The few tones of a graphic say nothing of how finely it was quantised.
    step = _quantisation_step(levels, counts) if len(levels) > _MOST_TONES else 0.0
    shares = {value: _stuck_share(blocks, value, commonest, step) for value in commonest.tolist()}
    shares = {value: share for value, share in shares.items() if share > _DENSE / 4}
    return shares if sum(shares.values()) > _DENSE else {}


def _quantisation_step(levels: np.ndarray, counts: np.ndarray) -> float:
    """Amplified photons crowd on a few evenly spaced levels, with stray values between them."""
    gaps = np.diff(levels[counts > counts.sum() / 15])
    is_ladder = len(gaps) > 1 and gaps.max() < min(1.5 * gaps.min(), 0.25 * np.ptp(levels))
    return float((gaps if is_ladder else np.diff(levels)).min())


def _stuck_share(blocks: np.ndarray, value: float, suspects: np.ndarray, step: float) -> float:
    """The share that is at `value`, of ``(N, H, W)`` blocks whose other values stay far from it."""
    is_free = ~np.isin(blocks, suspects)
    is_usable = is_free.sum((1, 2)) > 8
    blocks, is_free = blocks[is_usable], is_free[is_usable]
    mean, deviation = blocks.mean((1, 2), where=is_free), blocks.std((1, 2), where=is_free)
    # In the dark, counts of one or two hardly vary, yet zero is their neighbour.
    deviation = np.maximum(deviation, 2.5 * step)
    is_far = np.abs(value - mean) > 2.5 * deviation
    stuck = blocks[is_far] == value
    # A long tail that was cut off has as many values next to its limit.
    beside = (np.abs(blocks - value) < deviation[:, None, None] / 2)[is_far] & ~stuck
    if len(stuck) < 0.1 * len(is_usable) or beside.sum() > 0.4 * stuck.sum():
        return 0
    # Ink comes in strokes, or in dots that keep their distance. Impulses ignore each other.
    pairs = np.array([(grid[:, 1:] & grid[:, :-1]).sum() for grid in (stuck, stuck.swapaxes(1, 2))])
    expected = stuck.mean() ** 2 * stuck[:, 1:].size
    is_independent = (np.abs(pairs - expected) < 0.2 * expected + 3 * np.sqrt(expected)).all()
    return float(stuck.mean()) if is_independent else 0


def _sparse_impulses(image: Tensor) -> tuple[float, tuple[float, ...]]:
    """Those that are few enough to stand out from the median of their neighbours."""
    residual = image - _median(image)
    deviation = _local_deviation(residual)
    places = (residual.abs() > _STANDS_OUT * deviation)[:, 2:-2, 2:-2].nonzero()
    if len(places) < _FEWEST:
        return 0, ()
    thinning = len(places) // _MOST + 1
    where = tuple(places[::thinning].T)
    patches = image.unfold(1, 5, 1).unfold(2, 5, 1)[where].flatten(1).numpy()
    values, around = patches[:, _DISTANCE == 0][:, 0], patches[:, _DISTANCE > 0]
    heights = values - np.median(around, 1)
    scores = np.abs(heights) / np.maximum(spread(around), deviation[:, 2:-2, 2:-2][where].numpy())
    # On a saturated ground, what little is left of the noise stands out too.
    saturated = np.maximum(around <= float(image.min()), around >= float(image.max())).mean(1)
    spikes = (scores > _STANDS_OUT) & (saturated < 0.3)
    if spikes.sum() < _FEWEST:
        return 0, ()
    share = thinning * spikes.sum() / image.numel()
    stuck = _stuck_values(values[spikes])
    glow = np.median(patches[:, _DISTANCE == 1], 1) - np.median(patches[:, _DISTANCE >= 2], 1)
    light = float(image.mean() - image.flatten()[::7].quantile(0.02))
    are_impulses = (
        # The tails of speckle and of photon noise thin out; impulses do not.
        (stuck or (scores > _FAR_OUT).sum() > 0.22 * spikes.sum())
        and np.median(glow[spikes] / heights[spikes]) < 0.04
        and _are_scattered(places[::thinning, 1:].numpy()[spikes], image.shape[-2:])
        # Single photons in the dark are no larger than the noise of the bright parts.
        and np.median(np.abs(heights[spikes])) > 2 * deviation[:, ::8, ::8].quantile(0.95)
        # Where they hold much of the light, they are the picture.
        and share * heights[spikes].mean() < 0.2 * light
    )
    return (float(share), stuck) if are_impulses else (0, ())


def _stuck_values(values: np.ndarray) -> tuple[float, ...]:
    """The one or two values that nearly all spikes take, if there are such."""
    levels, counts = np.unique(values, return_counts=True)
    commonest = [index for index in counts.argsort()[-2:] if counts[index] > 2]
    if counts[commonest].sum() < 0.8 * len(values):
        return ()
    return tuple(sorted(levels[commonest].tolist()))


def _are_scattered(places: np.ndarray, size: tuple[int, ...]) -> bool:
    """Whether the places are neither clustered nor on a lattice."""
    counts, *_ = np.histogramdd(places, _CELLS, [(0, side - 4) for side in size])
    clustering = (counts.var() - counts.mean()) / counts.mean() ** 2
    lines_hit = [
        len(np.unique(line)) / (side * -math.expm1(-len(line) / side))
        for line, side in zip(places.T, size, strict=True)
    ]
    return bool(clustering < 0.45 and min(lines_hit) > 0.6)


def filled_in(image: Tensor, noise: NoiseModel, estimate: Tensor | None = None) -> Tensor:
    """A CHW image with its impulses replaced from their neighbours, or from an `estimate`."""
    if min(image.shape[-2:]) < 2:
        return image
    estimates = [] if estimate is None else [estimate]
    return map_tiles(partial(_fill, noise), image, *estimates)


def _fill(noise: NoiseModel, image: Tensor, estimate: Tensor | None = None) -> Tensor:
    """Each round predicts every value from the others, and weighs how likely it is an impulse."""
    prior = _prior(image, noise)
    trust = (prior < _STUCK_DENSITY).to(image)
    nearby, count = box_blur(torch.stack([image * trust, trust]), 2)
    filled = _median(image.where(trust > 0, nearby / (count + 1e-6)))
    for remaining in reversed(range(_ROUNDS)):
        predicted = _interpolated(filled, trust)
        # How far off the predictions are around each value, leaving that value out.
        errors = torch.stack([(image - predicted).abs() * trust, trust])
        total, count = 25 * box_blur(errors, 2) - errors
        scale = 1.1 * total / (count + 0.025) + _LEAST_DEVIATION
        if estimate is not None and not remaining:
            predicted = estimate
        # Student's t with 8 degrees of freedom, as detail makes errors heavy-tailed.
        likelihood = 0.39 / scale * (1 + ((image - predicted) / scale).square() / 8) ** -4.5
        trust = 1 - prior / (prior + likelihood + 1e-30)
        filled = predicted.lerp(image, trust)
    return filled


def _prior(image: Tensor, noise: NoiseModel) -> Tensor:
    """The density with which impulses take each of the image's values."""
    if not noise.stuck_values:
        return torch.full_like(image, noise.impulses)
    prior = torch.zeros_like(image)
    for value in noise.stuck_values:
        # A change of scale may have rounded it.
        stuck = ((image - value).abs() < 1e-6 * max(abs(value), 1)).to(image)
        is_saturated = box_blur(stuck[None], 3)[0] > 0.2 + noise.impulses
        prior += stuck * torch.where(is_saturated, noise.impulses, _STUCK_DENSITY)
    return prior


def _interpolated(image: Tensor, trust: Tensor) -> Tensor:
    """Each value from its opposite neighbours, in the directions in which those agree."""
    height, width = image.shape[-2:]
    padded = F.pad(torch.stack([image, trust]), (1, 1, 1, 1), mode="reflect")
    total, weights = torch.zeros_like(image), torch.zeros_like(image)
    for y, x, nearness in (0, 0, 0.4), (0, 1, 1), (0, 2, 0.4), (1, 0, 1):
        one, one_trust = padded[..., y : y + height, x : x + width]
        other, other_trust = padded[..., 2 - y : 2 - y + height, 2 - x : 2 - x + width]
        mismatch = box_blur((one - other).square()[None], 1)[0] + 1e-4
        weight = nearness * (one_trust * other_trust + 1e-3) / mismatch
        total.addcmul_(weight, one + other, value=0.5)
        weights += weight
    return total / weights
