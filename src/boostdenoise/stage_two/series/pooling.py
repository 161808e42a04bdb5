"""Averaging a noisy plane with its aligned neighbours, wherever they show the same thing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import pad_to_multiple
from boostdenoise.arrays.tiles import Window, cut, map_tiles, windows
from boostdenoise.devices import fast_precision
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.fusion import Fused, Fusion
from boostdenoise.networks.saving import bundled
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.estimate import is_noiseless
from boostdenoise.stage_two.series.alignment import align, nearest_planes
from boostdenoise.stage_two.series.flow import find_shift
from boostdenoise.stage_two.series.light import foreign_light
from boostdenoise.stage_two.series.remaining import remaining_noise

_UNLIKE = 2.5  # A ratio of two planes' noise beyond any that the fusion network was trained on.
# A plane goes on alone if more of its noise's variance would be left, as among copies of itself,
# or if no neighbour weighs this much beside it, as among other scenes that match only where flat.
_MOST_REMAINING, _LEAST_LIKENESS = 0.8, 0.35


class Member(NamedTuple):
    """A plane of a series, and the estimate of it from itself alone."""

    image: Cleared
    single: Tensor


def pool(members: Sequence[Member], index: int) -> Cleared:
    """One plane with less noise; or the plane itself, if its neighbours have little to add."""
    image = members[index].image
    near = [i for i in nearest_planes(index, len(members)) if _are_alike(image, members[i].image)]
    if len(near) < 2:
        return image
    planes, distance = [members[i] for i in near], image.noisy.new_tensor(near) - index
    tiles, likenesses = iter(_tiles_that_follow_the_scene(planes)), []

    def on_tile(own: Tensor) -> tuple[Tensor, ...]:
        fused = _fused(planes, next(tiles), distance)
        weights = fused.weights[0, :, 1]
        likenesses.append((2 * weights[1:] / (weights[1:] + weights[0] + 1e-9)).mean((1, 2)))
        maps = fused.noisy, F.interpolate(fused.remaining, scale_factor=2)
        return tuple(x[..., : own.shape[-2], : own.shape[-1]] for x in maps)

    noisy, remaining = map_tiles(on_tile, image.noisy)
    likeness = torch.stack(likenesses).mean(0).max()
    if remaining.mean() > _MOST_REMAINING or likeness < _LEAST_LIKENESS:
        return image
    noisy = restore_brightness(noisy, image.noisy, image.noise)
    unclipped = replace(image.noise, clip=(-math.inf, math.inf))
    return image._replace(noisy=noisy, noise=remaining_noise(unclipped, remaining))


def _are_alike(image: Cleared, other: Cleared) -> bool:
    ours, theirs = (plane.noise.deviation(plane.noisy) for plane in (image, other))
    return not is_noiseless(image) and ours / _UNLIKE < theirs < ours * _UNLIKE


def _tiles_that_follow_the_scene(planes: Sequence[Member]) -> list[list[Window]]:
    """For each tile of the first plane, the window of each plane that shows most of the same."""
    size, tiles = planes[0].single.shape[-2:], windows(planes[0].single)
    if len(tiles) == 1:
        return [tiles * len(planes)]
    small = [F.avg_pool2d(p.single.mean(1, keepdim=True), 4, ceil_mode=True) for p in planes]
    shifts = (4 * find_shift(small[0], torch.cat(small))).flip(1).flatten(1).long().tolist()

    def moved(span: slice, shift: int, side: int) -> slice:
        shift = min(max(shift, -span.start), side - span.stop)
        return slice(span.start + shift, span.stop + shift)

    return [
        [(moved(rows, down, size[0]), moved(columns, across, size[1])) for down, across in shifts]
        for rows, columns in tiles
    ]


def _fused(planes: Sequence[Member], tiles: Sequence[Window], distance: Tensor) -> Fused:
    """The mean of one window of each plane, padded to a multiple of eight."""
    noisy, single, cues = [], [], []
    for (image, estimate), tile in zip(planes, tiles, strict=True):
        noise = image.noise.within(tile, image.noisy.shape)
        shown, known = (pad_to_multiple(cut(x, tile), 8) for x in (image.noisy, estimate))
        noisy.append(shown - _clipping_bias(known, noise))
        single.append(known)
        # Read off noisy values, the level would rise at each photon and so lower its weight.
        cues.append(read_cues(known, noise))
    level = torch.cat([cue.level for cue in cues])
    aligned = align(torch.cat(noisy), torch.cat(single), level, distance)
    with fast_precision(level.device):
        fused = bundled(Fusion, level.device)(aligned, cues[0].spectrum)
    return fused._replace(noisy=fused.noisy - foreign_light(aligned, fused.weights))


def _clipping_bias(clean: Tensor, noise: NoiseModel) -> Tensor | float:
    """How far clipping moves the mean of noisy values. No number of planes averages that out."""
    bias: Tensor | float = 0.0
    for limit, sign in zip(noise.clip, (1, -1), strict=True):
        if math.isfinite(limit):
            deviation = noise.variance_at(clean).sqrt() + 1e-12
            gap = (sign * (clean - limit) / deviation).clamp_min(0)
            density = (-gap.square() / 2).exp() / math.sqrt(2 * math.pi)
            bias = bias + sign * deviation * (density - gap * torch.special.ndtr(-gap))
    return bias
