"""The mix of noise that the bundled networks are trained on."""

import io
import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from boostdenoise.noise.model import FREQUENCIES, NoiseModel
from boostdenoise.noise.synthesis import add_noise

_KNOTS = np.array([0, 0.05, 0.15, 0.3, 0.5, 0.75, 1])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number between `low` and `high`, every ratio being equally likely."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def torch_generator(rng: np.random.Generator) -> torch.Generator:
    """A torch generator whose seed comes from `rng`."""
    return torch.Generator().manual_seed(int(rng.integers(2**62)))


def white_noise(rng: np.random.Generator) -> NoiseModel:
    """Mostly the levels at which denoising matters most, sometimes any from 1 to 100."""
    sigma = log_uniform(rng, 12, 60) if rng.random() < 0.8 else log_uniform(rng, 1, 110)
    model = NoiseModel.white(sigma / 255)
    return replace(model, clip=(0, 1)) if rng.random() < 0.12 else model


def _spectrum(rng: np.random.Generator, channels: int) -> np.ndarray:
    """Low-pass noise, as demosaicing, resampling and in-camera processing leave it."""
    frequency = np.array(FREQUENCIES)

    def low_pass(cutoff: float) -> np.ndarray:
        blotches = 1 + rng.exponential(0.25) * (frequency[0] / frequency) ** 0.7
        roll_off = np.exp(-((frequency / cutoff) ** rng.uniform(1, 2.5)))
        return np.asarray((roll_off + log_uniform(rng, 0.01, 0.25)) * blotches)

    cutoff = log_uniform(rng, 0.15, 0.9)
    rows = [low_pass(cutoff)]
    if channels == 3:
        chroma = low_pass(cutoff * log_uniform(rng, 0.2, 1.1)) * log_uniform(rng, 0.3, 1.6)
        rows += [chroma * log_uniform(rng, 0.75, 1.33) for _ in range(2)]
    return np.array(rows) * np.exp(rng.normal(0, 0.1, (channels, len(frequency))))


def sensor_noise(rng: np.random.Generator, channels: int) -> NoiseModel:
    """The noise of a microscope or a raw sensor, or that of a developed photograph."""
    is_raw = rng.random() < (0.6 if channels == 1 else 0.2)
    sigma = log_uniform(rng, 2.5, 100 if is_raw else 45) / 255
    if is_raw:
        read_noise = sigma * log_uniform(rng, 0.02, 1)
        model = NoiseModel.poisson_gaussian(sigma**2 / 0.4, read_noise=read_noise)
    else:
        # A tone curve amplifies the noise of the shadows and flattens that of the highlights.
        toe = (_KNOTS + log_uniform(rng, 0.02, 1)) ** rng.uniform(0, 0.6)
        curve = toe * np.exp(-rng.uniform(0, 2) * _KNOTS + rng.normal(0, 0.1, len(_KNOTS)))
        deviation = sigma * curve / curve.mean() * np.exp(rng.normal(0, 0.15, (channels, 1)))
        model = NoiseModel(tuple(_KNOTS), tuple(deviation**2))
    if rng.random() < (0.3 if is_raw else 0.9):
        model = replace(model, spectrum=tuple(_spectrum(rng, channels)))
    return replace(model, clip=(0, 1)) if rng.random() < 0.3 else model


def misjudged(model: NoiseModel, rng: np.random.Generator) -> NoiseModel:
    """The model with the errors that an estimate from one image would have."""
    if model.spectrum is not None:
        # Coarse bands hold few samples and much signal, so their estimates are the least sure.
        spread = np.linspace(0.25, 0.08, len(FREQUENCIES))
        errors = np.exp(rng.normal(0, spread, np.shape(model.spectrum)))
        model = replace(model, spectrum=tuple(model.spectrum * errors))
    return model.amplified(math.exp(rng.normal(0, 0.05 if model.spectrum is None else 0.1)))


def jpeg(image: Tensor, quality: int, rng: np.random.Generator) -> Tensor:
    """A CHW image after JPEG compression, with any of the chroma subsamplings."""
    pixels = (image.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).squeeze(-1).numpy()
    stream = io.BytesIO()
    subsampling = int(rng.integers(3))
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality, subsampling=subsampling)
    return torch.from_numpy(np.atleast_3d(np.array(Image.open(stream)))).permute(2, 0, 1) / 255


def _amplified_counts(clean: Tensor, model: NoiseModel, rng: np.random.Generator) -> Tensor:
    """Photon noise from a photomultiplier or an EMCCD, whose pulses vary in height."""
    excess = rng.uniform(1.1, 2)
    pulse = model.gain / excess
    pulses = rng.gamma(rng.poisson(clean.clamp_min(0).numpy() / pulse) / (excess - 1), excess - 1)
    return add_noise(clean.new_tensor(pulse * pulses), replace(model, gain=0), torch_generator(rng))


def corrupt(clean: Tensor, model: NoiseModel, rng: np.random.Generator) -> Tensor:
    """A noisy copy of a CHW image; some copies with developed noise are also JPEG-compressed."""
    if model.gain and model.spectrum is None and rng.random() < 0.4:
        return _amplified_counts(clean, model, rng)
    noisy = add_noise(clean, model, torch_generator(rng))
    if model.spectrum is not None and math.isfinite(model.clip[0]) and rng.random() < 0.5:
        return jpeg(noisy, int(rng.integers(75, 100)), rng)
    return noisy
