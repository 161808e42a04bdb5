"""The limits at which a sensor or a file cut the values off."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def clipping_limits(images: Sequence[Tensor]) -> tuple[float, float]:
    """The extreme values, where pixels pile up on them because continuous noise was cut off."""
    stride = math.ceil(math.sqrt(sum(image.numel() for image in images) / 2e6))
    values = torch.cat([image[..., ::stride, ::stride].flatten() for image in images])
    limits = []
    for sign in (1, -1):
        signed = values * sign
        at_limit = signed == signed.min()
        piled = at_limit.sum() >= max(4, 3e-4 * len(values)) and not at_limit.all()
        limits.append(sign * (float(signed.min()) if piled else -math.inf))
    return limits[0], limits[1]
