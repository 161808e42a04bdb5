"""The opponent colour basis, in which natural images and camera noise are nearly decorrelated."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.devices import full_precision

# Orthonormal, so white noise stays white. Rows: luminance, red-blue, green-magenta.
_BASIS = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)


def _mix(matrix: Tensor, image: Tensor) -> Tensor:
    if image.shape[-3] == 1:
        return image
    with full_precision(image.device):
        return (matrix.to(image) @ image.flatten(-2)).view(image.shape)


def to_opponent(image: Tensor) -> Tensor:
    """Rotate RGB into luminance and two chroma channels. Grey passes through."""
    return _mix(_BASIS, image)


def from_opponent(image: Tensor) -> Tensor:
    """Invert `to_opponent`."""
    return _mix(_BASIS.T, image)


def pad_channels(image: Tensor) -> Tensor:
    """Give a grey image two empty chroma channels, so that one network serves both kinds."""
    return F.pad(image, (0, 0, 0, 0, 0, 3 - image.shape[-3]))


def luminance(rgb: Tensor) -> Tensor:
    """Grey as image editors compute it (ITU-R BT.601)."""
    weights = rgb.new_tensor([0.299, 0.587, 0.114])[:, None, None]
    return (rgb * weights).sum(-3, keepdim=True)


def used_channels(counts: Tensor) -> Tensor:
    """For images of `counts` channels, an ``(N, 3, 1, 1)`` mask that is false on the padding."""
    return (torch.arange(3, device=counts.device) < counts[:, None])[..., None, None]
