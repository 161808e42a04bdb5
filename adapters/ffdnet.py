"""FFDNet: Zhang et al., "Toward a Fast and Flexible Solution for CNN-Based Image
Denoising" (2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from boostdenoise.adapters.kair import RELEASE, conv_stack
from boostdenoise.adapters.pretrained import Official, pretrained
from boostdenoise.adapters.weights import State, Weights
from boostdenoise.adapters.wrapping import wrap
from boostdenoise.preprocessor import Preprocessor


class _FFDNet(nn.Module):
    def __init__(self, stack: nn.Module) -> None:
        super().__init__()
        self.stack = stack

    def forward(self, noisy: Tensor, sigma: float) -> Tensor:
        height, width = noisy.shape[-2:]
        # The published figures repeat the edge of an odd-sized image rather than mirror it.
        phases = F.pixel_unshuffle(F.pad(noisy, (0, width % 2, 0, height % 2), mode="replicate"), 2)
        given = torch.cat([phases, torch.full_like(phases[:, :1], sigma)], 1)
        return F.pixel_shuffle(self.stack(given), 2)[..., :height, :width]


def _build(state: State, device: torch.device) -> Preprocessor:
    stack, inputs, outputs = conv_stack(state, device)
    if (inputs, outputs) not in ((5, 4), (13, 12)):
        raise ValueError("FFDNet takes four phases of each channel and a noise map")
    return wrap(_FFDNet(stack), sigma="argument", channels=outputs // 4)


def _official(is_colour: bool, sigma: float) -> Official:
    return Official(f"{RELEASE}ffdnet_{'color' if is_colour else 'gray'}.pth")


def load(weights: Weights | None, device: torch.device) -> Preprocessor:
    return pretrained(_build, _official, weights, device)
