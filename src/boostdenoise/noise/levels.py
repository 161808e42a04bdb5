"""A level of noise that varies over the image, as after shading correction."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from boostdenoise.noise.blocks import BANDS, COUNTS, Blocks
from boostdenoise.noise.model import NoiseModel

_KNOTS, _BRIGHTNESS_KNOTS = 11, 6
_MOST_BLOCKS, _FEWEST_BLOCKS = 1000, 60
_SPREAD = 0.14  # The standard error of a block's log variance.
_STIFFNESS, _TENSION = 0.35, 0.01
_LEAST_RANGE = 1.3  # From the calmest tenth of the image to the noisiest.
# Over a level that follows brightness alone: in mean log-likelihood, and in units of the misfit
# that remains. Texture varies over the image too, but not smoothly.
_LEAST_IMPROVEMENT, _LEAST_RELATIVE_IMPROVEMENT = 0.3, 2.1
_LEAST_MISFIT = 0.5  # Chance alone leaves 0.2, so with less nothing can improve by enough.
_GRID = 32


def fit_levels(blocks: Blocks, model: NoiseModel) -> np.ndarray | None:
    """A grid of factors on the deviation, or None if brightness explains the level as well.

    `model` is the best one without such a grid. A camera's own smoothing, which couples the
    channels, follows the scene and would pass for a level.
    """
    if len(blocks) < _FEWEST_BLOCKS or model.couples_channels:
        return None
    if len(blocks) > _MOST_BLOCKS:
        blocks = blocks[np.random.default_rng(0).permutation(len(blocks))[:_MOST_BLOCKS]]
    amplitude = model.amplitude_at(BANDS)[0]
    energy = blocks.power.mean((1, 2)) / amplitude**2
    finest = max(2, np.flatnonzero(amplitude > 0.25 * amplitude.max())[-1])
    fine, coarse = (
        np.average(energy[:, bands], 1, COUNTS[bands])
        for bands in (slice(finest - 1, finest + 1), slice(max(finest - 3, 0), finest - 1))
    )
    measured = torch.from_numpy(np.log(fine)).float()
    # Texture is stronger in the coarse bands. Where it shows, a block gives only an upper bound.
    texture = np.maximum(coarse / fine - 1.25, 0) + np.maximum(blocks.kurtosis - 4.5, 0) / 2
    doubt = torch.from_numpy(np.hypot(_SPREAD, 1.2 * texture)).float()
    brightness = torch.from_numpy(blocks.mean.mean(1).argsort().argsort() / len(blocks)).float()
    curve = model.variance_at(torch.from_numpy(blocks.mean.T[:, None])).mean(0).add(1e-14).log()
    by_brightness = _hats(brightness, _BRIGHTNESS_KNOTS)
    smooth = _roughness(_BRIGHTNESS_KNOTS, 1)
    plain_misfit = min(
        _lower_envelope(by_brightness, smooth, rest, doubt)[1]
        for rest in (measured, measured - curve[0])
    )
    if plain_misfit < _LEAST_MISFIT:
        return None
    by_place = _hats_2d(*torch.from_numpy(blocks.position).float().T)
    weights, misfit = _lower_envelope(
        torch.cat([by_place, by_brightness], 1),
        torch.block_diag(_bending() * len(blocks) / _MOST_BLOCKS, len(blocks) * smooth / 3),
        measured,
        doubt,
    )
    centres = (torch.arange(_GRID) + 0.5) / _GRID
    grid = _hats_2d(*torch.cartesian_prod(centres, centres).T) @ weights[: _KNOTS**2]
    seen = (by_place @ weights[: _KNOTS**2])[texture < 0.2]
    least = max(_LEAST_IMPROVEMENT, _LEAST_RELATIVE_IMPROVEMENT * misfit)
    if len(seen) < _FEWEST_BLOCKS // 2 or plain_misfit - misfit < least:
        return None
    if float(seen.quantile(0.9) - seen.quantile(0.1)) < 2 * np.log(_LEAST_RANGE):
        return None
    variance = grid.clamp_max(seen.max() + 0.3).exp().view(_GRID, _GRID).numpy()
    return np.asarray(np.sqrt(variance / variance.mean()))


def _hats(positions: Tensor, count: int) -> Tensor:
    """The weights that interpolate `count` knots, from 0 to 1, at each position."""
    return (1 - (positions[:, None] * (count - 1) - torch.arange(count)).abs()).clamp_min(0)


def _hats_2d(down: Tensor, across: Tensor) -> Tensor:
    return (_hats(down, _KNOTS)[:, :, None] * _hats(across, _KNOTS)[:, None]).flatten(1)


def _roughness(count: int, order: int) -> Tensor:
    differences = torch.eye(count).diff(order, 0)
    return differences.T @ differences


def _bending() -> Tensor:
    """The energy of a thin plate under slight tension, as a quadratic form of its knots."""
    same, slope, bend = torch.eye(_KNOTS), _roughness(_KNOTS, 1), _roughness(_KNOTS, 2)
    along = _STIFFNESS * bend + _TENSION * slope
    terms = (along, same), (same, along), (2 * _STIFFNESS * slope, slope)
    return reduce(torch.add, (torch.kron(*term) for term in terms)) / _SPREAD**2


def _lower_envelope(
    basis: Tensor, penalty: Tensor, measured: Tensor, doubt: Tensor
) -> tuple[Tensor, float]:
    """Weights of a fit that the measurements may exceed by `doubt`, and its mean misfit."""
    precision = doubt**-2
    for _ in range(6):
        normal = basis.T @ (precision[:, None] * basis) + penalty + 1e-2 * torch.eye(len(penalty))
        weights = torch.linalg.solve(normal, basis.T @ (precision * (measured - measured.mean())))
        residual = measured - measured.mean() - basis @ weights
        scale = torch.where(residual > 0, doubt, _SPREAD)
        precision = 1 / (scale**2 + residual**2 / 4)  # Student's t.
    return weights, float(2 * ((residual / scale).square() / 4).log1p().mean())
