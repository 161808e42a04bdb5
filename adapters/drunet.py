"""DRUNet: Zhang et al., "Plug-and-Play Image Restoration with Deep Denoiser Prior" (2021)."""

import torch

from boostdenoise.adapters.checkpoint import recognise
from boostdenoise.adapters.pretrained import Official, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.preprocessor import Preprocessor


def _build(state: State, device: torch.device) -> Preprocessor:
    return recognise(state, device, "DRUNet")


def _official(is_colour: bool, sigma: float) -> Official:
    return Official(f"hf://deepinv/drunet/drunet_{'color' if is_colour else 'gray'}.pth")


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
