"""Noise that stays on the sensor while the scene moves past it: uneven pixels, and hot ones.

Where the scene stands still, such a pattern cannot be told from its detail, and so it stays.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from boostdenoise.arrays.filters import pad_to_multiple
from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.series.flow import find_flow
from boostdenoise.stage_two.series.pooling import Member
from boostdenoise.stage_two.series.remaining import remaining_noise

_CELL = 16
_LEAST_MOVE = 1.5  # Pixels, beyond which the detail that estimates lose is no longer alike.
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.95  # Of the noise's variance.
_FLOW_PIXELS = 2**16  # At once, which bounds the memory.


def without_fixed_pattern(members: Sequence[Member]) -> list[Cleared]:
    """Each plane less what the planes that show another part of the scene share with it."""
    images = [member.image for member in members]
    moved = _moved(members)
    removed = torch.cat([image.noisy - single for image, single in members])
    shared, witnesses = _sums(moved, removed), _sums(moved, torch.ones_like(removed[:, :1]))
    parts = (part.split(1) for part in (removed, shared, witnesses))
    images = [_less_pattern(*plane) for plane in zip(images, *parts, strict=True)]
    if all(image.spikes is None for image in images):
        return images
    none = torch.zeros_like(removed[:1], dtype=torch.bool)
    spikes = torch.cat([none if image.spikes is None else image.spikes for image in images])
    # A star moves with the scene. A hot pixel does not, and keeps the value that hides it.
    stars = spikes & (_sums(moved, spikes.float()) <= witnesses / 2)
    return [
        image._replace(spikes=mask if mask.any() else None)
        for image, mask in zip(images, stars.split(1), strict=True)
    ]


def _less_pattern(image: Cleared, removed: Tensor, shared: Tensor, witnesses: Tensor) -> Cleared:
    """The Wiener estimate of the pattern, from the `shared` sum over so many `witnesses`."""
    covariance = (removed * shared).mean() / (witnesses.mean() + 0.1)
    share = min(float(covariance / (removed.square().mean() + 1e-30)), _MOST_SHARE)
    if share < _LEAST_SHARE:
        return image
    weight = 1 / (witnesses + (1 - share) / share)
    noise = remaining_noise(image.noise, 1 - share * witnesses * weight)
    return image._replace(noisy=image.noisy - weight * shared, noise=noise)


def _moved(members: Sequence[Member]) -> Tensor:
    """``(y, x, T, T)``: for each cell, the pairs of planes between which the scene has moved."""
    unit = max(image.noise.deviation(image.noisy) for image, _ in members) + 1e-12
    guides = [pad_to_multiple(single.mean(1, keepdim=True), _CELL) for _, single in members]
    halved = torch.cat([F.avg_pool2d(guide, 2) / unit for guide in guides])
    middle, batch = halved[len(halved) // 2][None], max(_FLOW_PIXELS // halved[0].numel(), 1)
    flows = [F.avg_pool2d(2 * find_flow(middle, part), _CELL // 2) for part in halved.split(batch)]
    positions = rearrange(torch.cat(flows), "t d y x -> y x t d")
    return (torch.cdist(positions, positions) > _LEAST_MOVE).float()


def _sums(moved: Tensor, values: Tensor) -> Tensor:
    """For each plane, the sum of `values` over the planes in which the scene lies elsewhere."""
    height, width = values.shape[-2:]
    cells = rearrange(
        pad_to_multiple(values, _CELL), "t c (y h) (x w) -> y x t (c h w)", h=_CELL, w=_CELL
    )
    sums = rearrange(moved @ cells, "y x t (c h w) -> t c (y h) (x w)", h=_CELL, w=_CELL)
    return sums[..., :height, :width]
