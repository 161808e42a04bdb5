"""Attention between places, with which a network finds and pools what recurs nearby."""

import math

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn
from torch.linalg import vector_norm

from boostdenoise.networks.block import PrunableBlock, channels_last, conv

_HEAD_WIDTH = 64
_CELL = 16  # The side of a square of places that share one window.
_WINDOW = 32
_LENGTH = 4 / math.sqrt(math.log(2))  # Of queries and keys, whose products are binary exponents.
_SHARPEST = 2  # Keeps the exponentials of the scores finite.
_CELLS_AT_ONCE = 4  # On a CPU, so that their weights stay in its cache.


def _cells_and_windows(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Along one axis, each cell's positions, and those of its window, which stays in the image."""
    window = min(_WINDOW, size)
    cell = size if window == size else _CELL
    starts = torch.arange(0, size, cell, device=device)[:, None]
    return (
        (starts + torch.arange(cell, device=device)).clamp_max(size - 1),
        (starts - (window - cell) // 2).clamp(0, size - window)
        + torch.arange(window, device=device),
    )


def _attend(query: Tensor, key: Tensor, value: Tensor, cells: Tensor, windows: Tensor) -> Tensor:
    """``(N, place, head, C)`` tensors and flat indices in, ``(N, cell, head, place, C)`` out."""

    def cut(places: Tensor, squares: Tensor) -> Tensor:
        chosen = places.index_select(1, squares.flatten())
        return rearrange(chosen, "n (s p) head c -> (n s) head p c", s=len(squares))

    query, key, value = cut(query, cells), cut(key, windows), cut(value, windows)
    if query.is_cpu:  # There, softmax and the fused kernel are slower. The scores are bounded.
        weights = (query @ key.mT).exp2_()
        pooled = weights @ value / weights.sum(-1, keepdim=True)
    else:
        pooled = F.scaled_dot_product_attention(query, key, value, scale=math.log(2))
    return pooled.unflatten(0, (-1, len(cells)))


class MatchingBlock(PrunableBlock):
    """Non-local means on features: adds how the similar places differ from each place itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.project_out = (conv(width, width) for _ in range(4))
        self.sharpness = nn.Parameter(torch.ones(width // _HEAD_WIDTH, 1))
        # Equal projections compare like with like from the first step of training.
        self.key.load_state_dict(self.query.state_dict())

    def forward(self, x: Tensor) -> Tensor:
        if not self.hidden:
            return x
        x, (height, width) = channels_last(x), x.shape[-2:]
        query, key, value = (
            rearrange(project(x), "n (head c) h w -> n (h w) head c", head=len(self.sharpness))
            for project in (self.query, self.key, self.value)
        )
        length = _LENGTH * self.sharpness.clamp(-_SHARPEST, _SHARPEST)
        query, key = (
            t * (length / (vector_norm(t, dim=-1, keepdim=True) + 1e-4)).to(t.dtype)
            for t in (query, key)
        )
        rows, columns = (_cells_and_windows(size, x.device) for size in (height, width))
        cells, windows = (
            rearrange(top[:, None, :, None] * width + left[:, None], "y x h w -> (y x) (h w)")
            for top, left in zip(rows, columns, strict=True)
        )
        at_once = _CELLS_AT_ONCE if x.is_cpu else len(cells)
        parts = zip(cells.split(at_once), windows.split(at_once), strict=True)
        pooled = rearrange(
            torch.cat([_attend(query, key, value, *part) for part in parts], 1),
            "n (y x) head (h w) c -> n (y h) (x w) (head c)",
            y=len(rows[0]),
            h=rows[0].shape[1],
        )[:, :height, :width]
        return self.project_out((pooled - value.reshape_as(pooled)).permute(0, 3, 1, 2)).add_(x)
