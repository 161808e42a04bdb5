"""Working through a large image in overlapping tiles."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from boostdenoise.progress import Advance, unwatched

Window = tuple[slice, slice]

TILE = 704
# Also the grid that tiles start on, so that attention windows fall as in the whole image.
OVERLAP = 64


def _spans(size: int, tile: int) -> list[slice]:
    count = max(math.ceil((size - OVERLAP) / (tile - OVERLAP)), 1)
    cells = math.ceil((size - OVERLAP) / OVERLAP)
    starts = [cells * index // count * OVERLAP for index in range(count)]
    stops = [start + OVERLAP for start in starts[1:]] + [size]
    return [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]


def windows(image: Tensor, tile: int = TILE) -> list[Window]:
    """Near-equal tiles, at most `tile` pixels a side, that cover the last two axes."""
    height, width = image.shape[-2:]
    return [(rows, columns) for rows in _spans(height, tile) for columns in _spans(width, tile)]


def _cut(image: Tensor, window: Window) -> Tensor:
    """A view of one tile."""
    return image[..., window[0], window[1]]


def _fade(span: slice, size: int, like: Tensor) -> Tensor:
    """Weights that sum to one across an overlap, and are zero where a tile's edge is near."""
    ramp = ((torch.arange(OVERLAP).to(like) + 0.5) * 2 / OVERLAP - 0.5).clamp(0, 1)
    weight = like.new_ones(span.stop - span.start)
    if span.start > 0:
        weight[:OVERLAP] *= ramp
    if span.stop < size:
        weight[-OVERLAP:] *= 1 - ramp
    return weight


def map_tiles(
    function: Callable[..., Tensor], *images: Tensor, tile: int = TILE, advance: Advance = unwatched
) -> Tensor:
    """Apply `function` to matching tiles of `images`, and cross-fade the results."""
    size = images[0].shape[-2:]
    tiles = windows(images[0], tile)
    result = torch.empty(0)
    for index, window in enumerate(tiles):
        piece = function(*(_cut(image, window) for image in images))
        advance(1 / len(tiles))
        if len(tiles) == 1:
            return piece
        if index == 0:
            result = piece.new_zeros(*piece.shape[:-2], *size)
        rows, columns = (_fade(span, side, piece) for span, side in zip(window, size, strict=True))
        _cut(result, window).addcmul_(piece, rows[:, None] * columns)
    return result
