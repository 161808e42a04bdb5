"""The floor under an image's detail: what its flattest blocks hold, at each brightness."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostdenoise.noise.blocks import BANDS, COUNTS, Blocks
from boostdenoise.noise.curve import Curve, fit_curve

FEWEST_BLOCKS = 12
_BRIGHTNESS_BINS = 8
_SLACK = 1.25  # The factor by which chance sets the detail of equally flat blocks apart.
#: Rounding to 8 bits gives even a JPEG white noise in its chroma, but weaker than this.
ROUNDING = 2 / 255


@dataclass(frozen=True)
class Floor:
    """Blocks ranked by their luminance detail, relative to a variance curve.

    `detail` is ``(2, N)``: as each half of the coefficients shows it.
    """

    blocks: Blocks
    curve: Curve
    detail: np.ndarray

    @cached_property
    def ranking(self) -> np.ndarray:
        """The blocks from the flattest, by each half."""
        return self.detail.argsort()

    @cached_property
    def expected(self) -> np.ndarray:
        """The curve's variance in each block."""
        return np.asarray(self.curve(self.blocks.mean).mean(1))

    @property
    def level(self) -> float:
        """The curve's typical variance."""
        return float(self.expected.mean())

    def count(self, slack: float = _SLACK) -> int:
        """How many blocks have at most `slack` times the detail of the flattest."""
        count = (self.detail <= slack * np.quantile(self.detail, 0.05)).sum() // 2
        return max(min(int(count), len(self.blocks) // 2), FEWEST_BLOCKS)

    def ranked(self, power: np.ndarray) -> np.ndarray:
        """Powers over the curve, in order, each from the half that did not rank it."""
        relative = power / self.expected[:, None, None, None]
        return np.stack([relative[self.ranking[half], :, 1 - half] for half in (0, 1)], 1)

    def within(self, slack: float) -> np.ndarray:
        """The flat blocks' power in each opponent channel and band, relative to the curve."""
        return np.asarray(self.ranked(self.blocks.power)[: self.count(slack)].mean((0, 1)))

    @cached_property
    def power(self) -> np.ndarray:
        """That of the blocks which are as flat as the flattest, but for chance."""
        return self.within(_SLACK)


def find_floors(blocks: Blocks) -> tuple[Floor, Floor]:
    """The floor that is level, and the one that follows brightness, which may be level too."""
    level = Curve(0, 1)
    spectrum = _ranked(blocks, level, np.ones(len(BANDS))).power
    curve = _measure_curve(_ranked(blocks, level, spectrum[0]), spectrum)
    level = replace(level, level=curve(blocks.mean).mean(0))
    return _ranked(blocks, level, spectrum[0]), _ranked(blocks, curve, spectrum[0])


def _ranked(blocks: Blocks, curve: Curve, spectrum: np.ndarray) -> Floor:
    weight = COUNTS / np.maximum(BANDS, 0.1) / spectrum  # Texture shows first in coarse bands.
    detail = (blocks.power[:, 0] * weight).sum(-1).T / curve(blocks.mean).mean(1)
    return Floor(blocks, curve, detail)


def _measure_curve(floor: Floor, spectrum: np.ndarray) -> Curve:
    """Fit the flattest quarter of the blocks in each range of brightness."""
    blocks, shape = floor.blocks, spectrum.mean(0) / spectrum.mean(0).max()
    # Trust bands with many coefficients, fine detail and noise enough to stand above rounding.
    weight = COUNTS * BANDS**2 * shape
    weight /= weight.sum()
    bins = np.array_split(blocks.mean.mean(1).argsort(), min(_BRIGHTNESS_BINS, len(blocks)))
    flat = np.stack(
        [
            np.concatenate([b[rank[b].argsort()[: len(b) // 4 + 1]] for b in bins])
            for rank in floor.ranking.argsort()
        ]
    )
    other, flat = 1 - np.indices(flat.shape)[0].ravel(), flat.ravel()
    variance = (blocks.robust_rgb_power[flat, :, other] * (weight / shape)).sum(-1)
    if _has_full_chroma_noise(spectrum):  # Texture is mostly luminance.
        chroma = blocks.robust_power[flat, 1:, other].mean(1) * weight / spectrum[1:].mean(0)
        variance *= (chroma.sum(1) * spectrum.mean(0).max() / variance.mean(1))[:, None]
    # Coarse bands that outgrow the fine ones betray texture, which then leaks into the fine ones.
    coarse = (blocks.power[flat, :, other] / shape)[..., 1:3].mean((1, 2))
    excess = np.maximum(coarse / variance.mean(1) - 1.3, 0)
    doubt = np.hypot(math.sqrt((4 * weight**2 / COUNTS).sum()), 0.4 * excess)
    return fit_curve(blocks.mean[flat], np.maximum(variance, 1e-4 * variance.mean()), doubt)


def _has_full_chroma_noise(spectrum: np.ndarray) -> bool:
    """Whether fine chroma is about as strong as luminance, or else as coarser chroma."""
    if len(spectrum) == 1:
        return False
    coarser, fine = spectrum[1:, 2:4].mean(0)
    return bool(2 * fine > min(spectrum[0, 3], max(coarser, ROUNDING**2)))
