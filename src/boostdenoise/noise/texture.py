"""Telling correlated noise from a texture that fills the image and leaves no flat block.

`power` is the flattest blocks' power in each opponent channel and band, coarsest first.
"""

import math
from dataclasses import replace

import numpy as np
import torch

from boostdenoise.noise.blocks import BAND, FREQUENCY, Blocks
from boostdenoise.noise.model import FREQUENCIES, NoiseModel

# The most noise, as a share of the range, that a camera leaves in a picture whose coarse chroma
# noise is so many times its luminance noise.
_CHROMA_RATIOS, _MOST_NOISE = (0.2, 0.35, 0.5, 0.7), (0.01, 0.02, 0.04, 0.16)
# The rise in log energy over the flattest tenth of the blocks, plus their excess kurtosis: where
# they start to look like texture, and where they plainly are. Noise alone gives 0.2.
_ROUGHNESS = (0.55, 0.95)


def is_texture(power: np.ndarray, blocks: Blocks) -> bool:
    """Whether even the flattest blocks hold a 1/f texture that makes up much of the contrast."""
    coarse, middle, fine = np.sqrt(power[0, :3])
    contrast = math.sqrt(blocks.mean.var(0).sum() + blocks.opponent_energy[:, 0].mean())
    is_steep = coarse > 1.6 * middle and middle > 1.9 * fine
    # Gaussian noise has a kurtosis of 3, and texture, being made of edges, has more.
    return bool(is_steep and middle > 0.7 * contrast and np.median(blocks.kurtosis) > 4)


def without_rough_texture(model: NoiseModel, blocks: Blocks) -> NoiseModel:
    """Correlated noise is a floor on which many blocks rest. With no such floor, it is texture.

    Luminance is then drawn down to what holds the least of any texture: chroma, or in a grey
    image the finest band.
    """
    middle = np.isin(BAND, (2, 3))
    expected = model.variance_at(torch.from_numpy(blocks.mean.T[:, None])).mean(0)[0].numpy()
    energy = blocks.opponent_energy[:, 0, middle] / model.amplitude_at(FREQUENCY[middle])[0] ** 2
    level = np.log(energy.mean(1) / expected + 1e-9)
    flattest = level.argsort()[: len(blocks) // 10 + 1]
    rise = level[flattest[-1]] - level[flattest[len(flattest) // 10]]
    doubt = np.interp(rise + np.median(blocks.kurtosis[flattest]) - 3, _ROUGHNESS, (0, 1))
    frequencies = np.array(FREQUENCIES)
    amplitude = model.amplitude_at(frequencies)
    # Texture is strongest in coarse luminance. Blotches of colour that outweigh it are a camera's.
    if not doubt or amplitude[:, 1].max() > 1.2 * amplitude[0, 1]:
        return model
    least = amplitude[1:].max(0) if len(amplitude) == 3 else amplitude[0, -1]
    spectrum = amplitude ** (1 - doubt) * np.minimum(amplitude, least) ** doubt
    levelled = replace(model, spectrum=None if np.ptp(spectrum) == 0 else spectrum)
    return levelled.amplified(spectrum[0, -1] / levelled.amplitude_at(frequencies)[0, -1])


def noise_share(deviation: float, power: np.ndarray, blocks: Blocks) -> float:
    """How much of the `deviation` measured in a compressed colour picture to take for noise.

    Grass and rock keep growing towards coarse scales, are not Gaussian, and have little chroma.
    Strong noise levels off, is Gaussian, or is coloured.
    """
    amplitude = np.sqrt(power)
    suspicion = np.interp(amplitude[0, 0] / amplitude[0, 1], (1.15, 1.4), (0, 1))
    suspicion *= np.interp(np.median(blocks.kurtosis), (3.2, 3.55), (0, 1))
    chroma = amplitude[1:, 0].mean() / amplitude[0, 0]
    most = np.interp(chroma, _CHROMA_RATIOS, _MOST_NOISE)
    return float((most / max(deviation, most)) ** suspicion)
