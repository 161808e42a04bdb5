"""Taking out the parts of the noise that can be measured, which leaves the random part."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.noise.clipping import clipping_limits
from boostdenoise.noise.impulses import filled_in, find_impulses
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.robust import middle
from boostdenoise.noise.spikes import without_spikes
from boostdenoise.noise.stripes import find_row_offsets, row_offsets
from boostdenoise.noise.waves import find_waves, interference

_SIDE = 1024  # To find patterns in; more would not change the verdict.
_NOTABLE = 0.1  # Of the random part.


class Cleared(NamedTuple):
    """A ``(1, C, H, W)`` image as our networks see it, and the noise that is left in it.

    `spikes` marks lone pixels that were hidden from them, and that keep the first stage's value.
    """

    noisy: Tensor
    noise: NoiseModel
    spikes: Tensor | None = None


def find_patterns(image: Tensor) -> NoiseModel:
    """The patterns of a CHW image, as a model with no random part."""
    image = middle(image, _SIDE)
    share, stuck_values = find_impulses(image)
    impulses = replace(NoiseModel.white(0), impulses=share, stuck_values=stuck_values)
    overlays = find_overlays(roughly_cleared(image, impulses))
    return replace(overlays, impulses=share, stuck_values=stuck_values)


def find_overlays(image: Tensor) -> NoiseModel:
    """The waves and stripes of a CHW image."""
    image = middle(image, _SIDE)
    found = replace(NoiseModel.white(0), waves=find_waves(image))
    image = _without_overlays(image, found)
    return replace(found, rows=find_row_offsets(image), columns=find_row_offsets(image.mT))


def roughly_cleared(image: Tensor, noise: NoiseModel) -> Tensor:
    """A CHW image without the model's patterns, as far as they show without denoising it."""
    return _without_overlays(filled_in(image, noise) if noise.impulses else image, noise)


def notable(patterns: NoiseModel, sigma: float) -> NoiseModel:
    """Without the stripes and waves that vanish beside random noise of that effective `sigma`."""

    def kept(offsets: tuple[float, ...]) -> tuple[float, ...]:
        return offsets if math.hypot(*offsets) > _NOTABLE * sigma * len(offsets) ** 0.5 else ()

    waves = tuple(wave for wave in patterns.waves if wave[2] > _NOTABLE * sigma)
    return replace(patterns, rows=kept(patterns.rows), columns=kept(patterns.columns), waves=waves)


def without_patterns(
    noisy: Tensor, noise: NoiseModel, denoise: Callable[[Tensor, NoiseModel], Tensor]
) -> Cleared:
    """`denoise` gives a quick estimate of an image of any size."""
    image, random = noisy[0], noise.random_part
    filled = filled_in(image, noise) if noise.impulses else image
    cleared = _without_overlays(filled, noise)
    if noise.impulses:
        # Told of more noise, the network does not follow the values that were merely guessed.
        estimate = denoise(cleared[None], random.amplified(2))[0]
        overlays = filled - cleared
        return Cleared((filled_in(image, noise, estimate + overlays) - overlays)[None], random)
    cleared = cleared[None]
    despiked = without_spikes(cleared, random)
    return Cleared(despiked, random, None if despiked is cleared else despiked != cleared)


def _without_overlays(image: Tensor, noise: NoiseModel) -> Tensor:
    """A CHW image less its waves and stripes."""
    if not noise.has_overlays:
        return image
    cleared = interference(image, noise.waves).neg_().add_(image) if noise.waves else image.clone()
    if noise.rows:
        cleared -= row_offsets(cleared, noise.rows)
    if noise.columns:
        cleared -= row_offsets(cleared.mT, noise.columns).mT
    limits = clipping_limits([image])
    if not any(map(math.isfinite, limits)):
        return cleared
    return map_tiles(partial(_still_saturated, *limits), image, cleared)


def _still_saturated(low: float, high: float, image: Tensor, cleared: Tensor) -> Tensor:
    """Saturated areas lost the patterns with everything else, and must not get their negative."""
    is_saturated = box_blur(((image <= low) | (image >= high)).to(image)[None], 1)[0] > 0.8
    return torch.where(is_saturated, image, cleared.clamp(low, high))
