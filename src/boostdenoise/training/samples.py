"""Random training examples: a clean crop, its noisy copy, and what is known of the noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import luminance
from boostdenoise.arrays.filters import orient, random_crop
from boostdenoise.noise.estimation import estimate_model
from boostdenoise.noise.model import NoiseModel
from boostdenoise.training.camera import shoot
from boostdenoise.training.corruption import (
    corrupt,
    log_uniform,
    misjudged,
    sensor_noise,
    torch_generator,
    white_noise,
)
from boostdenoise.training.scenes import draw_scene

# White noise, other noise whose model is known, and noise that is known only by its estimate.
_SHARES = (0.58, 0.14, 0.28)
_SCENE_SHARE = 0.16
_CROPS_PER_SCENE = 5
_GREY_SHARE_OF_WHITE = 0.7  # Grey is the harder case: colour has three samples of each edge.
_GREY_SHARE_OF_SENSOR = 0.4
_SHOT_SIDE = 320  # The estimate needs more than a crop to be as good as it is in use.
_ROUNDING = 0.3 / 255


class Example(NamedTuple):
    """CHW images in [0, 1], with the noise model that a network is given."""

    clean: Tensor
    noisy: Tensor
    noise: NoiseModel

    def crop(self, side: int, rng: np.random.Generator) -> "Example":
        clean, noisy = _turned_crop(torch.stack([self.clean, self.noisy]), side, rng)
        return Example(clean, noisy, self.noise)


#: ``draw(count, side, rng)``
DrawExamples = Callable[[int, int, np.random.Generator], list[Example]]


def _turned_crop(image: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    return orient(random_crop(image, side, rng), int(rng.integers(8)))


def view(image: Tensor, side: int, zoom: float, rng: np.random.Generator) -> Tensor:
    crop = _turned_crop(image, round(side / zoom), rng).float()
    if crop.shape[-1] != side:
        crop = F.interpolate(crop[None], side, mode="bicubic", antialias=True)[0].clamp(0, 1)
    if rng.random() < 0.25:
        crop = crop[rng.permutation(len(crop))]
    return 1 - crop if rng.random() < 0.08 else crop


def _sometimes_grey(image: Tensor, share: float, rng: np.random.Generator) -> Tensor:
    return luminance(image) if len(image) == 3 and rng.random() < share else image


def _with_white_noise(source: Tensor, side: int, rng: np.random.Generator) -> Example:
    # Shrinking hides a photograph's own noise.
    zoom = 1 if rng.random() < 0.35 else log_uniform(rng, 0.45, 1.4)
    clean = _sometimes_grey(view(source, side, zoom, rng), _GREY_SHARE_OF_WHITE, rng)
    noise = white_noise(rng)
    return Example(clean, corrupt(clean, noise, rng), noise)


def _enlarged(source: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """Most sensors are finer than their lens."""
    return view(source, side, log_uniform(rng, 0.8, 3), rng)


def partly_defocused(scene: Tensor, rng: np.random.Generator) -> Tensor:
    """A full-size picture nearly always has plain areas, where a small crop of one has none."""

    def spread(coarse: Tensor) -> Tensor:
        return F.interpolate(coarse[None], scene.shape[-1], mode="bicubic")[0]

    relief = spread(torch.randn(1, 4, 4, generator=torch_generator(rng)))
    depth = (relief - relief[:, ::8, ::8].quantile(rng.uniform(0.55, 0.8))) * 4 + 0.5
    backdrop = spread(F.adaptive_avg_pool2d(scene, int(rng.integers(3, 12))))
    return scene.lerp(backdrop, depth.clamp(0, 1)).clamp(0, 1)


def _with_sensor_noise(scene: Tensor, rng: np.random.Generator) -> Example:
    clean = _sometimes_grey(scene, _GREY_SHARE_OF_SENSOR, rng)
    if rng.random() < 0.5:
        clean = clean ** rng.uniform(1, 2.5)  # Noisy pictures tend to be dark ones.
    noise = sensor_noise(rng, len(clean))
    return Example(clean, corrupt(clean, noise, rng), misjudged(noise, rng))


def _with_estimated_noise(source: Tensor, side: int, rng: np.random.Generator) -> Example:
    """An image and its estimated noise, from which networks learn to allow for the errors.

    The estimate is seldom far off. If it often were, they would learn to go by the look of these
    particular noises instead, and would take a real camera's for texture.
    """
    kind = rng.choice(["camera", "sensor", "faint"], p=[0.7, 0.27, 0.03])
    scene = _enlarged(source, side, rng)
    if rng.random() < 0.95:
        scene = partly_defocused(scene, rng)
    if kind == "camera":
        clean, noisy = shoot(scene.expand(3, -1, -1), rng)
        if len(source) == 1 or rng.random() < 0.1:
            clean, noisy = luminance(clean), luminance(noisy)
    elif kind == "sensor":
        clean, noisy, _ = _with_sensor_noise(scene, rng)
    else:  # Here the estimate can take texture for noise.
        clean = _sometimes_grey(view(source, side, 1, rng), _GREY_SHARE_OF_SENSOR, rng)
        noisy = corrupt(clean, NoiseModel.white(log_uniform(rng, _ROUNDING, 20 / 255)), rng)
    noise = estimate_model([noisy])
    is_faint = noise.deviation(noisy) < _ROUNDING
    return Example(clean, noisy, NoiseModel.white(_ROUNDING) if is_faint else noise)


@dataclass
class SyntheticExamples:
    """Crops of clean photographs and of synthetic scenes, with noise drawn afresh each time."""

    photographs: Sequence[Tensor]

    def __call__(self, count: int, side: int, rng: np.random.Generator) -> list[Example]:
        sources = self._sources(rng)
        white, known, estimated = rng.multinomial(count, _SHARES)
        examples = [_with_white_noise(next(sources), side, rng) for _ in range(white)]
        examples += [
            _with_sensor_noise(_enlarged(next(sources), side, rng), rng) for _ in range(known)
        ]
        shot_side = max(_SHOT_SIDE, side)
        for index in range(estimated):
            if index % round((shot_side / side) ** 2) == 0:
                shot = _with_estimated_noise(next(sources), shot_side, rng)
            examples.append(shot.crop(side, rng))
        return [examples[index] for index in rng.permutation(count)]

    def _sources(self, rng: np.random.Generator) -> Iterator[Tensor]:
        def photograph() -> Tensor:
            return self.photographs[int(rng.integers(len(self.photographs)))]

        scenes: list[Tensor] = []
        while True:
            if rng.random() < _SCENE_SHARE:
                scenes = scenes or [draw_scene(photograph(), rng)] * _CROPS_PER_SCENE
                yield scenes.pop()
            else:
                yield photograph()


@dataclass
class PairedExamples:
    """Crops of a user's own noisy and clean pairs."""

    pairs: Sequence[Example]

    def __call__(self, count: int, side: int, rng: np.random.Generator) -> list[Example]:
        return [self.pairs[i].crop(side, rng) for i in rng.integers(len(self.pairs), size=count)]
