"""What tests and benchmarks share."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage import data, filters

from boostdenoise.evaluation import metrics

#: Public image sets and published weights. Tests that need them are skipped where it is missing.
SHARED = Path(os.environ.get("BOOSTDENOISE_SHARED", Path(__file__).parents[2] / "shared"))

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data and weights")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SIGMA = 25 / 255
# A motif of high contrast, so that a first estimate keeps enough of it to find its repeats.
WALLPAPER = np.tile((data.camera()[150:163, 290:303] / 255).astype(np.float32), (15, 15))


def photograph(side=96, colour=False):
    """A crop of a photograph that no bundled network was trained on, in [0, 1]."""
    image = data.astronaut() if colour else data.camera()
    return (image[80 : 80 + side, 170 : 170 + side] / 255).astype(np.float32)


def with_noise(clean, sigma=SIGMA, seed=0):
    return (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).astype(np.float32)


def as_batch(image):
    """A grey array as a ``(1, 1, H, W)`` tensor."""
    return torch.tensor(image, dtype=torch.float32)[None, None]


def as_bytes(image):
    return (image.clip(0, 1) * 255).round().astype(np.uint8)


def psnr(clean, image):
    return metrics.psnr(clean, np.asarray(image), levels=None)


def blur(noisy):
    """A weak first stage."""
    return filters.gaussian(noisy, 0.8, channel_axis=-1 if noisy.ndim == 3 else None)


def lethal_on_20_pixels(image, sigma):
    """A first stage that kills its process. It lives here so that workers can import it."""
    if image.shape[-1] == 20:
        os._exit(1)
    return image
