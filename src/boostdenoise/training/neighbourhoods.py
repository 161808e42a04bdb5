"""Noisy series after alignment, as the fusion network meets them in use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from boostdenoise.arrays.filters import orient
from boostdenoise.devices import fast_precision
from boostdenoise.files.datasets import image_paths
from boostdenoise.networks.cues import NoiseCues, read_cues
from boostdenoise.networks.fusion import Aligned
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.series import REACH
from boostdenoise.stage_two.series.alignment import align, nearest_planes
from boostdenoise.training.corruption import corrupt, misjudged, sensor_noise, white_noise
from boostdenoise.training.data import read_photographs
from boostdenoise.training.feeding import Batch, drawn
from boostdenoise.training.footage import Footage

SIDE = 96
_TARGETS = 3  # For each series, which share the cost of its single-image estimates.


class Neighbourhood(NamedTuple):
    """A clean plane, the noisy planes around it, and what is said of its noise."""

    clean: Tensor
    planes: Aligned
    cues: NoiseCues


def _noisy(clean: Tensor, rng: np.random.Generator) -> tuple[Tensor, NoiseModel]:
    """Noisy planes, and the model that is told. Some share part of their noise, or all of it."""
    is_white = rng.random() < 0.65
    noise = white_noise(rng) if is_white else sensor_noise(rng, clean.shape[1])
    noise = replace(noise, clip=(-np.inf, np.inf))  # Its bias is dealt with outside the network.
    noisy = torch.stack([corrupt(plane, noise, rng) for plane in clean])
    if rng.random() < 0.08:
        fixed = rng.uniform(0.1, 1)
        noisy = clean + (1 - fixed) ** 0.5 * (noisy - clean) + fixed**0.5 * (noisy - clean)[0]
    return noisy, noise if is_white and rng.random() < 0.7 else misjudged(noise, rng)


def _draw(photographs: Sequence[Tensor], rng: np.random.Generator) -> list[Neighbourhood]:
    """A few from one series, each with twice `REACH` neighbours."""
    shape = 2 * REACH + 1, 3 if rng.random() < 0.2 else 1, SIDE
    clean = Footage(photographs, shape, rng).draw()
    noisy, noise = _noisy(clean, rng)
    if rng.random() < 0.03:  # Frames that a recorder wrote more than once.
        repeated = torch.arange(len(clean)) // (copies := int(rng.integers(2, 6))) * copies
        clean, noisy = clean[repeated], noisy[repeated]
    with torch.no_grad(), fast_precision(noisy.device):
        single = bundled(UTransformer, noisy.device)(noisy, noise)
    cues = read_cues(noisy, noise)
    cases = []
    for target in rng.choice(len(clean), _TARGETS, replace=False).tolist():
        near = torch.tensor(nearest_planes(target, len(clean)))
        planes = align(noisy[near], single[near], cues.level[near], near - target)
        own_cues = NoiseCues(*(cue[near[:1]] for cue in cues))
        cases.append(Neighbourhood(clean[near[:1]], planes, own_cues))
    return cases


class Neighbourhoods:
    """A stock to draw crops from, as making one costs more than learning from it."""

    def __init__(self, folder: Path, series: int, seed: int, workers: int) -> None:
        draw = partial(_draw, read_photographs(image_paths(folder)))
        made = tqdm(drawn(draw, range(series), seed, 0, workers), "series", series, disable=None)
        self._stock: list[Neighbourhood] = list(chain.from_iterable(made))

    def draw_batch(self, size: int, side: int, rng: np.random.Generator) -> Batch:
        """The clean planes, the fields of `Aligned`, and the cues; all grey or all in colour."""
        side = min(side, SIDE)
        shape = self._stock[rng.integers(len(self._stock))].clean.shape
        alike = [case for case in self._stock if case.clean.shape == shape]
        kept = rng.choice([2, 3, 4, 5, 7, 9, 9, 9])  # Short series have fewer planes.
        crops = []
        for index in rng.integers(len(alike), size=size):
            clean, planes, cues = alike[index]
            corner, view = 2 * rng.integers((SIDE - side) // 2 + 1, size=2), int(rng.integers(8))
            tensors = clean, *(field[:, :kept] for field in planes), *cues
            crops.append([_crop(x, corner, side, view) if x.ndim > 2 else x for x in tensors])
        return tuple(torch.cat(parts) for parts in zip(*crops, strict=True))


def _crop(image: Tensor, corner: np.ndarray, side: int, view: int) -> Tensor:
    top, left, side = (n * image.shape[-1] // SIDE for n in (*corner, side))
    return orient(image[..., top : top + side, left : left + side], view)
