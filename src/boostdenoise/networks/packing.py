"""Kernels stored as bytes, which keeps the package small."""

import torch
from torch import Tensor

_STEP = ".step"
_FEWEST_PACKED = 4096  # Smaller kernels would save little.


def packed(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Half precision, with each large kernel as integers and a step for each output channel."""
    result = {name: value.half().contiguous() for name, value in state.items()}
    for name, kernel in state.items():
        if kernel.ndim == 4 and kernel.numel() >= _FEWEST_PACKED:
            step = (kernel.abs().amax((1, 2, 3), keepdim=True) / 127).clamp_min(1e-6).half()
            result[name] = (kernel / step).round().clamp(-127, 127).to(torch.int8).contiguous()
            result[name + _STEP] = step.contiguous()
    return result


def unpacked(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Invert `packed`. A state that was never packed stays as it is."""
    return {
        name: value.float() * state[name + _STEP] if name + _STEP in state else value
        for name, value in state.items()
        if not name.endswith(_STEP)
    }
