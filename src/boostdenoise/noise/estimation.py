"""Estimating a noise model from noisy images alone."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from boostdenoise.noise.blocks import SIDE, Blocks, sample_blocks
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.familiar import fit_blocks
from boostdenoise.noise.grain import with_grain
from boostdenoise.noise.graphics import noise_beneath_print
from boostdenoise.noise.impulses import salt_and_pepper
from boostdenoise.noise.levels import fit_levels
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import find_patterns, notable, roughly_cleared
from boostdenoise.noise.photons import photon_counts
from boostdenoise.noise.robust import MEDIAN_MAGNITUDE, middle

_DETAIL_SIDE = 512


def estimate_model(images: Sequence[Tensor]) -> NoiseModel:
    """One model for CHW images, all grey or all RGB, whose values span about 0 to 1."""
    typical = images[len(images) // 2]
    if counts := photon_counts(typical):
        return counts
    if min(min(image.shape[-2:]) for image in images) < SIDE + 4:
        return NoiseModel.white(finest_detail(images))
    limits = clipping_limits(images)
    blocks = sample_blocks(images, limits)
    if blocks.is_print.mean() > 0.5 and not salt_and_pepper(typical):
        return _beneath_print(images, blocks, limits)
    patterns = find_patterns(typical)
    # Clearing passes over whole images, and the faintest stripes would not change the blocks.
    if patterns.has_patterns and notable(patterns, finest_detail([typical])).has_patterns:
        images = [roughly_cleared(image, patterns) for image in images]
        limits = clipping_limits(images)
        blocks = sample_blocks(images, limits)
    random = _random_part(images, _without_print(blocks), limits)
    return random.with_patterns_of(notable(patterns, random.effective_sigma(typical)))


def _without_print(blocks: Blocks) -> Blocks:
    return blocks[~blocks.is_print] if 0 < blocks.is_print.mean() < 1 else blocks


def _beneath_print(
    images: Sequence[Tensor], blocks: Blocks, limits: tuple[float, float]
) -> NoiseModel:
    """What the blank paper shows, unless the blocks that seem blank are print as well."""
    grey = torch.from_numpy(blocks.pixels[blocks.is_print].mean(1))
    beneath = noise_beneath_print(grey) * math.sqrt(blocks.mean.shape[1])
    blank = _random_part(images, _without_print(blocks), limits)
    if beneath / 2 < blank.deviation(blocks.mean) < 1.3 * beneath:
        return blank
    white = NoiseModel.white(min(beneath, finest_detail(images)), limits)
    return _within_finest_detail(white, blocks)


def _random_part(
    images: Sequence[Tensor], blocks: Blocks, limits: tuple[float, float]
) -> NoiseModel:
    model = fit_blocks(blocks, limits)
    if (levels := fit_levels(blocks, model)) is not None:
        return replace(fit_blocks(blocks.evened(levels), limits), levels=tuple(levels))
    grainy = with_grain(model, images, limits)
    return _within_finest_detail(grainy, blocks) if grainy.is_white else grainy


def _within_finest_detail(model: NoiseModel, blocks: Blocks) -> NoiseModel:
    """A white model, unless the blocks' very finest detail is too weak to hold so much noise.

    Steep slopes and strong edges leak into every band of a block, but not into high differences.
    Where the bands hold little else, they say nothing of the noise.
    """
    usable = np.flatnonzero(blocks.clipped_share <= np.median(blocks.clipped_share))
    blocks = blocks[usable[:: len(usable) // 200 + 1]]
    detail = np.abs(np.diff(np.diff(blocks.pixels.mean(1), 4, 1), 4, 2)).mean((1, 2))
    bound = detail * math.sqrt(math.pi / 2 * blocks.mean.shape[1]) / math.comb(8, 4)
    expected = model.variance_at(torch.from_numpy(blocks.mean.T[:, None])).mean(0)[0].sqrt()
    leaking = 0.15 * np.sqrt(blocks.power[..., 2].mean((1, 2)))
    if np.median(bound / np.maximum(expected.numpy(), leaking)) > 0.8:
        return model
    return replace(NoiseModel.white(float(np.median(bound))), clip=model.clip)


def finest_detail(images: Sequence[Tensor]) -> float:
    """Donoho's median estimate: an upper bound on white noise that needs no blocks."""
    details = []
    for image in (middle(image, _DETAIL_SIDE) for image in images):
        for axis in (-1, -2):
            if image.shape[axis] > 1:
                image = image.diff(dim=axis) / math.sqrt(2)
        details.append(image.abs().flatten())
    pooled = torch.cat(details)
    sample = pooled[:: len(pooled) // 50_000 + 1]
    return float(sample.median()) / MEDIAN_MAGNITUDE if len(sample) > 8 else 0.0
