"""Working through a large image in overlapping tiles."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch
from torch import Tensor

from boostdenoise.progress import Advance, unwatched

Window = tuple[slice, slice]
Result = TypeVar("Result", Tensor, tuple[Tensor, ...])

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


def cut(image: Tensor, window: Window) -> Tensor:
    """A view of one tile."""
    return image[..., window[0], window[1]]


def strips(*images: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Views of the same rows of each image, which do not overlap."""
    return zip(*(image.split(256, -2) for image in images), strict=True)


def _fade(span: slice, size: int, device: torch.device) -> Tensor:
    """Weights that sum to one across an overlap, and are zero where a tile's edge is near."""
    ramp = ((torch.arange(OVERLAP, device=device) + 0.5) * 2 / OVERLAP - 0.5).clamp(0, 1)
    weight = ramp.new_ones(span.stop - span.start)
    if span.start > 0:
        weight[:OVERLAP] *= ramp
    if span.stop < size:
        weight[-OVERLAP:] *= 1 - ramp
    return weight


def map_tiles(
    function: Callable[..., Result], *images: Tensor, tile: int = TILE, advance: Advance = unwatched
) -> Result:
    """Apply `function` to matching tiles of `images`, and cross-fade its one or several results."""
    size = images[0].shape[-2:]
    tiles = windows(images[0], tile)
    results: list[Tensor] = []
    for window in tiles:
        output = function(*(cut(image, window) for image in images))
        advance(1 / len(tiles))
        if len(tiles) == 1:
            return output
        pieces = [output] if isinstance(output, Tensor) else output
        results = results or [piece.new_zeros(*piece.shape[:-2], *size) for piece in pieces]
        rows, columns = (_fade(*axis, results[0].device) for axis in zip(window, size, strict=True))
        for result, piece in zip(results, pieces, strict=True):
            cut(result, window).addcmul_(piece, rows[:, None] * columns)
    return results[0] if isinstance(output, Tensor) else tuple(results)
