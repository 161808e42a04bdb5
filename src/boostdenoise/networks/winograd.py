"""3×3 convolutions in half the time on a CPU with AVX2 alone, as most laptops have.

Winograd's algorithm needs a fifth of the multiplications (Lavin and Gray, 2016). torch has it from
NNPACK, but chooses it only where oneDNN is missing. With AVX-512, oneDNN is as fast.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
def _is_faster() -> bool:
    # Asking whether NNPACK is there also starts it.
    return torch.backends.cpu.get_cpu_capability() == "AVX2" and torch._nnpack_available()


def suits_winograd(x: Tensor, kernel: Tensor) -> bool:
    """Whether `residual_block` can take these, and gains time. It does not train."""
    is_frozen = not (torch.is_grad_enabled() and (x.requires_grad or kernel.requires_grad))
    return x.is_cpu and x.dtype == torch.float32 and is_frozen and _is_faster()


def residual_block(x: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """``x + second(relu(first(x)))``, in the contiguous layout that NNPACK takes.

    NumPy does the steps between. torch's would wake its own threads, which then spin on the cores
    that NNPACK's need.
    """
    x = x.detach().contiguous()
    hidden = _convolved(x, first)
    np.maximum(hidden, 0, out=hidden)
    change = _convolved(torch.from_numpy(hidden), second)
    return torch.from_numpy(np.add(change, x.numpy(), out=change))


def _convolved(x: Tensor, kernel: Tensor) -> np.ndarray:
    kernel = torch.from_numpy(np.ascontiguousarray(kernel.detach().numpy()))
    return torch._nnpack_spatial_convolution(x, kernel, None, [1, 1]).numpy()
