"""Spotting motifs that recur too far apart for the evidence to have used them."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import full_precision
from boostdenoise.stage_two.crops import CropSampler

_PATCH, _REGION = 12, 256
_MOST_REGIONS = 16
_FEWEST_PATCHES = 16  # In each region.
_SQUARE = 6  # Each square of this side gives one match, so that the matches are distinct.
_MATCHES = 4
_ITSELF, _NEAR = 3, 24  # Shifts, in pixels.
_FLOOR = 0.05  # Of the noise's variance: about the estimate's own squared error.


def recurrence(sampler: CropSampler, seed: int) -> float:
    """How much closer a patch's distant matches are than its nearby ones, as a mean log ratio.

    It is small for flat areas and most edges, which match as well nearby, and for
    irregular texture, which matches nowhere.
    """
    rng = np.random.default_rng(seed)
    regions = min(math.ceil(sampler.noisy[0, 0].numel() / _REGION**2), _MOST_REGIONS)
    estimates, repeats = sampler.regions(regions, _REGION, rng)
    count = _FEWEST_PATCHES * math.ceil(4 / regions)
    floor = _FLOOR * sampler.noise.effective_sigma(estimates) ** 2 + 1e-30
    with full_precision(estimates.device):
        near, far = torch.cat(
            [
                _matches(*pair, count, rng)
                for pair in zip(estimates.mean(1), repeats.mean(1), strict=True)
            ],
            1,
        )
    return float(((near + floor) / (far + floor)).log().clamp_min(0).mean())


def _patch_means(plane: Tensor) -> Tensor:
    return plane.unfold(0, _PATCH, 1).mean(-1).unfold(1, _PATCH, 1).mean(-1)


def _matches(estimate: Tensor, repeats: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """The squared distances of some patches to their best nearby and their best distant matches."""
    weights = _patch_means(repeats).cpu().double().numpy() + 1e-30
    chosen = rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
    tops, lefts = (estimate.new_tensor(i).long() for i in np.unravel_index(chosen, weights.shape))
    plane = estimate - estimate.mean()
    patches = plane.unfold(0, _PATCH, 1).unfold(1, _PATCH, 1)[tops, lefts]
    patches = patches - patches.mean((1, 2), keepdim=True)
    variance = _patch_means(plane.square()) - _patch_means(plane).square()
    likeness = F.conv2d(plane[None], patches[:, None] * (2 / _PATCH**2)).sub_(variance)
    for own, top, left in zip(likeness, tops.tolist(), lefts.tolist(), strict=True):
        rows, columns = (slice(max(i - _ITSELF, 0), i + _ITSELF + 1) for i in (top, left))
        own[rows, columns] = -torch.inf
    best = likeness.unfold(1, _SQUARE, _SQUARE).amax(-1).unfold(2, _SQUARE, _SQUARE).amax(-1)
    distance = (variance[tops, lefts, None, None] - best).clamp_min(0)
    down, across = (
        (torch.arange(size, device=best.device) - start[:, None] // _SQUARE).abs() * _SQUARE
        for size, start in zip(best.shape[1:], (tops, lefts), strict=True)
    )
    is_near = torch.maximum(down[:, :, None], across[:, None]) <= _NEAR
    apart = torch.stack([distance.where(side, torch.inf) for side in (is_near, ~is_near)])
    return apart.flatten(2).topk(_MATCHES, largest=False).values.mean(-1)
