"""Random training examples: a clean crop, its noisy copy, and what is known of the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.images.colour import luminance
from boostdenoise.images.filters import orient, random_crop
from boostdenoise.noise.model import NoiseModel
from boostdenoise.training.corruption import (
    corrupt,
    log_uniform,
    misjudged,
    sensor_noise,
    white_noise,
)

_WHITE_SHARE = 0.68
_GREY_SHARE_OF_WHITE = 0.7  # Grey is the harder case: colour has three samples of each edge.
_GREY_SHARE_OF_SENSOR = 0.33


class Example(NamedTuple):
    """CHW images in [0, 1], with the noise model that a network is given."""

    clean: Tensor
    noisy: Tensor
    noise: NoiseModel


def _turned_crop(image: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    return orient(random_crop(image, side, rng), int(rng.integers(8)))


@dataclass
class SyntheticExamples:
    """Crops of clean photographs and of synthetic scenes, with noise drawn afresh each time."""

    photographs: Sequence[Tensor]
    scenes: Sequence[Tensor] = ()
    scene_share: float = 0.15

    def __call__(self, side: int, rng: np.random.Generator) -> Example:
        is_white = rng.random() < _WHITE_SHARE
        # Shrinking hides a photograph's own noise. Enlarging imitates a sensor finer than its lens.
        zoom = log_uniform(rng, 0.55, 1.3) if is_white else log_uniform(rng, 0.7, 3)
        clean = self._crop(side, 1 if is_white and rng.random() < 0.5 else zoom, rng)
        if len(clean) == 3 and rng.random() < (
            _GREY_SHARE_OF_WHITE if is_white else _GREY_SHARE_OF_SENSOR
        ):
            clean = luminance(clean)
        if is_white:
            noise = white_noise(rng)
            return Example(clean, corrupt(clean, noise, rng), noise)
        if rng.random() < 0.5:
            clean = clean ** rng.uniform(1, 2.5)  # Noisy pictures tend to be dark ones.
        noise = sensor_noise(rng, len(clean))
        return Example(clean, corrupt(clean, noise, rng), misjudged(noise, rng))

    def _crop(self, side: int, zoom: float, rng: np.random.Generator) -> Tensor:
        pool = self.scenes if self.scenes and rng.random() < self.scene_share else self.photographs
        crop = _turned_crop(pool[int(rng.integers(len(pool)))], round(side / zoom), rng).float()
        if crop.shape[-1] != side:
            crop = F.interpolate(crop[None], side, mode="bicubic", antialias=True)[0].clamp(0, 1)
        return crop.flip(0) if rng.random() < 0.2 else crop


@dataclass
class PairedExamples:
    """Crops of a user's own noisy and clean pairs."""

    pairs: Sequence[Example]

    def __call__(self, side: int, rng: np.random.Generator) -> Example:
        pair = self.pairs[int(rng.integers(len(self.pairs)))]
        clean, noisy = _turned_crop(torch.stack([pair.clean, pair.noisy]), side, rng)
        return Example(clean, noisy, pair.noise)
