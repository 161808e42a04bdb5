"""The list of adapters. The docs' table is generated from it."""

from dataclasses import dataclass
from importlib import import_module

import torch

from boostdenoise.adapters.weights import Weights
from boostdenoise.devices import choose_device
from boostdenoise.errors import InputError
from boostdenoise.preprocessor import Preprocessor


@dataclass(frozen=True)
class Entry:
    """What users should know of an adapter, whose code is the module of the same name."""

    denoiser: str
    origin: str
    licence: str
    tested_with: str


_OFFICIAL = "official weights"
_RANDOM = "random weights in the official layout"

REGISTRY = {
    "utransformer": Entry("Our U-Transformer", "in the wheel", "MIT; see Training", "its weights"),
    "dncnn": Entry("DnCNN (Zhang et al. 2017)", "GitHub, cszn/KAIR", "MIT", _OFFICIAL),
    "ffdnet": Entry("FFDNet (Zhang et al. 2018)", "GitHub, cszn/KAIR", "MIT", _OFFICIAL),
    "ircnn": Entry("IRCNN (Zhang et al. 2017)", "GitHub, cszn/KAIR", "MIT", _RANDOM),
    "drunet": Entry(
        "DRUNet (Zhang et al. 2021)", "Hub, deepinv/drunet", "see that repository", _RANDOM
    ),
    "swinir": Entry(
        "SwinIR (Liang et al. 2021)", "GitHub, JingyunLiang/SwinIR", "Apache-2.0", _RANDOM
    ),
    "restormer": Entry(
        "Restormer (Zamir et al. 2022)",
        "Hub, deepinv/Restormer",
        "check swz30/Restormer: published as non-commercial",
        _RANDOM,
    ),
    "bm3d": Entry(
        "BM3D (Dabov et al. 2007)", "the `bm3d` package", "non-commercial", "the package"
    ),
    "checkpoint": Entry(
        "A restoration network that spandrel recognises", "yours", "yours", "random weights"
    ),
}


def load(
    name: str, weights: Weights | None = None, *, device: str | torch.device | None = None
) -> Preprocessor:
    """Load a denoiser by name.

    Parameters
    ----------
    name
        A key of `REGISTRY`.
    weights
        A path, a URL, or ``hf://owner/repository/file``; these run exactly as they are. By default
        the official file for each image's channels and noise level is downloaded on first use.
    device
        Where the network runs: by default a CUDA GPU if one works, or else the CPU.

    Examples
    --------
    >>> import torch, boostdenoise as bd
    >>> bd.adapters.load("utransformer")(torch.rand(1, 3, 9, 7), 0.1).shape
    torch.Size([1, 3, 9, 7])
    """
    if not isinstance(name, str) or name not in REGISTRY:
        raise InputError(f"There is no adapter {name!r}. Choose from: {', '.join(REGISTRY)}.")
    return import_module(f"{__package__}.{name}").load(
        weights, choose_device(device, torch.float32)
    )
