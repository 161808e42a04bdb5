"""Finding the pixels that show nothing of the scene, and covering them up while it is denoised."""

import math

import numpy as np
from scipy import ndimage

from boostdenoise.arrays.sampling import sample_values

_RIM = 16  # About as far as an edge disturbs a network.
_GAP = 10
_LONE_GAP = 10_000  # Beyond this, float32 could not hold a hot pixel beside the noise.
_SMALLEST_FILL = 256


def invalid(image: np.ndarray) -> np.ndarray:
    """Where an array is masked, NaN or infinite."""
    return np.ma.getmaskarray(image) | ~np.isfinite(np.ma.getdata(image))


def extremes(plane: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """The few values that a wide gap cuts off from the rest, such as -9999 for "no data".

    Stars and beads fade into their background, and so leave no gap. Lone hot pixels are noise,
    and are left to the denoiser.
    """
    none = np.zeros(plane.shape, bool)
    # Among distinct values, a no-data value is one of few however many pixels have it.
    values = np.unique(_sample_without(plane, ignored))
    if len(values) < 4:
        return none
    few = len(values) // 100 + 1
    low, high = values[few], values[-1 - few]
    high = _before_gap(values[-1 - few :], low)
    low = -_before_gap(-values[few::-1], -high)

    def beyond(gap: float) -> np.ndarray:
        reach = gap * (high - low)
        return ((plane < low - reach) | (plane > high + reach)) & ~ignored

    far = beyond(_GAP)
    if not far.any():
        return none
    return far & (_neighbours_in(np.pad(far, 1)) > 0) | beyond(_LONE_GAP)


def constant_fill(image: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """The large areas of one value in a CHW image, as registration and cropping to a shape leave.

    A dark background of few photons differs in having specks, and a page in leaving only strokes.
    """
    none = np.zeros(image.shape[1:], bool)
    smallest, step = max(_SMALLEST_FILL, none.size // 500), math.isqrt(none.size // 250_000) + 1
    corner = image[:, :-1:step, :-1:step]
    flat = (corner == image[:, 1::step, :-1:step]) & (corner == image[:, :-1:step, 1::step])
    flat = (flat & ~ignored[:, :-1:step, :-1:step]).all(0)
    if flat.sum() * step**2 < smallest / 2:
        return none
    spots = corner[:, flat][:, :: flat.sum() // 1000 + 1]
    _, places, counts = np.unique(
        spots.astype(float), axis=1, return_index=True, return_counts=True
    )
    equal = ~ignored.any(0)
    for plane, value in zip(image, spots[:, places[counts.argmax()]], strict=True):
        equal &= plane == value
    if np.count_nonzero(equal) < smallest:
        return none
    labels, _ = ndimage.label(equal)
    area = np.bincount(labels[equal])
    neighbours = _neighbours_in(np.pad(equal, 1, "edge"))
    outline = np.bincount(labels[equal & (neighbours < 4)], minlength=len(area))
    specks = ~equal & (neighbours == 4)
    holes = np.bincount(labels[:-1][specks[1:]], minlength=len(area))
    is_fill = (area >= smallest) & (area >= 2 * outline) & (holes <= area // 10_000)
    if none.size - area[is_fill].sum() < 8 * outline[is_fill].sum():
        return none
    return is_fill[labels]


class Cover:
    """Stand-ins for the `hidden` pixels of a CHW image.

    Near the scene they mirror it, noise and all, so that networks see no edge. Farther away they
    are one constant, which no estimate takes for noise.
    """

    def __init__(self, hidden: np.ndarray) -> None:
        self.hidden = hidden
        shared = (hidden == hidden[0]).all()
        self._rims = [_rim(hidden[0])] * len(hidden) if shared else list(map(_rim, hidden))

    def over(self, image: np.ndarray) -> np.ndarray:
        """A copy of `image` with the stand-ins."""
        covered = image.copy()
        for plane, hidden, (rim, mirrored) in zip(covered, self.hidden, self._rims, strict=True):
            visible = _sample_without(plane, hidden)
            plane[hidden] = np.median(visible) if len(visible) else 0
            plane[rim] = plane[mirrored]
        return covered

    def constant(self) -> np.ndarray:
        """Where the stand-ins are constant."""
        constant = self.hidden.copy()
        for plane, (rim, _) in zip(constant, self._rims, strict=True):
            plane[rim] = False
        return constant


def _rim(hidden: np.ndarray) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """The hidden pixels that lie near visible ones, and their visible mirror images."""
    rim = np.nonzero(hidden & ndimage.maximum_filter(~hidden, 2 * _RIM + 1))
    if not len(rim[0]):
        return rim, rim
    nearest = ndimage.distance_transform_edt(hidden, return_distances=False, return_indices=True)
    rows, columns = (2 * nearest[:, rim[0], rim[1]] - rim).clip(
        0, np.array(hidden.shape)[:, None] - 1
    )
    return rim, tuple(nearest[:, rows, columns])


def _sample_without(plane: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    return sample_values([plane])[sample_values([ignored]) == 0]


def _before_gap(rising: np.ndarray, start: float) -> float:
    """The last of `rising` before a step that dwarfs the whole way from `start`."""
    gaps = np.flatnonzero(np.diff(rising) > _GAP * (rising[:-1] - start))
    return rising[gaps[0] if len(gaps) else -1]


def _neighbours_in(area: np.ndarray) -> np.ndarray:
    """How many of each pixel's four neighbours lie in `area`, which has a margin of one."""
    padded = area.view(np.uint8)
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
