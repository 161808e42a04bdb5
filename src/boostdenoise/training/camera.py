"""A camera, from the sensor to the file, with every setting drawn at random.

Its noise is nothing that a `NoiseModel` states exactly: it is uneven, coloured and compressed.
Images travel as a stack of two, the noise-free shot and the noisy one, through the same steps.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.training.corruption import jpeg, log_uniform, torch_generator

_GAMMA = 2.2
_TOE = 0.004  # Tone curves are straight near black, where a pure power would be infinitely steep.


def _neighbours(image: Tensor, distance: int, axis: int) -> Tensor:
    """The mean of the two pixels at `distance` along an axis."""
    padding = (distance, distance, 0, 0) if axis == -1 else (0, 0, distance, distance)
    padded, size = F.pad(image, padding, mode="reflect"), image.shape[axis]
    return padded.narrow(axis, 0, size).lerp(padded.narrow(axis, 2 * distance, size), 0.5)


def _blur(image: Tensor, distance: int = 1) -> Tensor:
    for axis in (-1, -2):
        image = image.lerp(_neighbours(image, distance, axis), 0.5)
    return image


def _bayer_sites(like: Tensor) -> Tensor:
    sites = torch.zeros_like(like)
    sites[0, ::2, ::2] = sites[2, 1::2, 1::2] = 1
    sites[1] = 1 - sites[0] - sites[2]
    return sites


def _demosaic(raw: Tensor, sites: Tensor, rng: np.random.Generator) -> Tensor:
    """Anything from bilinear interpolation to the edge-directed kind of Hamilton and Adams."""
    sharing, selectivity = float(rng.choice([0, 0.5, 1, 1])), float(rng.choice([0, 1, 2]))
    greens, roughness = [], []
    for axis in (-1, -2):
        curvature = raw - _neighbours(raw, 2, axis)
        greens.append(_neighbours(raw, 1, axis) + sharing / 2 * curvature)
        slope = raw.roll(1, axis) - raw.roll(-1, axis)
        roughness.append((slope.abs() + 2 * curvature.abs() + 1e-6) ** selectivity)
    green = greens[0].lerp(greens[1], roughness[0] / (roughness[0] + roughness[1]))
    green = green.lerp(raw, sites[1])
    red, blue = (sharing * green + 4 * _blur((raw - sharing * green) * sites[::2])).split(1, 1)
    return torch.cat([red, green, blue], 1)


def _reduce_noise(shots: Tensor, rng: np.random.Generator) -> Tensor:
    """Damp weak detail scale by scale: luminance a little, and chroma much and widely."""
    coarse, kept = to_opponent(shots), torch.zeros_like(shots)
    strength = torch.tensor([log_uniform(rng, 0.3, 6), *[log_uniform(rng, 2, 60)] * 2])
    fading = torch.tensor([rng.uniform(0.1, 0.8), *[log_uniform(rng, 0.08, 0.7)] * 2])
    floor = torch.tensor([rng.uniform(0.15, 0.6), *[rng.uniform(0, 0.15)] * 2])[:, None, None]
    abruptness = rng.uniform(1, 2.5)
    for distance in (1, 2, 4):
        fine, coarse = coarse, _blur(coarse, distance)
        detail = fine - coarse
        noise = (detail[1] - detail[0]).square().mean((1, 2))
        energy = _blur(detail[1:].square(), distance) + 1e-12
        gate = 1 / (1 + ((strength * noise)[:, None, None] / energy) ** abruptness)
        kept += detail * (floor + (1 - floor) * gate)
        strength = strength * fading
    result = kept + coarse
    luminance = result[:, :1]
    luminance += rng.uniform(0, 1.5) * (luminance - _blur(luminance))
    return from_opponent(result)


def shoot(scene: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The noise-free and the noisy photograph of an RGB `scene`, both developed alike."""
    is_processed = rng.random() < 0.6  # A camera's own JPEG, not a plain conversion of a raw file.
    gain = log_uniform(rng, 1e-4, 5e-3) if is_processed else log_uniform(rng, 4e-5, 1.5e-2)
    balance = torch.tensor([rng.uniform(1.2, 2.6), 1, rng.uniform(1.3, 2.8)])[:, None, None]
    crosstalk = np.abs(rng.normal([[0, 0.5, 0.1], [0.2, 0, 0.3], [0.05, 0.5, 0]], 0.12))
    crosstalk *= rng.uniform(0.3, 1.5)
    to_rgb = torch.tensor(np.diag(1 + crosstalk.sum(1)) - crosstalk, dtype=torch.float32)

    light = scene**_GAMMA * log_uniform(rng, 0.2, 2)
    sites = _bayer_sites(scene)
    raw = (torch.einsum("ij,jhw->ihw", to_rgb.inverse(), light) / balance * sites).sum(0, True)
    generator, read_variance = torch_generator(rng), gain**2 * log_uniform(rng, 0.5, 20)
    noise = torch.randn(raw.shape, generator=generator) * (gain * raw + read_variance).sqrt()
    if rng.random() < 0.2:
        rows = torch.randn(raw.shape[1], 1, generator=generator)
        noise += rows * rng.uniform(0, 0.12) * read_variance**0.5
    raws = torch.stack([raw, raw + noise]).clamp(0 if rng.random() < 0.5 else -1, 1)

    linear = _demosaic(raws * (balance * sites).sum(0), sites, rng)
    linear = torch.einsum("ij,njhw->nihw", to_rgb, linear).clamp(0, 1)
    black = _TOE ** (1 / _GAMMA)
    shots = ((linear + _TOE) ** (1 / _GAMMA) - black) / (1 - black)
    shots = shots.lerp(shots.square() * (3 - 2 * shots), rng.uniform(0, 0.8))
    if is_processed:
        shots = _reduce_noise(shots, rng)
    if rng.random() < 0.1:
        side = round(shots.shape[-1] * rng.uniform(0.6, 0.95))
        shots = F.interpolate(shots, side, mode="bicubic", antialias=True)
    clean, noisy = shots.clamp(0, 1)
    if rng.random() < (0.85 if is_processed else 0.1):
        return clean, jpeg(noisy, int(100 - log_uniform(rng, 1, 20)), rng)
    return clean, (noisy * 255).round() / 255
