"""SwinIR: Liang et al., "Image Restoration Using Swin Transformer" (2021)."""

import torch

from boostdenoise.adapters.checkpoint import recognise
from boostdenoise.adapters.pretrained import Official, nearest_level, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.preprocessor import Preprocessor

RELEASE = "https://github.com/JingyunLiang/SwinIR/releases/download/v0.0/"


def _build(state: State, device: torch.device) -> Preprocessor:
    return recognise(state, device, "SwinIR")


def _official(is_colour: bool, sigma: float) -> Official:
    task, level = "005_colorDN" if is_colour else "004_grayDN", nearest_level(sigma)
    return Official(f"{RELEASE}{task}_DFWB_s128w8_SwinIR-M_noise{level}.pth", level / 255)


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
