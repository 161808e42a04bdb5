"""Dividing an image into the parts that are denoised separately.

Red, green and blue show the same edges, and gain much from being denoised together. Fluorescence
channels would bleed into each other, and the colours of a raw mosaic would be taken for noise.
Copies of one channel would pass for separate measurements.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch

from boostdenoise.arrays.colour import to_opponent
from boostdenoise.arrays.sampling import PATCH, binned, finest_level, gradients, sample_patches

_BIN = 4


class Part(NamedTuple):
    """One channel or three from `first` on, and of a mosaic the pixels of one 2×2 `site`."""

    first: int
    channels: int = 1
    site: tuple[int, int] | None = None

    def of(self, image: np.ndarray) -> np.ndarray:
        """A view of a CHW image."""
        channels = image[self.first : self.first + self.channels]
        return channels if self.site is None else channels[:, self.site[0] :: 2, self.site[1] :: 2]


def divide(
    images: Sequence[np.ndarray], hidden: Sequence[np.ndarray], alpha: bool | None, rgb: bool | None
) -> list[Part]:
    """The parts of a series of CHW images, less their `hidden` pixels. Opacity belongs to none.

    `alpha` and `rgb` say whether the last channel is opacity, and whether three are colours. Where
    they are None, the images decide.
    """
    channels, *size = images[0].shape
    if min(size) < PATCH // 2:  # Too small to tell.
        alpha = channels in (2, 4) and np.ptp(images[0][-1]) == 0 if alpha is None else alpha
        return _parts(channels - alpha, rgb is not False)
    patches = _visible_patches(images, hidden)
    if alpha is None:
        alpha = channels in (2, 4) and _is_opacity(patches[:, -1])
    channels -= alpha
    if channels == 1 and _is_mosaic(patches[:, 0]):
        return [Part(0, 1, site) for site in ((0, 0), (0, 1), (1, 0), (1, 1))]
    if channels == 3 and rgb is None:
        rgb = not (_has_copies(patches[:, :3]) or _are_unrelated(patches[:, :3]))
    return _parts(channels, bool(rgb))


def _parts(channels: int, rgb: bool) -> list[Part]:
    return [Part(0, 3)] if rgb and channels == 3 else list(map(Part, range(channels)))


def _visible_patches(images: Sequence[np.ndarray], hidden: Sequence[np.ndarray]) -> np.ndarray:
    """Patches in which each hidden pixel holds the mean of the others."""
    patches, gaps = sample_patches(images), sample_patches(hidden) > 0
    patches[gaps] = 0
    visible = np.maximum((~gaps).sum((2, 3), keepdims=True), 1)
    return np.where(gaps, patches.sum((2, 3), keepdims=True) / visible, patches)


def _is_opacity(planes: np.ndarray) -> bool:
    """Whether a channel is drawn, not measured: flat, or with ramps and edges but no specks.

    Of noisy pixels, 40% are above or below all four neighbours, and so is every lone photon.
    """
    middle = planes[..., 1:-1, 1:-1]
    around = np.array(
        [
            planes[..., :-2, 1:-1],
            planes[..., 2:, 1:-1],
            planes[..., 1:-1, :-2],
            planes[..., 1:-1, 2:],
        ]
    )
    specks = (middle > around.max(0)) | (middle < around.min(0))
    varying = (middle != around).any(0)
    is_opaque_somewhere = planes.max() in (1, 255, 65535)
    is_drawn = is_opaque_somewhere or np.median(np.abs(finest_level(planes))) <= 1e-6 * planes.max()
    return bool(is_drawn and specks.sum() <= 0.05 * varying.sum())


def _has_copies(patches: np.ndarray) -> bool:
    """Whether two channels are equal but for a few marks, as in a grey or a magenta picture."""
    for pair in combinations(patches.swapaxes(0, 1), 2):
        varying, unequal = np.diff(pair).any(0), np.not_equal(*pair)[..., 1:]
        if (unequal & varying).sum() < 0.1 * varying.sum():
            return True
    return False


def _are_unrelated(patches: np.ndarray) -> bool:
    """Whether one of three channels has edges and noise of its own, which mixing would spread."""
    edges, finest = gradients(binned(patches, _BIN)), finest_level(patches)
    if _cost_of_mixing(edges) < 0.08:
        return False
    coarse, fine = _covariance(edges), _covariance(finest.reshape(*finest.shape[:2], -1))
    noise = 2 * fine.diagonal() / _BIN**2
    detail = coarse.diagonal() - noise
    is_plain = detail > noise * (0.4 + 10 / np.sqrt(edges[:, 0].size))
    # Demosaicing ties the noise of a camera's channels together, however colourful the scene is.
    related = np.square(fine) > 0.15**2 * np.outer(fine.diagonal(), fine.diagonal())
    related |= (np.square(coarse) > 0.35**2 * np.outer(detail, detail)) & is_plain
    return bool((is_plain & (related.sum(1) == 1)).any())


def _cost_of_mixing(edges: np.ndarray) -> float:
    """The mean log ratio of the energy in opponent colours to that in the channels as they are.

    It is about -1 for a photograph, whose edges gather in luminance, and 0 for white noise.
    """
    mixed = to_opponent(torch.from_numpy(edges[:, :, None]))[:, :, 0].numpy()
    energy, mixed_energy = np.square(edges).sum(-1), np.square(mixed).sum(-1)
    floor = 0.02 * energy.mean(1, keepdims=True) + np.finfo(float).tiny
    return float(np.log((mixed_energy + floor) / (energy + floor)).mean())


def _covariance(details: np.ndarray) -> np.ndarray:
    """Between the channels of ``(N, C, values)``, whose mean is zero."""
    return np.einsum("ncv,ndv->cd", details, details) / details[:, 0].size


def _is_mosaic(patches: np.ndarray) -> bool:
    """Whether pixels differ by their site in a 2×2 cell, while the sites on one diagonal agree.

    That is Bayer's pattern in any of its four phases. Stripes have no such diagonal, and in a
    halftone the pixels of one site are as patterned as the whole.
    """
    colour, between_greens = _site_contrasts(patches)
    sites = np.concatenate([patches[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
    noise = np.median(finest_level(sites).std((1, 2)))
    return colour > max(3 * between_greens, 3 * _site_contrasts(sites)[0], noise / 3)


def _site_contrasts(patches: np.ndarray) -> tuple[float, float]:
    """The amplitude of what repeats every second pixel: in all, and on the calmer diagonal."""
    # A smooth window keeps edges and slopes from leaking into the highest frequency.
    down, across = (np.hanning(side + 2)[1:-1] * 2 / (side + 1) for side in patches.shape[1:])
    alternate_down, alternate_across = (w * (-1) ** np.arange(len(w)) for w in (down, across))
    rows = patches @ across @ alternate_down
    columns = patches @ alternate_across @ down
    checks = patches @ alternate_across @ alternate_down
    diagonals = np.square([rows + columns, rows - columns]).mean(1) / 2
    return np.sqrt(diagonals.sum() + np.square(checks).mean()), np.sqrt(diagonals.min())
