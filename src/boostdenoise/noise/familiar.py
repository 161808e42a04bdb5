"""Cameras' and microscopes' noise: a variance curve, and a spectrum alike in all directions."""

import math
from dataclasses import replace

import numpy as np

from boostdenoise.noise.blocks import Blocks
from boostdenoise.noise.curve import Curve
from boostdenoise.noise.developed import developed_power, is_developed
from boostdenoise.noise.floor import FEWEST_BLOCKS, find_floors
from boostdenoise.noise.model import FREQUENCIES, NoiseModel
from boostdenoise.noise.texture import noise_beneath

_SILENT = 2e-14
# Growth in power into the coarsest band and the next, as from a blur of 1.1 pixels. A floor that is
# softer is more likely a scene out of focus than noise, and its coarse bands count the less.
_STEEPEST = np.array([4, 10])


def fit_blocks(blocks: Blocks, limits: tuple[float, float]) -> NoiseModel:
    """The model of the blocks of an image whose values were cut off at `limits`."""
    if np.median(blocks.power.mean((1, 2, 3))) < _SILENT:
        return NoiseModel.white(0)
    is_unclipped = blocks.clipped_share < 0.03
    if max(FEWEST_BLOCKS, 0.05 * len(blocks)) <= is_unclipped.sum() < len(blocks):
        model = _fit(blocks[is_unclipped])
        if model.spectrum is None and model.is_uniform and _reaches_limits(model, blocks):
            return replace(model, clip=limits)
    # Otherwise the model describes the noise as it is after clipping, which keeps mean brightness.
    return _fit(blocks)


def _reaches_limits(model: NoiseModel, blocks: Blocks) -> bool:
    """Whether half-clipped blocks keep a third of the variance, where photon noise would fade."""
    fine = blocks.power[np.abs(blocks.clipped_share - 0.5) < 0.2, ..., -2:]
    return not len(fine) or np.median(fine.mean((1, 2, 3))) > 0.15 * model.deviation() ** 2


def _fit(blocks: Blocks) -> NoiseModel:
    level, floor = find_floors(blocks)
    noise = noise_beneath(floor)
    if is_developed(floor):
        return _tabulate(floor.curve, _spectrum(developed_power(floor, noise.power)))
    if not (noise.follows_brightness or floor.curve.is_constant):
        floor, noise = level, noise_beneath(level)
    if noise.is_white:
        power = noise.power[:, -2:].mean()
        return _tabulate(replace(floor.curve, level=floor.curve.level * power), None)
    softness = np.prod(np.maximum(noise.power[0, :2] / noise.power[0, 1:3] / _STEEPEST, 1))
    return _tabulate(floor.curve, _spectrum(noise.power / softness ** np.array([2, 2, 1, 0, 0])))


def _spectrum(power: np.ndarray) -> np.ndarray:
    amplitude = np.sqrt(np.maximum(power, 2.5e-5 * power.max()))
    # The coarsest band cannot be measured. Noise that still grows towards it is levelling off.
    coarsest = amplitude[:, 0] * np.sqrt(np.maximum(amplitude[:, 0] / amplitude[:, 1], 1))
    return np.column_stack([coarsest, amplitude])


def _tabulate(curve: Curve, spectrum: np.ndarray | None) -> NoiseModel:
    """Turn a curve, and amplitudes relative to it, into a model."""
    levels = np.atleast_1d(curve.level)
    is_plain = spectrum is None and levels.max() <= 1.25 * levels.min()
    if is_plain and curve.is_constant:
        return NoiseModel.white(math.sqrt(levels.mean()))
    if is_plain and curve.roll_off == 0 and curve.power == 1:
        gain = levels.mean() / (curve.toe * (curve.bright - curve.dark))
        return NoiseModel.poisson_gaussian(gain, curve.dark, math.sqrt(levels.mean()))
    steps = np.arange(1 if curve.is_constant else 7 if curve.power == 1 else 9) / 6
    knots = curve.dark + (curve.bright - curve.dark) * steps**2
    variance = curve(knots[:, None]).T
    if spectrum is None:
        return NoiseModel(tuple(knots), tuple(variance))
    model = NoiseModel(tuple(knots), tuple(variance), tuple(spectrum / spectrum.max()))
    return model.amplified(spectrum[0, 0] / model.amplitude_at(np.array(FREQUENCIES))[0, 0])
