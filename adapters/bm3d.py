"""BM3D (Dabov et al. 2007), through its authors' package, which is for non-commercial use."""

from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from boostdenoise.adapters.weights import Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.arrays.colour import from_opponent, to_opponent
from boostdenoise.errors import PreprocessorError, WeightsError
from boostdenoise.preprocessor import Preprocessor


def _denoise(noisy: Tensor, sigma: float) -> Tensor:
    import bm3d

    # The package matches blocks on the first channel, so that should be luminance.
    opponent = to_opponent(noisy[0]).permute(1, 2, 0).squeeze(-1).cpu().numpy()
    denoised = np.atleast_3d(bm3d.bm3d(opponent, max(sigma, 1e-5)))
    return from_opponent(torch.from_numpy(denoised).permute(2, 0, 1))[None]


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    if weights is not None:
        raise WeightsError("BM3D has no weights: leave them out.")
    if find_spec("bm3d") is None:
        raise PreprocessorError(
            "BM3D needs `pip install bm3d`, which is for non-commercial use only."
        )
    return wrap(_denoise, sigma="argument", minimum=16)
