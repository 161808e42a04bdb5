"""First stages of every quality, for the refiner to learn to weigh."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from skimage import filters, restoration
from torch import Tensor

from boostdenoise.arrays.filters import orient, unorient
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.stage_two.nonlocal_ridge import Search, nonlocal_estimate
from boostdenoise.training.corruption import log_uniform, torch_generator
from boostdenoise.training.samples import Example


class Rival(NamedTuple):
    """A first stage's result, and whether that stage had less noise to remove than is there."""

    result: Tensor
    is_favoured: bool = False


def _as_saved(image: Tensor, rng: np.random.Generator) -> Tensor:
    return (image.clamp(0, 1) * 255).round() / 255 if rng.random() < 0.25 else image


def classical_rival(example: Example, rng: np.random.Generator) -> Rival:
    """What a filter, or doing nothing, makes of a CHW `example`."""
    noisy, sigma = example.noisy.numpy(), example.noise.effective_sigma(example.noisy)
    kind = rng.choice(["blur", "median", "means", "variation", "patches"])
    if kind == "blur":
        smooth = filters.gaussian(noisy, float(rng.choice([0, 0.6, 1, 2])), channel_axis=0)
    elif kind == "median":
        smooth = filters.median(noisy, np.ones((1, 3, 3)))
    elif kind == "means":
        strength = sigma * rng.uniform(0.5, 1.1)
        smooth = restoration.denoise_nl_means(noisy, 5, 4, strength, sigma=sigma, channel_axis=0)
    else:
        weight = sigma * log_uniform(rng, 0.5, 2 if kind == "variation" else 1)
        smooth = restoration.denoise_tv_chambolle(noisy, weight, max_num_iter=25, channel_axis=0)
    result = torch.tensor(smooth.reshape(1, *noisy.shape), dtype=torch.float32)
    if kind == "patches":  # Like BM3D.
        level, white = torch.full_like(result, sigma), NoiseModel.white(sigma)
        result = nonlocal_estimate(example.noisy[None], result, level, white, Search(18, 24, 6, 8))
    return Rival(_as_saved(result, rng))


def network_rival(
    example: Example, own: Preprocessor, others: Sequence[Preprocessor], rng: np.random.Generator
) -> Rival:
    """What some network makes of a batch-of-one `example`: matched, mismatched or superior."""
    clean, noisy, noise = example
    kind = rng.choice(["matched", "mismatched", "superior"], p=[0.53, 0.16, 0.31])
    if kind == "superior":
        # A network better than any at hand, imitated by handing one a less noisy copy. Without
        # these the refiner would learn to drag every first stage down to the second opinion.
        share = rng.uniform(0.75, 0.95) if rng.random() < 0.8 else rng.uniform(0.05, 0.75)
        noise = noise.amplified(share)
        fresh = share < 0.75 and rng.random() < 0.4
        noisy = add_noise(clean, noise, torch_generator(rng)) if fresh else clean.lerp(noisy, share)
    elif kind == "mismatched":
        noise = noise.amplified(log_uniform(rng, 0.45, 2.2))
    # An adapter can run a network of the wrong colour, but nobody would choose to.
    suited = [o for o in others if getattr(o, "channels", None) in (None, noisy.shape[1])]
    if suited and rng.random() < 0.7:
        network, sigma = suited[rng.integers(len(suited))], noise.effective_sigma(noisy)
        views = range(8) if rng.random() < 0.08 else range(1)
        results = [unorient(network(orient(noisy, view), sigma), view) for view in views]
        result = torch.stack(results).mean(0)
    else:
        view = int(rng.integers(8))
        result = unorient(own(orient(noisy, view), noise), view)
    return Rival(_as_saved(result, rng), kind == "superior")
