"""The noise of cameras and microscopes: a variance curve, and a spectrum alike in all directions.

The flattest blocks show the noise. The variance curve and the spectrum are measured on them in
turn, since each says which blocks are flat for the other.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from boostdenoise.noise.blocks import BAND, FREQUENCY, HALVES, Blocks
from boostdenoise.noise.curve import Curve, fit_curve
from boostdenoise.noise.model import FREQUENCIES, NoiseModel
from boostdenoise.noise.texture import is_texture, noise_share

_BRIGHTNESS_BINS = 8
_FEWEST_BLOCKS = 12
_TINY = 1e-14
_ABOVE_ROUNDING = 1.5 / 255  # Rounding to 8 bits gives even a JPEG white chroma noise.
_IN_BAND = np.equal.outer(BAND, np.arange(1, len(FREQUENCIES))).astype(np.float32)
# The most that noise amplitude may grow from one band to the next coarser one, coarsest first.
# Demosaicing and resampling correlate noise over a few pixels, so its spectrum levels off, while
# that of texture keeps growing as 1/f, doubling in each band.
# Cameras smooth chroma over a wider area than luminance.
_STEEPEST = ((1.2, 1.6), (2.2, 3.5), (2.2, 3.5))
# In-camera smoothing spares busy areas, where noise cannot be measured. Understating noise also
# costs several times what overstating it does.
_CAMERA_ALLOWANCE = 1.2


def fit_blocks(blocks: Blocks, limits: tuple[float, float]) -> NoiseModel:
    """The model of the blocks of an image whose values were cut off at `limits`."""
    if np.median(blocks.energy[..., BAND > 0].mean((1, 2))) < _TINY:
        return NoiseModel.white(0)
    unclipped = blocks[blocks.clipped_share < 0.03]
    if _FEWEST_BLOCKS <= len(unclipped) < len(blocks) and len(unclipped) > 0.1 * len(blocks):
        model = _fit(unclipped)
        if model.spectrum is None and model.is_uniform and _reaches_limits(model, blocks):
            return replace(model, clip=limits)
    # Otherwise the model describes the noise as it is after clipping, which keeps mean brightness.
    return _fit(blocks)


def _reaches_limits(model: NoiseModel, blocks: Blocks) -> bool:
    """Whether half-clipped blocks keep a third of the variance, where photon noise would fade."""
    half = blocks[np.abs(blocks.clipped_share - 0.5) < 0.2]
    return (
        not len(half)
        or np.median(half.energy[..., BAND > 3].mean((1, 2))) > 0.15 * model.deviation() ** 2
    )


def _fit(blocks: Blocks) -> NoiseModel:
    power = np.ones((blocks.mean.shape[1], _IN_BAND.shape[1]))
    curve, trusts_chroma = Curve(0, 1), False
    for _ in range(2):
        curve = _measure_curve(blocks, curve, power, trusts_chroma)
        flattest = _measure_spectrum(blocks, curve, power, slack=1.25)
        if _has_white_chroma_alone(flattest * curve(blocks.mean).mean()):
            flattest[0] = flattest[1:].mean(0)
        is_white = _is_white(flattest)
        power = np.full_like(power, flattest[:, -1].mean()) if is_white else flattest
        trusts_chroma = len(power) == 3 and bool(power[1:, 3].mean() > 0.5 * power[0, 3])
    if is_white and curve.falls_abruptly:
        # No sensor does that. Ink does: blocks with more of it are darker, and busier.
        curve = Curve(0, 1)
        flattest = _measure_spectrum(blocks, curve, power, slack=1.25)
    if is_white:
        return _tabulate(replace(curve, level=curve.level * _white_floor(flattest)), None)
    level = float(np.mean(curve(np.median(blocks.mean, axis=0))))
    if is_texture(flattest * level, blocks):
        return NoiseModel.white(math.sqrt(_white_floor(flattest[:1], leak=1) * level))
    if _is_camera_processed(flattest):
        # Compression and smoothing thin the noise out unevenly, so the very flattest blocks
        # understate it.
        typical = _measure_spectrum(blocks, curve, power, slack=3)
        model = _tabulate(curve, _CAMERA_ALLOWANCE * _without_texture(typical))
        return model.amplified(noise_share(model.deviation(blocks.mean), flattest, blocks))
    return _tabulate(curve, _without_texture(flattest))


def is_developed(model: NoiseModel) -> bool:
    """Whether the model is that of a photograph whose chroma a camera has smoothed."""
    return _is_camera_processed(model.amplitude_at(np.array(FREQUENCIES[1:])) ** 2)


def _is_camera_processed(power: np.ndarray) -> bool:
    """Whether the fine chroma noise has been taken out, as cameras and JPEG do."""
    return len(power) == 3 and bool(power[1:, 2].mean() < 0.2 * power[0, 2])


def _without_texture(power: np.ndarray) -> np.ndarray:
    """Amplitudes whose growth is limited, extended to the coarsest band, which is all shading."""
    amplitude = np.sqrt(np.maximum(power, 2.5e-5 * power.max()))
    for band in (1, 0):
        steepest = np.array(_STEEPEST)[: len(amplitude), band]
        if len(amplitude) == 3:  # Chroma has little texture, and is never the less correlated.
            steepest[0] = np.clip(
                (amplitude[1:, band] / amplitude[1:, band + 1]).min(), 1, steepest[0]
            )
        amplitude[:, band] = np.minimum(amplitude[:, band], steepest * amplitude[:, band + 1])
    growth = np.maximum(amplitude[:, 0] / amplitude[:, 1], 1)
    return np.column_stack([amplitude[:, 0] * np.sqrt(growth), amplitude])


def _weighted_sums(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A matrix product in torch, since NumPy's idle BLAS threads would spin against torch's."""
    return (torch.from_numpy(values).float() @ torch.from_numpy(weights).float()).numpy()


def _texture_scores(blocks: Blocks, curve: Curve, power: np.ndarray) -> list[np.ndarray]:
    """For each half of the coefficients, each block's luminance energy relative to its noise."""
    weight = 1 / (np.maximum(FREQUENCY, 0.1) * power[0, BAND - 1])
    expected = curve(blocks.mean).mean(1)
    return [
        _weighted_sums(blocks.opponent_energy[:, 0], weight * half) / expected for half in HALVES
    ]


def _band_power(energy: np.ndarray, half: np.ndarray) -> np.ndarray:
    members = _IN_BAND * half[:, None]
    return _weighted_sums(energy, members / members.sum(0)) + _TINY


def _measure_spectrum(blocks: Blocks, curve: Curve, power: np.ndarray, slack: float) -> np.ndarray:
    """Power per opponent channel and band, relative to the curve, in blocks near the flattest."""
    expected = curve(blocks.mean).mean(1)
    spectra = []
    for score, other in zip(_texture_scores(blocks, curve, power), HALVES[::-1], strict=True):
        count = (score <= slack * np.quantile(score, 0.05)).sum()
        flat = np.argsort(score)[
            : np.clip(count, _FEWEST_BLOCKS, max(len(blocks) // 2, _FEWEST_BLOCKS))
        ]
        relative = blocks.opponent_energy[flat] / expected[flat, None, None]
        spectra.append(_band_power(relative.mean(0), other))
    return np.asarray(np.mean(spectra, axis=0))


def _measure_curve(blocks: Blocks, curve: Curve, power: np.ndarray, trusts_chroma: bool) -> Curve:
    """Fit the flattest blocks of each range of brightness.

    Texture is mostly luminance, so where chroma has its full noise, that sets each block's level.
    """
    shape = power.mean(0) / power.mean(0).max()
    # Trust bands with many coefficients, fine detail and noise enough to stand above rounding.
    weight = _IN_BAND.sum(0) * np.array(FREQUENCIES[1:]) ** 2 * shape
    weight /= weight.sum()
    spread = math.sqrt((4 * weight**2 / _IN_BAND.sum(0)).sum())
    bins = np.array_split(np.argsort(blocks.mean.mean(1)), min(_BRIGHTNESS_BINS, len(blocks)))
    means, bands, coarse = [], [], []
    for score, other in zip(_texture_scores(blocks, curve, power), HALVES[::-1], strict=True):
        flat = np.concatenate([b[np.argsort(score[b])[: len(b) // 4 + 1]] for b in bins])
        means.append(blocks.mean[flat])
        # The mean magnitude overlooks the few large coefficients of edges and stripes.
        bands.append(np.pi / 2 * _band_power(np.sqrt(blocks.energy[flat]), other) ** 2 / shape)
        if trusts_chroma:
            opponent = _band_power(np.sqrt(blocks.opponent_energy[flat]), other) ** 2
            chroma, whole = opponent[:, 1:].mean(1), opponent.mean(1)
            excess = (whole / power.mean(0)) @ weight / ((chroma / power[1:].mean(0)) @ weight)
            bands[-1] /= excess[:, None, None]
        coarse.append((_band_power(blocks.energy[flat], other) / shape)[..., 1:3].mean((1, 2)))
    variance = _weighted_sums(np.concatenate(bands), weight) + _TINY
    # Coarse bands that outgrow the fine ones betray texture, which then leaks into the fine ones.
    excess = np.maximum(np.concatenate(coarse) / variance.mean(1) - 1.3, 0)
    doubt = np.hypot(spread, 0.4 * excess).astype(np.float32)
    return fit_curve(np.concatenate(means), np.maximum(variance, 1e-4 * variance.mean()), doubt)


def _is_white(power: np.ndarray) -> bool:
    """Whether the fine bands are level, leaving the coarse ones to texture."""
    amplitude = np.sqrt(power / power[:, -1].mean())
    # Three opponent channels on one floor are strong evidence, which outweighs more texture.
    return bool((amplitude[:, -3:] < [1.9 if len(power) == 1 else 3, 1.22, 1.15]).all())


def _has_white_chroma_alone(power: np.ndarray) -> bool:
    """Whether chroma is white while luminance sinks towards it, as only texture makes it do."""
    if len(power) == 1 or _is_white(power[:1]):
        return False
    floor = power[1:, -1].mean()
    return _is_white(power[1:]) and bool(floor > max(power[0, -1] / 3, _ABOVE_ROUNDING**2))


def _white_floor(power: np.ndarray, leak: float = 0.5) -> float:
    """The power of the two finest bands, less what their slope shows to be texture."""
    coarser, finest = power[:, -2:].mean(0)
    slope = coarser - finest
    if slope < 0.05 * finest:
        return float(coarser + finest) / 2
    return float(max(finest - leak * slope, 0))


def _tabulate(curve: Curve, spectrum: np.ndarray | None) -> NoiseModel:
    """Turn a curve, and amplitudes relative to it, into a model."""
    levels = np.atleast_1d(curve.level)
    if spectrum is None and curve.is_constant:
        return NoiseModel.white(math.sqrt(levels.mean()))
    is_linear = curve.roll_off == 0 and curve.power == 1
    if spectrum is None and is_linear and levels.max() <= 1.25 * levels.min():
        gain = levels.mean() / (curve.toe * (curve.bright - curve.dark))
        return NoiseModel.poisson_gaussian(gain, curve.dark, math.sqrt(levels.mean()))
    steps = np.arange(1 if curve.is_constant else 7 if curve.power == 1 else 9) / 6
    knots = curve.dark + (curve.bright - curve.dark) * steps**2
    variance = curve(knots[:, None]).T
    if spectrum is None:
        return NoiseModel(tuple(knots), tuple(variance))
    model = NoiseModel(tuple(knots), tuple(variance), tuple(spectrum / spectrum.max()))
    return model.amplified(spectrum[0, 0] / model.amplitude_at(np.array(FREQUENCIES))[0, 0])
