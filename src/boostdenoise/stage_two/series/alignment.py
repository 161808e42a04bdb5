"""Bringing a plane's neighbours to its position and brightness."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.networks.fusion import Aligned
from boostdenoise.stage_two.series import REACH
from boostdenoise.stage_two.series.flow import find_flow, match_brightness, warp

_PUT_BACK = 0.2  # Of the noise, into the images that are aligned: it holds their faintest texture.
_LOBES = 4


def nearest_planes(index: int, count: int) -> list[int]:
    """A plane, and then the neighbours that it draws on, in order of distance."""
    start = max(min(index - REACH, count - 2 * REACH - 1), 0)
    return sorted(range(count)[start : start + 2 * REACH + 1], key=lambda i: abs(i - index))


def align(noisy: Tensor, single: Tensor, level: Tensor, distance: Tensor) -> Aligned:
    """Align planes with the first of them. Their sides are multiples of eight.

    `noisy` and its single-image estimates `single` are ``(K, C, H, W)``, `level` is the noise's
    deviation at half resolution, and `distance` counts the planes from each one to the first.
    """
    unit = level[0].square().mean().sqrt()
    guide = single.lerp(noisy, _PUT_BACK).sum(1, keepdim=True) / (unit * noisy.shape[1] ** 0.5)
    flow = find_flow(guide[:1], guide[1:])
    pairs = zip(torch.cat([noisy, single], 1)[1:].split(1), flow.split(1), strict=True)
    moved_noisy, moved_single = torch.cat([warp(_doubled(x), f)[0] for x, f in pairs]).chunk(2, 1)
    moved_level, inside = warp(level[1:], F.avg_pool2d(flow, 2) / 2, "bilinear")
    theirs, ours = (F.avg_pool2d(x, 2) / unit for x in (moved_single, single[:1]))
    gain, offset = match_brightness(theirs, ours, inside)
    moved_level *= gain.square().mean(1, keepdim=True).sqrt()
    return Aligned(
        torch.cat([noisy[:1], moved_noisy * gain + offset * unit])[None],
        torch.cat([single[:1], moved_single * gain + offset * unit])[None],
        torch.cat([level[:1], moved_level])[None],
        torch.cat([torch.ones_like(inside[:1]), inside])[None].bool(),
        distance[None],
    )


def _doubled(images: Tensor) -> Tensor:
    """Twice the resolution, by Lanczos' kernel. Bicubic sampling alone would blur fine detail."""
    taps = torch.arange(-_LOBES, _LOBES).to(images) + 0.25
    kernel = taps.sinc() * (taps / (_LOBES + 0.5)).sinc()
    weights = (kernel / kernel.sum()).tolist()
    for axis, padding in ((-1, (_LOBES, _LOBES, 0, 0)), (-2, (0, 0, _LOBES, _LOBES))):
        padded, side = F.pad(images, padding, mode="reflect"), images.shape[axis]
        before, after = torch.zeros_like(images), torch.zeros_like(images)
        for tap, weight in enumerate(weights):
            before.add_(padded.narrow(axis, tap, side), alpha=weight)
            after.add_(padded.narrow(axis, 2 * _LOBES - tap, side), alpha=weight)
        images = torch.stack([before, after], axis).flatten(axis - 1, axis)
    return images
