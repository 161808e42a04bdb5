"""Print, barcodes and halftones, which can fill every block as noise does.

Print takes two tones, and noise does not. The noise of such a picture is what lies beneath them.
"""

import torch
from torch import Tensor

# Kurtosis less squared skewness less one is 0 for two tones, 0.8 for a ramp and 2 for a Gaussian.
_TWO_TONES, _SOFT_EDGES = 0.3, 1.3
_NEAR_PAPER = 0.12  # Of the range.


def is_print(blocks: Tensor) -> Tensor:
    """Which ``(N, H, W)`` blocks hold ink on paper, whether its edges are sharp or soft."""
    extent = blocks.max() - blocks.min()
    centred = blocks - blocks.mean((1, 2), keepdim=True)
    deviation = centred.square().mean((1, 2)).sqrt()
    scores = centred / (deviation[:, None, None] + 1e-20)
    squares = scores.square()
    spread = squares.square().mean((1, 2)) - (squares * scores).mean((1, 2)).square() - 1
    down = (scores[:, 1:] * scores[:, :-1]).mean((1, 2))
    across = (scores[..., 1:] * scores[..., :-1]).mean((1, 2))
    is_sharp = (spread < _TWO_TONES) & (deviation > 0.03 * extent)
    is_soft = (spread < _SOFT_EDGES) & (deviation > 0.14 * extent)
    # Clipped noise can have two tones and all between, but there neighbours are unrelated. At a
    # photograph's lone edges they are nearly alike, and in a sensor's odd and even lines opposite.
    least, most = torch.minimum(down, across), torch.maximum(down, across)
    is_soft &= (most > 0.15) & (least > -0.4) & (least < 0.8)
    return is_sharp | is_soft


def noise_beneath_print(blocks: Tensor) -> float:
    """The deviation of the values near the paper's tone, in ``(N, H, W)`` blocks of print."""
    values = blocks[:: len(blocks) // 200 + 1].flatten(1).sort().values
    run = values.shape[1] // 6
    densest = (values[:, run:] - values[:, :-run]).argmin(1, keepdim=True)
    distances = (values - values.gather(1, densest + run // 2)).abs()
    near = distances[distances <= _NEAR_PAPER * (values.max() - values.min())]
    # The median would be 0 on paper that is half clipped.
    return float(near.quantile(0.6)) / 0.84
