"""The limits at which a sensor or a file cut the values off."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def clipping_limits(images: Sequence[Tensor]) -> tuple[float, float]:
    """The extreme values, where pixels pile up on them because continuous noise was cut off."""
    stride = math.ceil(math.sqrt(sum(image.numel() for image in images) / 1e6))
    values = torch.cat([image[..., ::stride, ::stride].flatten() for image in images]).cpu().numpy()
    low, high = (
        float(extreme)
        if max(4, 3e-4 * len(values)) <= np.count_nonzero(values == extreme) < len(values)
        else unlimited
        for extreme, unlimited in ((values.min(), -math.inf), (values.max(), math.inf))
    )
    return low, high
