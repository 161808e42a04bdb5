"""Checking that a first stage's result shows the noisy image, and in which units."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from boostdenoise.arrays.sampling import PATCH, binned, gradients, sample_patches, sample_values
from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError

Images = Sequence[np.ndarray]

_SEARCHED = 192  # The side of the square in which a shift is looked for.
_SIGNIFICANT = 5  # Standard errors.


def preprocessed_units(noisy: Images, preprocessed: Images, data_range: Scale | None) -> Scale:
    """What `preprocessed`'s 0 and 1 are in `noisy`'s units, as their values must make plain."""
    y, x, kind = sample_values(noisy), sample_values(preprocessed), noisy[0].dtype
    readings = [Scale(0, 1)]
    if kind.kind in "ui" and preprocessed[0].dtype.kind == "f" and np.median(np.abs(x)) < 2:
        bits = {8 * kind.itemsize - (kind.kind == "i"), 8, 10, 12, 14, 16}
        readings += [data_range] if data_range else [Scale(0, 2**n - 1) for n in bits]
    span = (data_range or Scale.of(noisy)).span
    # A first stage may have painted over the pixels at the limits, as lost or stuck ones.
    for kept in ((y > y.min()) & (y < y.max()) & (np.mean(y == y.min()) > 0.3), slice(None)):
        if y[kept].size:
            # Least absolute error: it may also have clipped or removed a few very bright pixels.
            units = min(readings, key=lambda s: np.abs(x[kept] * s.span + s.low - y[kept]).mean())
            if _agree(x[kept] * units.span + units.low, y[kept], max(span, units.span)):
                return units
    raise InputError(
        f"preprocessed ({x.min():.4g} to {x.max():.4g}) is not on the scale of noisy "
        f"({y.min():.4g} to {y.max():.4g}). Convert it to noisy's units, and check that it shows "
        "the same picture."
    )


def _agree(x: np.ndarray, y: np.ndarray, span: float) -> bool:
    """Whether values `x` have the brightness and contrast of a denoised `y`."""
    # A network changes even a flat or black image by a small share of the range.
    slack = y.std() + 0.05 * max(span, abs(y.mean()))
    covariance = np.mean((x - x.mean()) * (y - y.mean()))
    follows = y.size >= 64 and covariance > 0.7 * x.std() * y.std()
    wrong_contrast = follows and (x.std() < y.std() / 15 or x.std() > y.std() / 2 + slack)
    return not wrong_contrast and abs(x.mean() - y.mean()) <= slack * (1 + 8 / y.size)


def check_same_picture(noisy: Images, preprocessed: Images, units: Scale) -> None:
    """Refuse CHW images that fit the noisy ones plainly better once moved, or not at all.

    A flat or symmetric scene fits as well either way, and so passes.
    """
    if min(noisy[0].shape[1:]) < PATCH:
        return

    def patches(images: Images) -> np.ndarray:
        return sample_patches(images) * units.span + units.low

    y, x = sample_patches(noisy), patches(preprocessed)
    # Lost and stuck pixels say nothing of the scene, so they are taken to agree.
    y = np.where((y == y.min()) | (y == y.max()), x, y)
    fits = {cause: _better_fit(y, x, patches(moved)) for cause, moved in _turned(preprocessed)}
    fits |= {cause: _better_fit(y, x, x[:, order]) for cause, order in _channel_orders(x.shape[1])}
    if shift := _likeliest_shift(noisy[len(noisy) // 2], preprocessed[len(noisy) // 2]):
        fits[f"it is shifted by {shift[0]} rows and {shift[1]} columns"] = _shifted_fit(
            noisy, preprocessed, shift, units
        )
    cause = max(fits, key=fits.__getitem__)
    if fits[cause] > 0:
        raise InputError(f"preprocessed does not line up with noisy: {cause}. Undo that.")
    if _is_unrelated(y, x):
        raise InputError(
            "preprocessed shows another picture than noisy. Check that files, planes and "
            "channels are paired in the same order."
        )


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
    """How far the squared error falls from `x` to `moved`, if plainly as far as it should; else 0.

    Where `moved` is the right picture, it falls by the squared distance between the two.
    """
    step, residual = moved - x, y - x
    distance = np.einsum("ncyx,ncyx->ny", step, step)
    fall = 2 * np.einsum("ncyx,ncyx->ny", step, residual) - distance
    # Bands of rows, since neighbouring pixels share their noise.
    bands = fall.reshape(-1, PATCH // 4).sum(1)
    is_plain = (
        fall.sum() > 0.6 * distance.sum()
        and distance.sum() > 0.02 * np.einsum("ncyx,ncyx->", residual, residual)
        and np.sign(bands).sum() > _SIGNIFICANT * 0.7 * np.sqrt(np.count_nonzero(bands))
    )
    return float(fall.mean()) if is_plain else 0.0


def _likeliest_shift(noisy: np.ndarray, preprocessed: np.ndarray) -> tuple[int, int] | None:
    """The peak of the cross-correlation of the edges in the middle, unless it is at no shift."""
    starts = (max(side - _SEARCHED, 0) // 2 for side in noisy.shape[1:])
    middle = (slice(None), *(slice(start, start + _SEARCHED) for start in starts))
    pair = np.array([image[middle].mean(0, float) for image in (noisy, preprocessed)])
    (y, x), size = np.fft.rfft2(pair), pair.shape[1:]
    frequency = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1]))
    correlation = np.fft.irfft2(x * y.conj() * frequency**2, size)
    peak = np.unravel_index(correlation.argmax(), size)
    down, across = (
        int((at + side // 2) % side - side // 2) for at, side in zip(peak, size, strict=True)
    )
    return (down, across) if down or across else None


def _shifted_fit(
    noisy: Images, preprocessed: Images, shift: tuple[int, int], units: Scale
) -> float:
    """`_better_fit` for a shift. It must also beat the opposite one: a blind-spot network's pixels
    hold the noise of all their neighbours, and so fit a little better moved in any direction.
    """

    def overlap(images: Images, times: int) -> np.ndarray:
        window = (
            slice(abs(by) + times * by, side - abs(by) + times * by)
            for by, side in zip(shift, images[0].shape[1:], strict=True)
        )
        rows, columns = window
        return sample_patches([image[:, rows, columns] for image in images])

    if any(side - 2 * abs(by) < PATCH for by, side in zip(shift, noisy[0].shape[1:], strict=True)):
        return 0.0
    y = overlap(noisy, 0)
    opposite, x, moved = (overlap(preprocessed, n) * units.span + units.low for n in (-1, 0, 1))
    return _better_fit(y, opposite, moved) and _better_fit(y, x, moved)


def _is_unrelated(y: np.ndarray, x: np.ndarray) -> bool:
    """Whether `x` has edges, above any noise of its own, of which `y` shows hardly a trace."""
    theirs, ours = gradients(binned(x, 4)), gradients(binned(y, 4))
    energy, error = np.square(theirs).sum(), np.sqrt(np.square(theirs * ours).sum())
    has_edges = energy / theirs.size > np.square(gradients(x[:8])).mean() / 4
    return bool(has_edges and (theirs * ours).sum() + _SIGNIFICANT * error < 0.4 * energy)
