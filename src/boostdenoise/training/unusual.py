"""Scenes on which the refiner's usual habits would mislead it, and which photographs seldom are."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur
from boostdenoise.training.corruption import torch_generator
from boostdenoise.training.samples import Example


def _flattened(clean: Tensor, rng: np.random.Generator) -> Tensor:
    return clean.lerp(clean.mean(), float(rng.choice([0.9, 1])))


def _repeated(clean: Tensor, rng: np.random.Generator) -> Tensor:
    rows, columns = (torch.arange(clean.shape[-1]) % int(n) for n in rng.integers(6, 28, 2))
    return clean.lerp(clean[:, rows][:, :, columns], rng.uniform(0.2, 1))


def _grain(planes: int, side: int, rng: np.random.Generator) -> Tensor:
    white = torch.randn(1, planes, side, side, generator=torch_generator(rng))
    grain = white.lerp(box_blur(white, 1), rng.uniform(0, 0.9))
    return grain[0] / grain.std()


def _sandy(clean: Tensor, sigma: float, rng: np.random.Generator) -> Tensor:
    """Fine texture everywhere, which looks like more noise than the caller stated."""
    grain = _grain(1, clean.shape[-1], rng) * sigma * rng.uniform(0.15, 0.5)
    return clean.lerp(clean.mean(), rng.uniform(0, 0.8)) + grain


def _ragged(clean: Tensor, rng: np.random.Generator) -> Tensor:
    """Edges that are not quite straight, which similar patches would iron out."""
    grid = F.affine_grid(torch.eye(2, 3)[None], [1, *clean.shape], align_corners=False)
    side = clean.shape[-1]
    grid += _grain(2, side, rng).permute(1, 2, 0) * rng.uniform(0.1, 0.6) / side
    return F.grid_sample(clean[None], grid, "bicubic", "reflection", align_corners=False)[0]


def sometimes_unusual(example: Example, rng: np.random.Generator) -> Example:
    """A square example as it is or, now and then, its white noise on an unusual scene."""
    clean, noisy, noise = example
    is_white = noise.is_uniform and noise.spectrum is None and np.isinf(noise.clip).all()
    if not is_white or rng.random() > 0.3:
        return example
    kinds = (
        lambda: _flattened(clean, rng),
        lambda: _repeated(clean, rng),
        lambda: _sandy(clean, noise.deviation(noisy), rng),
        lambda: _ragged(clean, rng),
    )
    scene = kinds[rng.choice(len(kinds), p=[0.15, 0.15, 0.25, 0.45])]()
    return Example(scene, noisy - clean + scene, noise)
