"""Print, barcodes, halftones and gratings, which can fill every block as noise does.

Print takes two tones, and a grating repeats itself. Noise does neither. The noise of such a picture
is what lies beneath them.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# Kurtosis less squared skewness less one is 0 for two tones, 0.8 for a ramp and 2 for a Gaussian.
_TWO_TONES, _SOFT_EDGES = 0.3, 1.3
_NEAR_PAPER = 0.12  # Of the range.
_LAGS = (3, 8), (12, 20)


def is_print(blocks: Tensor) -> Tensor:
    """Which ``(N, H, W)`` blocks hold ink on paper, whether its edges are sharp or soft."""
    extent = blocks.max() - blocks.min()
    centred = blocks - blocks.mean((1, 2), keepdim=True)
    deviation = centred.square().mean((1, 2)).sqrt()
    scores = centred / (deviation[:, None, None] + 1e-20)
    squares = scores.square()
    spread = squares.square().mean((1, 2)) - (squares * scores).mean((1, 2)).square() - 1
    # Clipped noise can have two tones and all between, but there neighbours are unrelated.
    likeness = torch.maximum(
        (scores[:, 1:] * scores[:, :-1]).mean((1, 2)),
        (scores[..., 1:] * scores[..., :-1]).mean((1, 2)),
    )
    is_sharp = (spread < _TWO_TONES) & (deviation > 0.03 * extent)
    return is_sharp | (spread < _SOFT_EDGES) & (likeness > 0.15) & (deviation > 0.14 * extent)


def noise_beneath_print(blocks: Tensor) -> float:
    """The deviation of the values near the paper's tone, in ``(N, H, W)`` blocks of print."""
    values = blocks[:: len(blocks) // 200 + 1].flatten(1).sort().values
    run = values.shape[1] // 6
    densest = (values[:, run:] - values[:, :-run]).argmin(1, keepdim=True)
    distances = (values - values.gather(1, densest + run // 2)).abs()
    near = distances[distances <= _NEAR_PAPER * (values.max() - values.min())]
    # The median would be 0 on paper that is half clipped.
    return float(near.quantile(0.6)) / 0.84


def noise_beneath_grating(patches: Tensor) -> float | None:
    """The white noise in ``(N, H, W)`` patches if even the flattest of them repeat, else None."""
    detail = patches - F.avg_pool2d(patches, 3, 1, 1, count_include_pad=False)
    flattest = detail.square().mean((1, 2)).argsort()[: len(patches) // 4 + 1]
    flattest = flattest[:: len(flattest) // 32 + 1]
    detail, side = F.normalize(detail[flattest], dim=(1, 2), eps=1e-20), patches.shape[-1]
    power = torch.fft.rfft2(detail, (2 * side, 2 * side)).abs().square().mean(0)
    lags = torch.fft.fftfreq(2 * side, 0.5 / side, dtype=power.dtype).abs()
    overlap = (1 - lags / side).clamp_min(0.1)
    correlation = torch.fft.irfft2(power) / torch.outer(overlap, overlap)
    reach = torch.maximum(lags[:, None], lags)
    near, far = (correlation[(reach >= low) & (reach <= high)].max() for low, high in _LAGS)
    if far < max(0.25, 0.7 * near):  # Even noise in long streaks forgets.
        return None
    taper = F.normalize(patches.new_tensor(np.hanning(side + 2)[1:-1]), dim=0)
    spectra = torch.fft.rfft2(patches[flattest] * torch.outer(taper, taper)).abs()
    # A grating takes few frequencies, and leaves the others to the noise.
    return float(spectra.quantile(0.25)) / math.sqrt(math.log(4 / 3))
