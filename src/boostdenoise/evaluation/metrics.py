"""Image quality, measured as the published tables measure it."""

from functools import partial
from statistics import fmean

import numpy as np
from skimage.metrics import structural_similarity


def _as_saved(image: np.ndarray, levels: int | None) -> np.ndarray:
    return image if levels is None else np.round(image.clip(0, 1) * levels) / levels


def psnr(clean: np.ndarray, image: np.ndarray, levels: int | None = 255) -> float:
    """For images in [0, 1], after `image` is clipped and rounded to `levels` as a file would be."""
    error = np.mean(np.square(_as_saved(image.astype(float), levels) - clean))
    return float(-10 * np.log10(max(error, 1e-12)))


def ssim(clean: np.ndarray, image: np.ndarray, levels: int | None = 255) -> float:
    """Structural similarity of HWC images, with the Gaussian window of Wang et al. (2004).

    That of stacks is the mean over their planes.
    """
    similarity = partial(
        structural_similarity,
        data_range=1,
        channel_axis=-1,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    clean, image = (
        stack.astype(np.float32).reshape(-1, *stack.shape[-3:])
        for stack in (clean, _as_saved(image, levels))
    )
    return fmean(map(similarity, clean, image))
