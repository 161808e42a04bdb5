"""A description of noise that one image is enough to identify."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from boostdenoise.arrays.filters import orient
from boostdenoise.arrays.tiles import Window
from boostdenoise.atomic import replacing
from boostdenoise.errors import InputError
from boostdenoise.noise.description import describe

#: Radial frequencies, in cycles per pixel, at which a spectrum is stated.
FREQUENCIES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 9 / 16)
#: Values of a Gaussian, in deviations, at whose ranks a distribution is stated.
SCORES = tuple(np.linspace(-3.5, 3.5, 15).tolist())
_FORMAT_VERSION = 2
_MOST_CELLS = 128  # Along each side of a map of levels.
_PATTERNS = ("rows", "columns", "waves", "impulses", "stuck_values")
_ARRAYS = (
    *("brightness", "variance", "spectrum", "clip", "levels", "anisotropy", "distribution"),
    *("rows", "columns", "waves", "stuck_values"),
)

Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class NoiseModel:
    """An instrument's noise: a random part, and patterns such as stripes that lie on top of it.

    All values are in the image's own units. Get one from `estimate_noise`, `white`,
    `poisson_gaussian`, `from_deviations` or `load`.

    Attributes
    ----------
    brightness
        Increasing pixel values at which the variance is stated.
    variance
        The variance at each of `brightness`: one row for all channels, or one per channel. It is
        linear between them, constant below the first, and rises with slope `gain` above the last.
    spectrum
        Relative amplitude at each of `FREQUENCIES`, or None for white noise. One row for every
        channel alike, or three for the luminance and two chroma channels of an RGB image: unequal
        rows mean that the channels' noise is correlated. Only ratios matter.
    gain
        Pixel value per photon. That part of the variance is drawn as Poisson noise.
    clip
        The limits at which the sensor or file cut the noise off; infinite where it did not.
    levels
        A grid of factors on the deviation, stretched over the image; None if it is even.
    anisotropy
        Factors on the spectrum's amplitude, on a square grid of frequencies in the order of
        `numpy.fft.fft2`; None if the noise is alike in all directions.
    distribution
        The noise, in deviations, that has the same rank as each of `SCORES` has in a Gaussian;
        None if it is Gaussian.
    rows, columns
        The deviation of the offsets that whole rows or columns share: one value for a grey image,
        or those of luminance and two chroma channels. Empty if there are none.
    waves
        Periodic interference: cycles per pixel down, cycles per pixel across, and amplitude.
    impulses
        The share of the values that have nothing to do with the scene, such as hot pixels.
    stuck_values
        The values that those impulses take, as in salt-and-pepper noise; empty if they take any.
    """

    brightness: tuple[float, ...]
    variance: Table
    spectrum: Table | None = None
    gain: float = 0.0
    clip: tuple[float, float] = (-math.inf, math.inf)
    levels: Table | None = None
    anisotropy: Table | None = None
    distribution: tuple[float, ...] | None = None
    rows: tuple[float, ...] = ()
    columns: tuple[float, ...] = ()
    waves: Table = ()
    impulses: float = 0.0
    stuck_values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        # Tuples of plain floats keep the model hashable, comparable and ready for JSON.
        for name in _ARRAYS:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _frozen(np.asarray(value, dtype=float)))
        for name in ("gain", "impulses"):
            object.__setattr__(self, name, float(getattr(self, name)))
        self._check_random_part()
        self._check_patterns()

    def _check_random_part(self) -> None:
        knots, variance = np.array(self.brightness), np.array(self.variance)
        if variance.ndim != 2 or variance.shape[1:] != knots.shape or not knots.size:
            raise InputError("variance needs rows with one value for each brightness.")
        if not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise InputError("brightness must be finite and increasing.")
        if not all(0 <= value < math.inf for value in (*variance.flat, self.gain)):
            raise InputError("The noise's variance and gain must be finite and not negative.")
        if not self.clip[0] < self.clip[1]:
            raise InputError("clip must be (low, high) with low below high.")
        if self.spectrum is not None:
            rows = np.array(self.spectrum)
            if rows.shape not in ((1, len(FREQUENCIES)), (3, len(FREQUENCIES))) or not (
                np.isfinite(rows).all() and (rows > 0).all()
            ):
                raise InputError(f"spectrum needs 1 or 3 rows of {len(FREQUENCIES)} values over 0.")
        for name in ("levels", "anisotropy"):
            grid = getattr(self, name)
            if grid is not None and not (np.ndim(grid) == 2 and _are_sizes(grid) and np.any(grid)):
                raise InputError(f"{name} needs rows of finite values, none negative, not all 0.")
        if self.distribution is not None and not (
            np.shape(self.distribution) == np.shape(SCORES)
            and _are_sizes(np.diff(self.distribution))
        ):
            raise InputError(f"distribution needs {len(SCORES)} finite values in rising order.")

    def _check_patterns(self) -> None:
        for offsets in (self.rows, self.columns):
            if np.shape(offsets) not in ((0,), (1,), (3,)) or not _are_sizes(offsets):
                raise InputError("rows and columns need 1 or 3 finite values, none negative.")
        if self.waves and not (np.shape(self.waves)[1:] == (3,) and np.isfinite(self.waves).all()):
            raise InputError("Each of waves needs two frequencies and an amplitude.")
        if not (0 <= self.impulses < 1 and np.isfinite(self.stuck_values).all()):
            raise InputError("impulses is a share below 1, and stuck_values must be finite.")

    @classmethod
    def white(cls, sigma: float, clip: tuple[float, float] = (-math.inf, math.inf)) -> NoiseModel:
        """Gaussian noise of standard deviation `sigma`, independent between pixels and channels."""
        if not 0 <= sigma < math.inf:
            raise InputError(f"sigma must be finite and not negative, not {sigma}.")
        return cls((0.0,), ((sigma**2,),), clip=clip)

    @classmethod
    def poisson_gaussian(
        cls,
        gain: float,
        offset: float = 0.0,
        read_noise: float = 0.0,
        clip: tuple[float, float] = (-math.inf, math.inf),
    ) -> NoiseModel:
        """A calibrated camera: variance ``gain * (value - offset) + read_noise**2``.

        `gain` is in pixel values per electron (the inverse of a data sheet's e-/ADU). `offset` and
        `read_noise` are in pixel values.
        """
        return cls((offset,), ((read_noise**2,),), gain=gain, clip=clip)

    @classmethod
    def from_deviations(cls, deviations: np.ndarray | Tensor) -> NoiseModel:
        """White noise whose standard deviation is given at each pixel, or on a coarser 2-D grid.

        A map of more than 128 values a side is averaged down to that.
        """
        grid = torch.as_tensor(deviations).detach().cpu().double()
        if grid.ndim != 2 or not grid.numel() or not _are_sizes(grid.numpy()):
            raise InputError("A map of deviations must be 2-D, finite and not negative.")
        if grid.min() == grid.max():
            return cls.white(float(grid.max()))
        cells = tuple(min(side, _MOST_CELLS) for side in grid.shape)
        variance = F.interpolate(grid.square()[None, None], cells, mode="area")[0, 0].numpy()
        return cls(
            (0.0,), ((variance.mean(),),), levels=_frozen(np.sqrt(variance / variance.mean()))
        )

    @property
    def has_patterns(self) -> bool:
        """Whether there is more to the noise than its random part."""
        return any(getattr(self, name) for name in _PATTERNS)

    @property
    def has_overlays(self) -> bool:
        """Whether it has stripes or waves, the patterns that are added to the image."""
        return bool(self.rows or self.columns or self.waves)

    @property
    def random_part(self) -> NoiseModel:
        """The model without its patterns."""
        return self.with_patterns_of(NoiseModel.white(0))

    def with_patterns_of(self, other: NoiseModel) -> NoiseModel:
        """This model's random part, under the patterns of `other`."""
        return replace(self, **{name: getattr(other, name) for name in _PATTERNS})

    @property
    def is_white(self) -> bool:
        """Whether the random part is independent between pixels and channels."""
        return self.spectrum is None and self.anisotropy is None

    def symmetries(self) -> dict[int, NoiseModel]:
        """The turns, as views of `orient`, that keep the spectrum, and the turned image's model."""
        views = (3,) if self.anisotropy else (3, 5, 6)
        if self.levels is None:
            return dict.fromkeys(views, self)
        levels = torch.tensor(self.levels)
        return {view: replace(self, levels=_frozen(orient(levels, view).numpy())) for view in views}

    @property
    def is_uniform(self) -> bool:
        """Whether the strength is the same at every brightness."""
        return self.gain == 0 and all(min(row) == max(row) for row in self.variance)

    @property
    def coarse_amplitude(self) -> float:
        """The spectrum's amplitude at the scale where noise is hardest to tell from detail."""
        return float(self.amplitude_at(np.array([1 / 12])).max())

    @property
    def skewness(self) -> float:
        """That of `distribution`: above 0 if its longer tail is the bright one."""
        cubes = np.power(self.distribution or SCORES, 3)
        return float(np.average(cubes, weights=np.exp(-np.square(SCORES) / 2)))

    @property
    def couples_channels(self) -> bool:
        """Whether the colour channels' noise is correlated, as demosaicing leaves it."""
        return len(set(self.spectrum or ())) > 1

    def variance_at(self, clean: Tensor) -> Tensor:
        """The random part's variance at each pixel of a ``(..., C, H, W)`` image, before clipping.

        For a piece of the image, call it on the model that `within` gives.
        """
        variance = self._variance_by_brightness(clean)
        return variance if self.levels is None else variance * self.levels_over(clean).square()

    def levels_over(self, image: Tensor) -> Tensor:
        """The factor on the deviation at each position of the last two axes."""
        grid = image.new_tensor(self.levels or ((1.0,),))
        return F.interpolate(grid[None, None], image.shape[-2:], mode="bilinear")[0, 0]

    def within(self, window: Window, size: tuple[int, ...]) -> NoiseModel:
        """The model of one window of an image whose shape ends in `size`."""
        if self.levels is None:
            return self
        grid = np.array(self.levels)
        for span, side in zip(window, size[-2:], strict=True):
            start, stop, _ = span.indices(side)
            cells = min(stop - start, _MOST_CELLS // 2)
            centres = start + (np.arange(cells) + 0.5) * (stop - start) / cells
            grid = (_interpolation(centres / side * len(grid) - 0.5, len(grid)) @ grid).T
        return replace(self, levels=_frozen(np.maximum(grid, 1e-9)))

    def _variance_by_brightness(self, clean: Tensor) -> Tensor:
        table = clean.new_tensor(self.variance)[..., None, None]
        variance = table[:, 0].expand_as(clean)
        for i, (low, high) in enumerate(zip(self.brightness, self.brightness[1:], strict=False)):
            slope = (table[:, i + 1] - table[:, i]) / (high - low)
            variance = torch.addcmul(variance, slope, clean.clamp(low, high) - low)
        if self.gain:
            variance = variance + self.gain * (clean - self.brightness[-1]).clamp_min(0)
        return variance.clamp_min(0)

    def amplitude_at(self, frequency: np.ndarray) -> np.ndarray:
        """Each row of the spectrum at the given radial frequencies; white noise gives ones."""
        if self.spectrum is None:
            return np.ones((1, *frequency.shape))
        logs = np.log(self.spectrum)
        power = np.mean([np.exp(2 * np.interp(_PLANE, FREQUENCIES, row)) for row in logs])
        amplitude = np.exp([np.interp(frequency, FREQUENCIES, row) for row in logs])
        return np.asarray(amplitude / np.sqrt(power))

    def amplitude_over(self, height: int, width: int) -> np.ndarray:
        """Each row of the spectrum, with its anisotropy, at the coefficients of a real 2-D FFT."""
        down, across = np.fft.fftfreq(height), np.fft.rfftfreq(width)
        amplitude = self.amplitude_at(np.hypot(down[:, None], across))
        if self.anisotropy is None:
            return amplitude
        grid = np.pad(self.anisotropy, (0, 1), mode="wrap")
        rows, columns = (
            _interpolation(frequency % 1 * (side - 1), side)
            for frequency, side in zip((down, across), grid.shape, strict=True)
        )
        return np.asarray(amplitude * (rows @ grid @ columns.T))

    def deviation(self, image: np.ndarray | Tensor | None = None) -> float:
        """The random part's root mean square over `image`'s values, or else over `brightness`."""
        values = (np.array(self.brightness) if image is None else image).reshape(-1)
        values = values[:: len(values) // 100_000 + 1 | 1]
        sample = (
            values.float() if isinstance(values, Tensor) else torch.from_numpy(values.astype(float))
        )
        variance = self._variance_by_brightness(sample.expand(len(self.variance), 1, -1)).mean()
        return math.sqrt(float(variance) * np.mean(np.square(self.levels or 1)))

    def effective_sigma(self, image: np.ndarray | Tensor | None = None) -> float:
        """The one level to give a denoiser that assumes white noise.

        Such a denoiser removes coarse, correlated noise only when told of white noise that is as
        strong at those scales, so this can be several times `deviation`.
        """
        return self.deviation(image) * self.coarse_amplitude

    def __str__(self) -> str:
        return describe(self)

    def rescaled(self, scale: float, shift: float = 0.0) -> NoiseModel:
        """The model of ``image * scale + shift``, for a positive `scale`."""
        return replace(
            self,
            brightness=tuple(value * scale + shift for value in self.brightness),
            variance=_frozen(np.array(self.variance) * scale**2),
            gain=self.gain * scale,
            clip=(self.clip[0] * scale + shift, self.clip[1] * scale + shift),
            rows=tuple(value * scale for value in self.rows),
            columns=tuple(value * scale for value in self.columns),
            waves=tuple((down, across, size * scale) for down, across, size in self.waves),
            stuck_values=tuple(value * scale + shift for value in self.stuck_values),
        )

    def amplified(self, factor: float) -> NoiseModel:
        """The same kind of noise, with a random part `factor` times as strong."""
        variance = _frozen(np.array(self.variance) * factor**2)
        return replace(self, variance=variance, gain=self.gain * factor**2)

    def to_json(self) -> str:
        """The text that `save` writes."""
        fields = asdict(self) | {"clip": [v if math.isfinite(v) else None for v in self.clip]}
        return json.dumps({"format": _FORMAT_VERSION, **fields}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> NoiseModel:
        """Invert `to_json`."""
        fields = json.loads(text)
        if fields.pop("format") > _FORMAT_VERSION:
            raise InputError("The noise model was written by a newer release: upgrade.")
        low, high = fields.pop("clip")
        return cls(
            **fields, clip=(-math.inf if low is None else low, math.inf if high is None else high)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, to reuse it across a series of images."""
        with replacing(Path(path)) as temporary:
            temporary.write_text(self.to_json())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> NoiseModel:
        """Read a model that `save` wrote."""
        try:
            return cls.from_json(Path(path).read_bytes())
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Cannot read a noise model from {path} ({error}); NoiseModel.save writes one."
            ) from error


def _interpolation(positions: np.ndarray, count: int) -> np.ndarray:
    """The matrix that reads `count` evenly spaced values at fractional `positions`."""
    distance = positions.clip(0, count - 1)[:, None] - np.arange(count)
    return np.asarray(np.maximum(1 - np.abs(distance), 0))


def _are_sizes(values: ArrayLike) -> bool:
    return bool(np.isfinite(values).all() and np.greater_equal(values, 0).all())


def _frozen(array: np.ndarray) -> tuple:
    return tuple(map(_frozen, array)) if array.ndim > 1 else tuple(np.atleast_1d(array).tolist())


# An even sample of the frequency plane, over which a spectrum's mean power is one.
_PLANE = np.hypot(*np.meshgrid(*[(np.arange(32) + 0.5) / 64] * 2))
