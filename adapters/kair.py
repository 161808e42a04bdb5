"""The plain stack of convolutions in which Kai Zhang's KAIR toolbox stores three networks."""

from collections.abc import Sequence

import torch
from torch import nn

from boostdenoise.adapters.weights import State
from boostdenoise.networks.saving import freeze

RELEASE = "https://github.com/cszn/KAIR/releases/download/v1.0/"


def conv_stack(
    state: State, device: torch.device, dilations: Sequence[int] | None = None
) -> tuple[nn.Sequential, int, int]:
    """Convolutions with ReLUs between them, and the stack's input and output channels."""
    shapes = [state[f"model.{index}.weight"].shape for index in range(0, len(state), 2)]
    layers: list[nn.Module] = []
    for shape, dilation in zip(shapes, dilations or [1] * len(shapes), strict=True):
        layers += [
            nn.Conv2d(shape[1], shape[0], 3, padding=dilation, dilation=dilation),
            nn.ReLU(True),
        ]
    stack = nn.Sequential(*layers[:-1])
    stack.load_state_dict({key.removeprefix("model."): value for key, value in state.items()})
    freeze(stack, device)
    return stack, shapes[0][1], shapes[-1][0]
