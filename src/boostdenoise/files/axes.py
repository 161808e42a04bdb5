"""What a layer's axes are to the denoiser."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from boostdenoise.files.picture import Index, Layer, LazyPlanes


def sequence_axis(layer: Layer) -> int | None:
    """The longer of time and depth, or else the unnamed axis that lies next to the planes."""
    unnamed = max(_long_axes(layer, "Q"), default=None)
    return max(_long_axes(layer, "TZ"), key=layer.samples.shape.__getitem__, default=unnamed)


def line_scan_axis(layer: Layer) -> int | None:
    """The depth or time axis that stands in for the rows of an XZ scan or a kymograph."""
    axes = _long_axes(layer, "ZT")
    return axes[0] if axes and layer.samples.shape[-3] == 1 else None


def swap_rows(layer: Layer, axis: int | None) -> Layer:
    """The layer with its rows and `axis` exchanged. A second call undoes the first."""
    if axis is None:
        return layer
    shape = list(layer.samples.shape)
    shape[axis], shape[-3] = shape[-3], shape[axis]
    plane = lru_cache(maxsize=8)(layer.plane)  # Rows of a few channels are asked for in turn.

    def read(index: Index) -> np.ndarray:
        rows = ((*index[:axis], row, *index[axis + 1 :]) for row in range(shape[-3]))
        return np.stack([plane(row)[index[axis]] for row in rows])

    return replace(layer, samples=LazyPlanes(tuple(shape), layer.dtype, read))


def _long_axes(layer: Layer, letters: str) -> list[int]:
    """The axes of more than one plane that bear these letters, in the letters' order."""
    long = [axis for axis in range(len(layer.axes)) if layer.samples.shape[axis] > 1]
    return [axis for letter in letters for axis in long if layer.axes[axis] == letter]
