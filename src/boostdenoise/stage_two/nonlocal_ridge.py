"""A non-local estimate, after Herbreteau and Kervrann, "Towards a unified view of unsupervised
non-local methods for image denoising: the NL-Ridge approach" (ICIP 2022).

Each patch is rebuilt as a linear combination of similar noisy patches. The weights are those that
would be best if a pilot estimate were the clean image.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from boostdenoise.arrays.filters import mirror_to

_LEAST_SIDE = 24  # A smaller image has too few patches to fill a group.
_BUCKET = 12
_CELL = 4  # References per side that share one search window, and so one matrix product.


class Search(NamedTuple):
    """How far to look for similar patches, how many to keep, how far apart, and their side."""

    radius: int
    neighbours: int
    stride: int
    patch: int


def nonlocal_estimate(
    noisy: Tensor, pilot: Tensor, level: Tensor, wanted: Tensor, search: Search
) -> Tensor:
    """Denoise a ``(1, C, H, W)`` image in opponent colours with white noise of deviation `level`.

    Groups are formed around the `wanted` pixels. Where none reaches, the result is the pilot.
    """
    height, width = noisy.shape[-2:]
    size = max(height, _LEAST_SIDE), max(width, _LEAST_SIDE)
    noisy, pilot, level, wanted = (mirror_to(x, *size) for x in (noisy, pilot, level, wanted))
    groups = _similar_patches(pilot[0, 0] - pilot[0, 0].mean(), wanted[0, 0], search)
    if not len(groups):
        return pilot[..., :height, :width]
    estimate = _regress(noisy[0], pilot[0], level[0, 0], groups, search.patch)
    return estimate[None, :, :height, :width]


def _patch_sums(plane: Tensor, patch: int) -> Tensor:
    return plane.unfold(0, patch, 1).sum(-1).unfold(1, patch, 1).sum(-1)


def _accumulate(total: Tensor, index: Tensor, values: Tensor) -> None:
    """Add in an order that is the same on every run, which takes another call on CUDA."""
    if total.is_cuda:
        total.index_put_((index,), values, accumulate=True)
    else:
        total.index_add_(0, index, values)


def _references(positions: int, stride: int, device: torch.device) -> Tensor:
    """Along one axis, the positions of each cell's reference patches."""
    cells = -(-(positions + stride - 1) // (_CELL * stride))
    steps = torch.arange(cells * _CELL, device=device).view(cells, _CELL)
    return (steps * stride).clamp_max(positions - 1)


def _smallest(distance: Tensor, count: int) -> Tensor:
    """The indices of the `count` smallest values along the last axis.

    They all lie in the `count` buckets with the smallest minima, and minima are cheaper than ranks.
    """
    buckets, rest = divmod(distance.shape[-1], _BUCKET)
    if rest or buckets < 4 * count:
        return distance.topk(count, largest=False, sorted=False).indices
    minima = distance.unflatten(-1, (_BUCKET, buckets)).amin(-2)
    best = minima.topk(count, largest=False, sorted=False).indices
    members = (best[..., None] + buckets * torch.arange(_BUCKET, device=best.device)).flatten(-2)
    ranks = distance.gather(-1, members).topk(count, largest=False, sorted=False).indices
    return members.gather(-1, ranks)


def _similar_patches(guide: Tensor, wanted: Tensor, search: Search) -> Tensor:
    """For each wanted reference patch, the flat indices of its group's top-left corners."""
    stride, patch, cell_side = search.stride, search.patch, _CELL * search.stride
    rows, columns = (side - patch + 1 for side in guide.shape)
    reference_rows, reference_columns = (
        _references(n, stride, guide.device) for n in (rows, columns)
    )
    span = round((cell_side - stride + 2 * search.radius) / _BUCKET) * _BUCKET
    margin, tall = (span - cell_side + stride) // 2, min(span, rows)
    # With margins the windows are evenly spaced, so that they can be views instead of copies.
    padding = (margin, (len(reference_columns) - 1) * cell_side + span - margin - columns)
    # With the rows of each column of patches end to end, a patch is copied in one piece.
    ribbons = rearrange(F.pad(guide, padding).unfold(1, patch, 1), "y x b -> x (y b)")
    patches = ribbons.unfold(1, patch**2, patch)
    energies = F.pad(_patch_sums(guide.square(), patch), padding, value=torch.inf)
    windows = 0, span * tall, cell_side * tall
    centres = wanted[reference_rows + patch // 2][..., reference_columns + patch // 2]
    strip = guide.new_empty(len(patches) * tall, patch**2)  # Fresh memory costs more than the copy.
    groups = [reference_rows.new_empty(0, search.neighbours)]
    for cell, chosen in enumerate(rearrange(centres, "y a x b -> y x (b a)")):
        if not len(busy := chosen.any(1).nonzero()[:, 0]):
            continue
        top = min(max(cell * cell_side - margin, 0), rows - tall)
        strip.view(len(patches), tall, -1).copy_(patches[:, top : top + tall])
        places = (reference_columns[..., None] + margin) * tall + reference_rows[cell] - top
        references, candidates = strip[places.flatten(1)], strip.unfold(*windows)
        energy = energies[top : top + tall].T.flatten().unfold(*windows)[:, None]
        runs = _runs(busy.tolist())
        distance = [torch.baddbmm(energy[r], references[r], candidates[r], alpha=-2) for r in runs]
        nearest = _smallest(torch.cat(distance)[chosen[busy]], search.neighbours)
        left = chosen.nonzero()[:, :1] * cell_side - margin
        groups.append((top + nearest % tall) * guide.shape[1] + left + nearest // tall)
    return torch.cat(groups)


def _runs(indices: list[int]) -> list[slice]:
    """Consecutive indices as slices, which read the windows without copying them."""
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs]


def _regress(noisy: Tensor, pilot: Tensor, level: Tensor, groups: Tensor, patch: int) -> Tensor:
    channels, height, width = noisy.shape
    neighbours = groups.shape[1]
    side = torch.arange(patch, device=noisy.device)
    within = (side[:, None] * width + side).flatten()
    identity = torch.eye(neighbours).to(noisy)
    removed = noisy.new_zeros(channels, height * width)
    weights = noisy.new_zeros(height * width)
    for corners in groups.split(256 if noisy.is_cpu else 4096):
        pixels = corners[..., None] + within
        flat = pixels.flatten()
        y, x = (
            rearrange(
                t.flatten(1).index_select(1, flat),
                "c (g k p) -> g k (c p)",
                k=neighbours,
                p=patch**2,
            )
            for t in (noisy, pilot)
        )
        # Centring the group makes the weights sum to one, so that the offset does not matter.
        y, x = y - y.mean(1, keepdim=True), x - x.mean(1, keepdim=True)
        variance = level.flatten()[pixels[..., patch**2 // 2]].square().mean(1)[:, None, None]
        gram = x @ x.mT / (x.shape[-1] * variance)
        jitter = 1 + 1e-5 * gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
        factor = torch.linalg.cholesky_ex(gram + jitter * identity).L
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        inverse = root.mT @ root
        # A combination that lets less noise through gets more say where patches overlap.
        weight = 1 / (identity - inverse + 1 / neighbours).square().sum(-1, keepdim=True)
        shares = rearrange((inverse * weight) @ y, "g k (c p) -> c (g k p)", c=channels)
        for total, values in zip(removed, shares, strict=True):
            _accumulate(total, flat, values)
        _accumulate(weights, corners.flatten(), weight.flatten())
    # Each weight lies at its patch's corner, and holds for the whole patch.
    weights = F.pad(weights.view(height, width), (patch - 1, 0, patch - 1, 0))
    weights = _patch_sums(weights, patch).flatten()
    covered = (weights > 0).view(height, width)
    return torch.where(covered, noisy - (removed / weights).view_as(noisy), pilot)
