"""First stages of every quality, for the refiner to learn to weigh."""

from collections.abc import Sequence

import numpy as np
import torch
from skimage.restoration import denoise_tv_chambolle
from torch import Tensor

from boostdenoise.finetune.nonlocal_ridge import nonlocal_estimate
from boostdenoise.images.filters import box_blur, orient, unorient
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.training.corruption import log_uniform, torch_generator
from boostdenoise.training.samples import Example


def _classical(noisy: Tensor, sigma: float, rng: np.random.Generator) -> Tensor:
    kind = rng.integers(5)
    if kind == 0:
        return noisy.lerp(box_blur(noisy, int(rng.integers(1, 3))), float(rng.choice([0, 0.7, 1])))
    weight = sigma * rng.uniform(0.5, 1.2)
    smooth = torch.from_numpy(
        denoise_tv_chambolle(noisy[0].cpu().numpy(), weight, max_num_iter=25, channel_axis=0)
    )
    smooth = smooth[None].to(noisy)
    if kind == 1:
        return smooth
    return nonlocal_estimate(noisy, smooth, torch.full_like(noisy, sigma), NoiseModel.white(sigma))


def simulate_first_stage(
    example: Example, own: Preprocessor, others: Sequence[Preprocessor], rng: np.random.Generator
) -> Tensor:
    """What some first stage makes of a batch-of-one `example`: matched, mismatched or superior."""
    clean, noisy, noise = example
    kind = rng.choice(
        ["matched", "mismatched", "classical", "superior"], p=[0.52, 0.14, 0.12, 0.22]
    )
    if kind == "superior":
        # A network better than any at hand, imitated by handing one a less noisy copy. Without
        # these the refiner would learn to drag every first stage down to the second opinion.
        share = rng.uniform(0.75, 0.97) if rng.random() < 0.8 else rng.uniform(0.05, 0.75)
        noise = noise.amplified(share)
        fresh = rng.random() < 0.1
        noisy = add_noise(clean, noise, torch_generator(rng)) if fresh else clean.lerp(noisy, share)
    elif kind == "mismatched":
        noise = noise.amplified(log_uniform(rng, 0.45, 2.2))
    if kind == "classical":
        first = _classical(noisy, noise.effective_sigma(noisy), rng)
    else:
        view = int(rng.integers(8)) if rng.random() < 0.4 else 0
        # An adapter can run a network of the wrong colour, but nobody would choose to.
        suited = [o for o in others if getattr(o, "channels", None) in (None, noisy.shape[1])]
        if suited and rng.random() < 0.72:
            first = suited[rng.integers(len(suited))](
                orient(noisy, view), noise.effective_sigma(noisy)
            )
        else:
            first = own(orient(noisy, view), noise)
        first = unorient(first, view)
    return (first.clamp(0, 1) * 255).round() / 255 if rng.random() < 0.25 else first
