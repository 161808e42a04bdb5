"""A description of noise that one image is enough to identify."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from boostdenoise.atomic import replacing
from boostdenoise.errors import InputError

#: Radial frequencies, in cycles per pixel, at which a spectrum is stated.
FREQUENCIES = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 9 / 16)
_FORMAT_VERSION = 1

Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class NoiseModel:
    """Noise whose strength depends on brightness, with correlation in space and between channels.

    All values are in the image's own units. Get one from `estimate_noise`, `white`,
    `poisson_gaussian` or `load`.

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
    """

    brightness: tuple[float, ...]
    variance: Table
    spectrum: Table | None = None
    gain: float = 0.0
    clip: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        # Tuples of plain floats keep the model hashable, comparable and ready for JSON.
        for name in ("brightness", "variance", "spectrum", "clip"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _frozen(np.asarray(value, dtype=float)))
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

    @property
    def is_uniform(self) -> bool:
        """Whether the strength is the same at every brightness."""
        return self.gain == 0 and all(min(row) == max(row) for row in self.variance)

    @property
    def coarse_amplitude(self) -> float:
        """The spectrum's amplitude at the scale where noise is hardest to tell from detail."""
        return float(self.amplitude_at(np.array([1 / 12])).max())

    @property
    def couples_channels(self) -> bool:
        """Whether the colour channels' noise is correlated, as demosaicing leaves it."""
        return len(set(self.spectrum or ())) > 1

    def variance_at(self, clean: Tensor) -> Tensor:
        """The variance at each pixel of a ``(..., C, H, W)`` image, before clipping."""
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

    def deviation(self, image: np.ndarray | Tensor | None = None) -> float:
        """The noise's root mean square over `image`'s values or, without one, over `brightness`."""
        values = (np.array(self.brightness) if image is None else image).reshape(-1)
        values = values[:: len(values) // 100_000 + 1 | 1]
        sample = (
            values.float() if isinstance(values, Tensor) else torch.from_numpy(values.astype(float))
        )
        return float(self.variance_at(sample.expand(len(self.variance), 1, -1)).mean().sqrt())

    def effective_sigma(self, image: np.ndarray | Tensor | None = None) -> float:
        """The one level to give a denoiser that assumes white noise.

        Such a denoiser removes coarse, correlated noise only when told of white noise that is as
        strong at those scales, so this can be several times `deviation`.
        """
        return self.deviation(image) * self.coarse_amplitude

    def __str__(self) -> str:
        def row(values: Iterable[float]) -> str:
            return "".join(f"{value:>10.3g}" for value in values)

        lines = [f"NoiseModel, effective sigma {self.effective_sigma():.3g}"]
        if not self.is_uniform:
            lines.append(f"  at brightness   {row(self.brightness)}")
        lines += [f"  deviation       {row(np.sqrt(channel))}" for channel in self.variance]
        if self.gain:
            lines.append(f"  gain            {row([self.gain])}")
        if self.spectrum is None:
            lines.append("  white spectrum")
        else:
            lines.append(f"  cycles per pixel{row(FREQUENCIES)}")
            names = ["amplitude"] if len(self.spectrum) == 1 else ["luminance", "chroma", "chroma"]
            amplitudes = self.amplitude_at(np.array(FREQUENCIES))
            lines += [f"  {name:<16}{row(a)}" for name, a in zip(names, amplitudes, strict=True)]
        if np.isfinite(self.clip).any():
            lines.append(f"  clipped at      {row(self.clip)}")
        return "\n".join(lines)

    def rescaled(self, scale: float, shift: float = 0.0) -> NoiseModel:
        """The model of ``image * scale + shift``, for a positive `scale`."""
        return replace(
            self,
            brightness=tuple(value * scale + shift for value in self.brightness),
            variance=_frozen(np.array(self.variance) * scale**2),
            gain=self.gain * scale,
            clip=(self.clip[0] * scale + shift, self.clip[1] * scale + shift),
        )

    def amplified(self, factor: float) -> NoiseModel:
        """The same kind of noise, `factor` times as strong."""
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
        if fields.pop("format") != _FORMAT_VERSION:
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


def radial_frequencies(height: int, width: int) -> np.ndarray:
    """The distance from zero, in cycles per pixel, of each coefficient of a real 2-D FFT."""
    return np.asarray(np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)))


def _frozen(array: np.ndarray) -> tuple:
    return tuple(map(_frozen, array)) if array.ndim > 1 else tuple(np.atleast_1d(array).tolist())


# An even sample of the frequency plane, over which a spectrum's mean power is one.
_PLANE = np.hypot(*np.meshgrid(*[(np.arange(32) + 0.5) / 64] * 2))
