"""A non-local estimate, after Herbreteau and Kervrann, "Towards a unified view of unsupervised
non-local methods for image denoising: the NL-Ridge approach" (ICIP 2022).

Each patch is rebuilt as a linear combination of similar noisy patches. The weights are those that
would be best if a pilot estimate were the clean image.
"""

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from boostdenoise.images.filters import mirror_to
from boostdenoise.noise.model import NoiseModel, radial_frequencies

_PATCH = 8
_STRIDE = 6
_NEIGHBOURS = 48
_RADIUS = 24
_CELL = 4  # References per side that share one search window, and so one matrix product.


def nonlocal_estimate(noisy: Tensor, pilot: Tensor, level: Tensor, noise: NoiseModel) -> Tensor:
    """Denoise a ``(1, C, H, W)`` image in opponent colours; `level` is each pixel's deviation."""
    height, width = noisy.shape[-2:]
    size = max(height, 2 * _PATCH), max(width, 2 * _PATCH)
    noisy, pilot, level = (mirror_to(image, *size) for image in (noisy, pilot, level))
    groups = _similar_patches(pilot[0, 0] - pilot[0, 0].mean())
    # Ridge regression assumes white noise, so it runs on whitened images.
    white_noisy, white_pilot = (_filter(image, noise, -1) for image in (noisy, pilot))
    estimate = _regress(white_noisy[0], white_pilot[0], level[0, 0], groups)
    return (pilot + _filter(estimate[None] - white_pilot, noise, 1))[..., :height, :width]


def _filter(image: Tensor, noise: NoiseModel, power: int) -> Tensor:
    if noise.spectrum is None:
        return image
    padded = F.pad(image, (_PATCH,) * 4, mode="reflect")  # Keeps the FFT from wrapping around.
    size = padded.shape[-2:]
    gain = image.new_tensor(np.maximum(noise.amplitude_at(radial_frequencies(*size)), 0.5) ** power)
    return torch.fft.irfft2(torch.fft.rfft2(padded) * gain, s=size)[
        ..., _PATCH:-_PATCH, _PATCH:-_PATCH
    ]


def _cells(positions: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Along one axis: each cell's reference positions, and the positions of its search window."""
    cells = -(-(positions + _STRIDE - 1) // (_STRIDE * _CELL))
    references = (torch.arange(cells * _CELL, device=device) * _STRIDE).clamp_max(positions - 1)
    references = references.view(cells, _CELL)
    span = min((_CELL - 1) * _STRIDE + 2 * _RADIUS + 1, positions)
    first = (references[:, :1] - _RADIUS).clamp(0, positions - span)
    return references, first + torch.arange(span, device=device)


def _similar_patches(guide: Tensor) -> Tensor:
    """For each reference patch, the flat indices of the top-left corners of its group."""
    width = guide.shape[1]
    patches = guide.unfold(0, _PATCH, 1).unfold(1, _PATCH, 1)
    (reference_rows, window_rows), (reference_columns, window_columns) = (
        _cells(positions, guide.device) for positions in patches.shape[:2]
    )
    columns = len(window_columns)
    groups = []
    for references, rows in zip(reference_rows, window_rows, strict=True):
        top = int(rows[0])
        strip = rearrange(patches[top : top + len(rows)], "y x a b -> x y (a b)").contiguous()
        wanted = strip[reference_columns][:, :, references - top].flatten(1, 2)
        energy = strip.square().sum(-1)[window_columns].view(columns, 1, -1)
        candidates = strip.index_select(0, window_columns.flatten()).view(columns, -1, _PATCH**2)
        distance = torch.baddbmm(energy, wanted, candidates.mT, alpha=-2)
        nearest = distance.topk(_NEIGHBOURS, largest=False, sorted=False).indices
        left = window_columns[:, :1, None]
        groups.append((top + nearest % len(rows)) * width + left + nearest // len(rows))
    return torch.cat(groups).flatten(0, 1)


def _regress(noisy: Tensor, pilot: Tensor, level: Tensor, groups: Tensor) -> Tensor:
    channels, height, width = noisy.shape
    side = torch.arange(_PATCH, device=noisy.device)
    within = (side[:, None] * width + side).flatten()
    identity = torch.eye(_NEIGHBOURS, device=noisy.device)
    removed = noisy.new_zeros(channels, height * width)
    weights = noisy.new_zeros(height * width)
    for corners in groups.split(256):
        pixels = corners[..., None] + within
        flat = pixels.flatten()
        y, x = (
            rearrange(
                t.flatten(1).index_select(1, flat),
                "c (g k p) -> g k (c p)",
                k=_NEIGHBOURS,
                p=_PATCH**2,
            )
            for t in (noisy, pilot)
        )
        # Centring the group makes the weights sum to one, so that the offset does not matter.
        y, x = y - y.mean(1, keepdim=True), x - x.mean(1, keepdim=True)
        variance = level.flatten()[pixels[..., _PATCH**2 // 2]].square().mean(1)[:, None, None]
        gram = x @ x.mT / (x.shape[-1] * variance)
        jitter = 1 + 1e-5 * gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
        factor = torch.linalg.cholesky_ex(gram + jitter * identity).L
        root = torch.linalg.solve_triangular(factor, identity, upper=False)
        inverse = root.mT @ root
        # A combination that lets less noise through gets more say where patches overlap.
        weight = 1 / (identity - inverse + 1 / _NEIGHBOURS).square().sum(-1, keepdim=True)
        removed.index_add_(
            1, flat, rearrange((inverse * weight) @ y, "g k (c p) -> c (g k p)", c=channels)
        )
        weights.index_add_(0, flat, weight.expand_as(pixels).flatten())
    covered = (weights > 0).view(height, width)
    return torch.where(covered, noisy - (removed / weights).view_as(noisy), pilot)
