"""Telling noise from a texture that leaves no block flat.

Noise is Gaussian, alike in all directions, and a floor on which many blocks rest. Texture is made
of edges, comes and goes, grows towards coarse scales and has little chroma. No one sign decides,
so a small network weighs them. `training/texture.py` makes its weights.
"""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from boostdenoise.arrays.colour import to_opponent
from boostdenoise.noise.blocks import BANDS
from boostdenoise.noise.floor import Floor

WEIGHTS = Path(__file__).with_name("texture.safetensors")
SPECTRUM_SIZE = 3 * len(BANDS)
_SIGNS, _WIDTH = 202, 128
_STRATA = (0, 0.03, 0.1, 0.25, 0.5, 0.85)  # Of the blocks, from the flattest.
_RATHER_WHITE = -0.5  # In log odds. White noise is the reading that smooths least.
_FEWEST_FOR_SPECTRUM = 3  # Independent blocks. In fewer, one bright object passes for blotches.
_SAMPLE = 48  # Blocks whose pixels are looked at.


class Beneath(NamedTuple):
    """The noise beneath a floor's texture. `power` is relative to the floor's curve."""

    power: np.ndarray
    is_white: bool
    follows_brightness: bool


class TextureJudge(nn.Module):
    """From `signs`: the noise's log share of the floor's power, and the logits of two flags."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(_SIGNS, eps=1e-3, affine=False),
            nn.Linear(_SIGNS, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.GELU(),
            nn.Linear(_WIDTH, SPECTRUM_SIZE + 2),
        )

    def forward(self, signs: Tensor) -> Tensor:
        return self.layers(signs)


@cache
def _judge() -> TextureJudge:
    with torch.device("meta"):  # Initialising weights would draw on the caller's random numbers.
        judge = TextureJudge()
    judge.load_state_dict(load_file(WEIGHTS), assign=True)
    return judge.eval().requires_grad_(False)


def noise_beneath(floor: Floor) -> Beneath:
    """What part of the floor is noise, and of which kind."""
    *logs, white, follows = _judge()(signs(floor)[None])[0].tolist()
    shares = np.exp(np.minimum(logs, 0)).reshape(3, -1)[: len(floor.power)]
    is_white = white > _RATHER_WHITE or floor.blocks.independence.sum() < _FEWEST_FOR_SPECTRUM
    return Beneath(shares * floor.power, bool(is_white), follows > 0)


def signs(floor: Floor) -> Tensor:
    """What sets texture apart from noise. None of it depends on the image's scale or offset."""
    blocks, count, power = floor.blocks, floor.count(), floor.power
    logs = np.log(floor.ranked(blocks.power) / power)
    sparsity = logs - np.log(floor.ranked(blocks.robust_power) / power)
    edges = (np.array(_STRATA) * len(blocks)).astype(int)
    strata = [slice(start, stop + 1) for start, stop in pairwise(edges)]
    flat, middling = slice(count), slice(edges[-3], edges[-2] + 1)
    spectra = [
        np.log(power / power[0, 2]).clip(-9, 9),
        *(logs[stratum].mean((0, 1)) for stratum in strata),
        *(sparsity[stratum].mean((0, 1)) for stratum in (flat, middling)),
        *(logs[stratum].std((0, 1)) for stratum in (flat, middling)),
    ]
    curve = np.log(floor.expected)
    brightness = blocks.mean.mean(1)
    level = floor.level * power[0, 1:].mean()
    # The darkest quarter of the blocks, and so on, show whether the curve suits them.
    excess = np.empty(len(blocks))
    excess[floor.ranking[0]] = logs[:, 0, :, 2:].mean((1, 2))
    quarters = np.array_split(np.resize(brightness.argsort(), max(len(blocks), 4)), 4)
    overall = [
        len(power) == 3,
        # The bounds are those of the training examples.
        np.log(min(blocks.independence.sum(), 300)),
        np.log(count / len(blocks)),
        np.log(np.clip(brightness.var() / level, 1e-2, 1e3)),
        *(curve[quarter].mean() - curve.mean() for quarter in quarters),
        *(np.sort(excess[quarter])[len(quarter) // 8] for quarter in quarters),
    ]
    samples = [np.resize(floor.ranking[0, s][:: _stride(s)], _SAMPLE) for s in (flat, middling)]
    shapes = _shapes(torch.from_numpy(blocks.pixels[np.stack(samples)]))
    padded = np.pad(spectra, ((0, 0), (0, 3 - len(power)), (0, 0)))
    return torch.from_numpy(np.r_[padded.ravel(), overall, shapes.ravel()]).float().asinh()


def _stride(stratum: slice) -> int:
    return int((stratum.stop - (stratum.start or 0)) // (_SAMPLE + 1) + 1)


def _shapes(pixels: Tensor) -> np.ndarray:
    """How far from Gaussian, and how directed, each group of ``(N, C, H, W)`` blocks is."""
    opponent = to_opponent(pixels - pixels.mean((-2, -1), keepdim=True))
    smooth, chroma = opponent[:, :, 0], opponent[:, :, 1:]

    def standard(values: Tensor) -> Tensor:
        return values * (values.square().mean((-2, -1), keepdim=True) + 1e-24).rsqrt()

    def mean(values: Tensor) -> Tensor:
        return values.mean((-2, -1))

    fine, finest = (mean(smooth.diff(n, -1).diff(n, -2).square()) + 1e-24 for n in (1, 3))
    tint = mean(standard(smooth.diff())[:, :, None] * standard(chroma.diff())).square().sum(-1)
    found = [(finest / fine).log(), tint]
    for step in (1, 2, 3):  # The undecimated Haar transform, nearly.
        upper, lower = smooth[..., :-step, :], smooth[..., step:, :]
        total, rise = upper + lower, upper - lower
        down, diagonal = (rise[..., :-step] + sign * rise[..., step:] for sign in (1, -1))
        across, smooth = (total[..., :-step] + sign * total[..., step:] for sign in (-1, 1))
        slope = down.square() + across.square() + 1e-24
        direction = torch.complex(mean(down.square() - across.square()), 2 * mean(down * across))
        direction /= mean(slope)
        slope /= mean(slope)[..., None, None]
        diagonal = standard(diagonal).square()
        peaks = standard(smooth.diff(2, -1)[..., 1:-1, :] + smooth.diff(2, -2)[..., 1:-1])
        found += [
            direction.abs(),
            direction.mean(1, keepdim=True).abs().expand_as(fine),
            *(mean(x).log1p() for x in (slope.square(), diagonal.square(), slope * diagonal)),
            mean(peaks.square() * peaks),
        ]
    return torch.stack(found).mean(-1).numpy()
