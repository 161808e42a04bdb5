"""What the quality benchmarks share: the sets, the first stages, and a cache of their results."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import torch

import boostdenoise as bd
from boostdenoise.evaluation.deep_image_prior import DeepImagePrior
from boostdenoise.files.datasets import has_pairs, image_paths, read_sample
from support import SHARED

CACHE = Path(__file__).parents[2] / "runs" / "first-stages"


def samples(name, every=1, crop=None):
    folder = SHARED / "data" / name
    return [read_sample(path, has_pairs(folder), crop) for path in image_paths(folder)[::every]]


@cache
def first_stage(name, is_colour=False):
    """An adapter by name, where `dncnn` is the blind one and `dncnn_25` the one for σ 25."""
    kind = "color" if is_colour else "gray"
    files = {"dncnn": f"dncnn_{kind}_blind", "ffdnet": f"ffdnet_{kind}"}
    if name == "dip":
        return DeepImagePrior()
    if name in ("bm3d", "utransformer"):
        return bd.adapters.load(name)
    return bd.adapters.load(
        name.partition("_")[0], SHARED / "weights" / f"{files.get(name, name)}.pth"
    )


def denoise(name, noisy, sigma):
    """A first stage's result on an HWC array. Those of other people's denoisers are cached."""
    level = 0 if name.startswith("dncnn") else sigma  # DnCNN is not told the level.
    path = CACHE / f"{name}-{level:.5f}-{hashlib.sha256(noisy.tobytes()).hexdigest()[:16]}.npy"
    if path.exists():
        return np.load(path)
    image = torch.from_numpy(noisy).permute(2, 0, 1)[None]
    result = first_stage(name, noisy.shape[-1] == 3)(image, sigma)[0].permute(1, 2, 0).numpy()
    if name != "utransformer":
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, result)
    return result


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )
