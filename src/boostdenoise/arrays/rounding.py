"""Storing results as integers without losing their flux."""

import numpy as np
from einops import rearrange

_BLOCK = 8
_STRIP = 32 * _BLOCK
# Spreads the pixels that are rounded up evenly over a flat block. This is Roberts' R2 sequence.
_DITHER = np.add.outer(0.7548777 * np.arange(_BLOCK), 0.5698403 * np.arange(_BLOCK)).ravel() % 1 / 8


def to_dtype(values: np.ndarray, dtype: np.dtype, tolerance: float = 0) -> np.ndarray:
    """``(..., H, W)`` floats as `dtype`, clipped to its range. Integers keep their local sums.

    Plain rounding would turn an even 0.2 photons a pixel into nothing. Values within `tolerance`
    of an integer count as that integer.
    """
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return values.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype, copy=False)
    low, high = (values.dtype.type(limit) for limit in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    # The largest wide integers round up as floats, and would wrap around.
    high = high if int(high) == np.iinfo(dtype).max else np.nextafter(high, low)
    result = np.empty(values.shape, dtype)
    for plane in np.ndindex(values.shape[:-2]):
        owed = 0.0
        for top in range(0, values.shape[-2], _STRIP):
            strip = (*plane, slice(top, top + _STRIP))
            result[strip], owed = _round(values[strip].clip(low, high), tolerance, owed)
    return result


def _round(values: np.ndarray, tolerance: float, owed: float) -> tuple[np.ndarray, float]:
    """The largest remainder method in each block: round up as many values as its sum asks for.

    In a textured block these are nearly the ones that plain rounding picks. What is left of a
    sum is owed to the next block, and what the last one owes is returned.
    """
    whole = np.floor(values + tolerance)
    remainders = values - whole
    remainders *= remainders > tolerance
    height, width = values.shape
    padded = np.pad(remainders, ((0, -height % _BLOCK), (0, -width % _BLOCK)))
    blocks = rearrange(padded, "(h y) (w x) -> (h w) (y x)", y=_BLOCK, x=_BLOCK)
    running = owed + blocks.sum(1).cumsum(dtype=np.float64)
    counts = np.diff(np.floor(running + 0.5), prepend=0).astype(int)
    priority = (blocks + _DITHER.astype(blocks.dtype)) * (blocks > 0)
    ranked = np.sort(np.pad(priority, ((0, 0), (1, 0))))
    is_up = priority > ranked[np.arange(len(ranked)), -1 - counts, None]
    up = rearrange(is_up, "(h w) (y x) -> (h y) (w x)", y=_BLOCK, w=padded.shape[1] // _BLOCK)
    return whole + up[:height, :width], float(running[-1] - counts.sum())
