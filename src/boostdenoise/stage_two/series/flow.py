"""Dense motion between planes: a shift found by correlation, then coarse-to-fine optical flow.

The flow minimises the energy of Bruhn, Weickert and Schnörr, "Lucas/Kanade meets Horn/Schunck"
(IJCV 2005), on a grid of cells. Images are in units of the noise's deviation, so that the flow is
as supple as the data allow: a flow that bends to the noise would copy it into every plane.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur, wide_blur

_COARSEST_SIDE = 20
_WARPS, _SWEEPS = 3, 24
_STIFFNESS = 0.17  # For each pixel of a cell.
_EDGE = 0.25  # A step in the flow, in pixels, beyond which it is smoothed less.
_OUTLIER = 0.2  # A squared mismatch that halves a cell's say.
_MOST_GAIN = 2
_CHANCE_PEAK = 5.5  # Of a correlation, in its deviations.
_CHANCE_FIT = 0.03  # The energy that bending explains of mere noise, where there is detail.


def warp(images: Tensor, flow: Tensor, mode: str = "bicubic") -> tuple[Tensor, Tensor]:
    """`images`, of any resolution, read where `flow` points, and a mask of where that is inside."""
    height, width = flow.shape[-2:]
    across = (flow[:, 0] + torch.arange(width).to(flow) + 0.5) * (2 / width) - 1
    down = (flow[:, 1] + torch.arange(height).to(flow)[:, None] + 0.5) * (2 / height) - 1
    grid = torch.stack([across, down], -1)
    inside = torch.maximum(across.abs(), down.abs())[:, None] < 1
    return F.grid_sample(images, grid, mode, "border", align_corners=False), inside.to(images)


def match_brightness(images: Tensor, target: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's gain and offset that bring aligned `images` to `target`'s mean and contrast.

    Pixels that go on disagreeing, such as those of a flash, lose their say.
    """
    weight = inside
    for _ in range(3):
        weight = weight / (weight.sum((2, 3), keepdim=True) + 1e-12)
        means = [(x * weight).sum((2, 3), keepdim=True) for x in (images, target)]
        theirs, ours = (
            ((x - mean).square() * weight).sum((2, 3), keepdim=True) + 0.25  # Flat: a gain of one.
            for x, mean in zip((images, target), means, strict=True)
        )
        gain = (ours / theirs).sqrt().clamp(1 / _MOST_GAIN, _MOST_GAIN)
        offset = means[1] - gain * means[0]
        weight = inside / (0.04 + (images * gain + offset - target).square())
    return gain, offset


def find_flow(target: Tensor, others: Tensor) -> Tensor:
    """Where each pixel of a ``(1, 1, H, W)`` image lies in each of `others`: across, then down."""
    pyramid = [torch.cat([target, others])]
    while len(pyramid) < 2 or min(pyramid[-1].shape[-2:]) >= 2 * _COARSEST_SIDE:
        pyramid.append(F.interpolate(pyramid[-1], scale_factor=0.5, mode="area"))
    flow = find_shift(pyramid[1][:1], pyramid[1][1:]) / 2 ** (len(pyramid) - 1)
    for level, planes in reversed(list(enumerate(pyramid))):
        target, others, cell = planes[:1], planes[1:], 2 if level else 4
        flow = _resized(2 * flow, [side // cell for side in target.shape[-2:]])
        if level:
            warped, inside = warp(others, _resized(flow, target.shape[-2:]), "bilinear")
            gain, offset = match_brightness(warped, target, inside)
        others = others * gain + offset
        for _ in range(_WARPS):
            mode = "bilinear" if level else "bicubic"
            warped, inside = warp(others, _resized(flow, target.shape[-2:]), mode)
            flow = _improved(flow, target, warped, inside, cell)
    return _resized(_stiffened(flow, target, inside, cell), target.shape[-2:])


def _resized(flow: Tensor, size: list[int] | torch.Size) -> Tensor:
    return F.interpolate(flow, tuple(size), mode="bilinear")


def find_shift(target: Tensor, others: Tensor) -> Tensor:
    """The whole-pixel shift at which half-whitened images correlate best, as a flow of one cell."""
    height, width = size = target.shape[-2:]
    rows, columns = (torch.hann_window(n + 2, False).to(target)[1:-1] ** 0.25 for n in size)
    ours, theirs = (
        torch.fft.rfft2((x - box_blur(x, 2)) * rows[:, None] * columns) for x in (target, others)
    )
    cross = theirs * ours.conj()
    correlation = torch.fft.irfft2(cross * (cross.abs() + 1e-9).rsqrt(), s=size).flatten(1)
    highest, peak = correlation.max(1)
    peak *= highest > _CHANCE_PEAK * correlation.std(1)  # In mere noise, the scene stays put.
    across, down = (
        (position + side // 2) % side - side // 2
        for position, side in ((peak % width, width), (peak // width, height))
    )
    return torch.stack([across, down], 1).to(target)[..., None, None]


def _adjacent(flow: Tensor) -> list[Tensor]:
    padded = F.pad(flow, (1, 1, 1, 1), mode="replicate")
    inner, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    sides = (inner, before), (inner, after), (before, inner), (after, inner)
    return [padded[..., rows, columns] for rows, columns in sides]


def _improved(flow: Tensor, target: Tensor, warped: Tensor, inside: Tensor, cell: int) -> Tensor:
    """One linearisation of the energy around `flow`, solved by Jacobi's method."""
    mismatch = (warped - target) * inside
    down, across = (slope * inside for slope in torch.gradient((warped + target) / 2, dim=(2, 3)))
    pairs = (across, across), (across, down), (down, down), (across, mismatch), (down, mismatch)
    trust = 1 / (1 + F.avg_pool2d(mismatch.square(), cell) / _OUTLIER)
    xx, xy, yy, xt, yt = (F.avg_pool2d(a * b, cell) * trust for a, b in pairs)
    diagonal = torch.cat([xx, yy], 1)
    data = diagonal * flow + xy * flow.flip(1) - torch.cat([xt, yt], 1)
    springs = [
        _STIFFNESS * (1 + (other - flow).square().sum(1, keepdim=True) / _EDGE**2).rsqrt()
        for other in _adjacent(flow)
    ]
    diagonal = diagonal + sum(springs)
    determinant = diagonal.prod(1, keepdim=True) - xy.square()
    own, crossed = diagonal.flip(1) / determinant, -xy / determinant
    for _ in range(_SWEEPS):
        pull = data.clone()
        for spring, other in zip(springs, _adjacent(flow), strict=True):
            pull.addcmul_(spring, other)
        flow = (own * pull).addcmul_(crossed, pull.flip(1))
    return flow


def _stiffened(flow: Tensor, target: Tensor, inside: Tensor, cell: int) -> Tensor:
    """The affine part of a flow, and as much of the rest as moves the image more than chance would.

    Drift and shake are rigid, and fitting them cell by cell costs half a decibel.
    """
    down, across = torch.gradient(target, dim=(2, 3))
    seen = F.avg_pool2d(inside, cell)
    xx, xy, yy = (
        F.avg_pool2d(a * b, cell) * seen
        for a, b in ((across, across), (across, down), (down, down))
    )
    bend = flow - _affine(flow, torch.cat([xx, yy], 1).clamp_max(0.3) + 1e-3)
    x, y = bend.split(1, 1)
    energy = wide_blur(xx * x * x + 2 * xy * x * y + yy * y * y, 5)
    chance = _CHANCE_FIT * (wide_blur((10 * (xx + yy)).clamp_max(1), 5) + 0.02)
    return flow - bend / (1 + (energy / chance).square())


def _affine(flow: Tensor, confidence: Tensor) -> Tensor:
    """The affine flow that fits most of the cells, by iteratively reweighted least squares."""
    down, across = torch.meshgrid(
        *(torch.linspace(-1, 1, n) for n in flow.shape[2:]), indexing="ij"
    )
    basis = torch.stack([torch.ones_like(down), down, across]).flatten(1).to(flow)
    weight = confidence
    for _ in range(3):
        weighted = weight.flatten(2)[:, :, None] * basis
        terms = torch.linalg.solve(weighted @ basis.T, weighted @ flow.flatten(2)[..., None])
        fitted = (terms.mT @ basis).view_as(flow)
        weight = confidence / (0.05 + (flow - fitted).square().sum(1, keepdim=True))
    return fitted
