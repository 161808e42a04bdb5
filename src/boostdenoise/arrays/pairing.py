"""Checking that a first stage's result shows the noisy image, and in which units."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

import numpy as np
from scipy import ndimage

from boostdenoise.arrays.sampling import (
    PATCH,
    binned,
    common_size,
    finest_level,
    gradients,
    sample_patches,
    sample_values,
)
from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError

Images = Sequence[np.ndarray]

_SEARCHED = 192  # The side of the square in which a shift is looked for.
_PATCHES = 72  # Grey ones.
_BIN = 4


def preprocessed_units(noisy: Images, preprocessed: Images, data_range: Scale | None) -> Scale:
    """What `preprocessed`'s 0 and 1 are in `noisy`'s units, as their values must make plain."""
    y, x, kind = sample_values(noisy), sample_values(preprocessed), noisy[0].dtype
    readings = [Scale(0, 1)]
    if kind.kind in "ui" and preprocessed[0].dtype.kind == "f" and np.median(np.abs(x)) < 2:
        bits = {8 * kind.itemsize - (kind.kind == "i"), 8, 10, 12, 14, 16}
        readings += [data_range] if data_range else [Scale(0, 2**n - 1) for n in bits]
    span, kept = (data_range or Scale.of(noisy)).span, ~_maybe_lost(y)
    # The absolute error overlooks a few bright pixels that were clipped or removed. Among counts
    # of a few photons it would favour black, and the zeros are not lost.
    is_sparse = len(np.unique(y[:: len(y) // 4096 + 1])) < 32
    some_x, some_y, power = (x, y, 2) if is_sparse else (x[kept], y[kept], 1)
    units = min(readings, key=lambda s: np.sum(np.abs(some_x * s.span + s.low - some_y) ** power))
    pairs = ((x, y), (some_x, some_y))
    if any(_agree(a * units.span + units.low, b, max(span, units.span)) for a, b in pairs):
        return units
    raise InputError(
        f"preprocessed ({x.min():.4g} to {x.max():.4g}) is not on the scale of noisy "
        f"({y.min():.4g} to {y.max():.4g}). Convert it to noisy's units, and check that it shows "
        "the same picture."
    )


def _maybe_lost(values: np.ndarray) -> np.ndarray:
    """The values that stuck pixels and holes take, which a first stage may have painted over."""
    return (values == values.min()) | (values == values.max()) | (values == 0)


def _agree(x: np.ndarray, y: np.ndarray, span: float) -> bool:
    """Whether values `x` have the brightness and contrast of a denoised `y`."""
    # A network changes even a flat or black image by a small share of the range.
    slack = y.std() + 0.05 * max(span, abs(y.mean()))
    covariance = np.mean((x - x.mean()) * (y - y.mean()))
    follows = y.size >= 64 and covariance > 0.7 * x.std() * y.std()
    # A blur takes a fine pattern's contrast too, but keeps its brightness.
    is_faded = x.std() < y.std() / 15 and abs(x.mean()) < (abs(y.mean()) + y.std()) / 4
    if follows and (is_faded or x.std() > y.std() / 2 + slack):
        return False
    # Noise lifts the black of a magnitude image, as in MRI, by nearly twice its own deviation.
    has_lost_floor = y.min() >= 0 and x.min() > -y.std() / 2 and covariance <= 1.5 * x.var()
    darkest = y.mean() - slack * (1 + has_lost_floor + 8 / y.size)
    return darkest <= x.mean() <= y.mean() + slack * (1 + 8 / y.size)


def check_same_picture(noisy: Images, preprocessed: Images, units: Scale) -> None:
    """Refuse CHW images that fit the noisy ones plainly better once moved, or not at all.

    A flat or symmetric scene fits as well either way, and so passes.
    """
    height, width = common_size(noisy)
    if min(height, width) < PATCH:
        return
    noisy, preprocessed = ([i[:, :height, :width] for i in both] for both in (noisy, preprocessed))
    stored, x = _patches(noisy), _patches(preprocessed, units)
    y = np.where(_maybe_lost(stored), x, stored)
    moves = {cause: _patches(moved, units) for cause, moved in _turned(preprocessed)}
    moves |= {cause: x[:, order] for cause, order in _channel_orders(x.shape[1])}
    fits = {cause: _better_fit(y, x, moved) for cause, moved in moves.items()}
    down, across = _likeliest_shift(noisy[len(noisy) // 2], preprocessed[len(noisy) // 2])
    cause = f"it is shifted by {down} rows and {across} columns"
    fits[cause] = _shifted_fit(noisy, preprocessed, (down, across), units)
    cause = max(fits, key=fits.__getitem__)
    if fits[cause] > 0:
        raise InputError(f"preprocessed does not line up with noisy: {cause}. Undo that.")
    if _is_unrelated(y, x) and _is_unrelated(stored, x):  # It may only have smeared the impulses.
        raise InputError(
            "preprocessed shows another picture than noisy. Check that files, planes and "
            "channels are paired in the same order."
        )


def _patches(images: Images, units: Scale | None = None) -> np.ndarray:
    patches = sample_patches(images, _PATCHES // len(images[0]))
    return patches if units is None else patches * units.span + units.low


def _turned(images: Images) -> Iterator[tuple[str, Images]]:
    """Each way of undoing a flip or a turn, by the name of that fault."""
    flips = {"flipped left to right": (2,), "flipped upside down": (1,), "rotated by 180°": (1, 2)}
    for name, axes in flips.items():
        yield f"it is {name}", [np.flip(image, axes) for image in images]
    if images[0].shape[1] == images[0].shape[2]:
        turns = {"transposed": (), "rotated by 90° anticlockwise": (2,)}
        turns |= {"rotated by 90° clockwise": (1,), "transposed and rotated by 180°": (1, 2)}
        for name, axes in turns.items():
            yield f"it is {name}", [np.flip(image.swapaxes(1, 2), axes) for image in images]


def _channel_orders(count: int) -> Iterator[tuple[str, list[int]]]:
    for order in list(permutations(range(count)))[1:]:
        names = "".join("RGB"[channel] for channel in np.argsort(order))
        yield f"its channels are swapped, to the order {names}", list(order)


def _better_fit(y: np.ndarray, x: np.ndarray, moved: np.ndarray) -> float:
    """The share of the squared error that goes from `x` to `moved`, if that is right; else 0.

    If it is, the error falls by the squared distance between the two, and does so all over.
    """
    step, residual = moved - x, y - x
    distance, error = np.square(step).sum(), np.square(residual).sum()
    fall = (step * (2 * residual - step)).sum(1)
    if fall.sum() <= 0.6 * distance or distance <= 0.02 * error:
        return 0.0
    votes = np.sign(binned(fall, 8))  # By cells, since neighbouring pixels share their noise.
    return float(fall.sum() / error) if votes.sum() > 3 * np.sqrt(np.abs(votes).sum()) else 0.0


def _likeliest_shift(noisy: np.ndarray, preprocessed: np.ndarray) -> tuple[int, int]:
    """The peak of the cross-correlation of the edges in the middle of two CHW images."""
    starts = (max(side - _SEARCHED, 0) // 2 for side in noisy.shape[1:])
    middle = (slice(None), *(slice(start, start + _SEARCHED) for start in starts))
    y, x = (image[middle].mean(0, float) for image in (noisy, preprocessed))
    spectrum = np.fft.rfft2(-ndimage.laplace(x)) * np.fft.rfft2(y).conj()
    size = np.array(y.shape)
    peak = np.unravel_index(np.fft.irfft2(spectrum, y.shape).argmax(), y.shape)
    down, across = ((peak + size // 2) % size - size // 2).tolist()
    return down, across


def _shifted_fit(
    noisy: Images, preprocessed: Images, shift: tuple[int, int], units: Scale
) -> float:
    """`_better_fit` for a shift, which must also beat its mirror images.

    A blind-spot network's pixels hold their neighbours' noise, and so fit better moved either way.
    The same holds of a filter of even size, about a centre that lies half a pixel off.
    """
    margins = np.abs(shift).clip(2)
    if not any(shift) or min(noisy[0].shape[1:] - 2 * margins) < 8:
        return 0.0

    def inner(images: Images, by: Sequence[int]) -> Images:
        rows, columns = map(slice, margins + by, noisy[0].shape[1:] - margins + by)
        return [image[:, rows, columns] for image in images]

    y = _patches(inner(noisy, (0, 0)))
    x, moved = (_patches(inner(preprocessed, by), units) for by in ((0, 0), shift))
    y = np.where(_maybe_lost(y), x, y)
    mirrored = np.subtract([(0, 0), *product((-1, 1), repeat=2)], shift).clip(-margins, margins)
    rivals = (_patches(inner(preprocessed, by), units) for by in mirrored)
    return all(_better_fit(y, rival, moved) for rival in rivals) and _better_fit(y, x, moved)


def _is_unrelated(y: np.ndarray, x: np.ndarray) -> bool:
    """Whether `x` has edges, stronger than the noise, of which `y` shows hardly a trace."""
    edges = gradients(binned(x, _BIN))
    energy, shared = np.square(edges), edges * gradients(binned(y, _BIN))
    noise = 2 * np.square(finest_level(y)).mean() / _BIN**2
    most_shared = shared.sum() + 4 * np.sqrt(np.square(shared).sum())
    return bool(energy.mean() > 3 * noise and most_shared < 0.4 * energy.sum())
