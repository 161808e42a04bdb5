"""DnCNN: Zhang et al., "Beyond a Gaussian Denoiser" (2017)."""

import torch

from boostdenoise.adapters.kair import RELEASE, conv_stack
from boostdenoise.adapters.pretrained import Official, nearest_level, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.preprocessor import Preprocessor


def _build(state: State, device: torch.device) -> Preprocessor:
    stack, inputs, outputs = conv_stack(state, device)
    if inputs != outputs:
        raise ValueError("DnCNN has as many outputs as inputs")
    return wrap(stack, channels=inputs, predicts_noise=True)


def _official(is_colour: bool, sigma: float) -> Official:
    if is_colour or sigma < 10 / 255:
        return Official(f"{RELEASE}dncnn_{'color' if is_colour else 'gray'}_blind.pth")
    level = nearest_level(sigma)
    return Official(f"{RELEASE}dncnn_{level}.pth", level / 255)


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
