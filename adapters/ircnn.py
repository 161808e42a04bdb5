"""IRCNN: Zhang et al., "Learning Deep CNN Denoiser Prior for Image Restoration" (2017)."""

import math

import torch
from torch import Tensor, nn

from boostdenoise.adapters.kair import RELEASE, conv_stack
from boostdenoise.adapters.pretrained import Official, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.preprocessor import Preprocessor

_DILATIONS = (1, 2, 3, 4, 3, 2, 1)
_LEVELS = 25


class _ByLevel(nn.ModuleList):
    """One network for every two levels of noise, out of 255."""

    def forward(self, noisy: Tensor, sigma: float) -> Tensor:
        index = math.ceil(round(255 * sigma, 3) / 2) - 1
        return self[min(max(index, 0), _LEVELS - 1)](noisy)


def _build(state: State, device: torch.device) -> Preprocessor:
    stacks = [conv_stack(state[str(level)], device, _DILATIONS) for level in range(_LEVELS)]
    network = _ByLevel(stack for stack, _, _ in stacks)
    return wrap(network, sigma="argument", channels=stacks[0][1], predicts_noise=True)


def _official(is_colour: bool, sigma: float) -> Official:
    strongest = 2 * _LEVELS / 255
    file = f"{RELEASE}ircnn_{'color' if is_colour else 'gray'}.pth"
    return Official(file, strongest if sigma > strongest else None)


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
