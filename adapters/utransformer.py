"""Our own U-Transformer: the bundled weights, or a folder or Hub repository of your own."""

import torch

from boostdenoise.adapters.weights import Weights, locate
from boostdenoise.networks.saving import WEIGHTS_FILE, bundled_folder, load_folder
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.preprocessor import Preprocessor


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    path = bundled_folder(UTransformer) if weights is None else locate(weights)
    # Not wrapped: as itself it is given the whole noise model rather than one level.
    return load_folder(UTransformer, path.parent if path.name == WEIGHTS_FILE else path, device)
