"""Measuring a callable first stage against our estimate, without the clean image.

With noisy image y, our estimate b and difference d = p − b, Stein's lemma gives the best share of
the first stage p as (<d, y − b> − div d) / |d|², where the divergence is weighted by the noise's
variance. A random probe measures it (Ramani et al. 2008), at the cost of a second run on one tile.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from boostdenoise.arrays.tiles import Window, cut, windows
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.synthesis import unit_noise
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.estimate import estimate
from boostdenoise.stage_two.first_stage import TILE
from boostdenoise.stage_two.guard import unclipped
from boostdenoise.stage_two.planes import Settings

# Of the noise. It is large against rounding, yet too small to make a network see more noise.
_PROBE = 0.04
_SIDE, _MARGIN = 256, 8
_ERROR_OF_JUDGEMENT = 0.2  # How far the share that `share.py` judges tends to be from the best.


def _centre(image: Tensor, side: int) -> Window:
    rows, columns = (slice(max(n - side, 0) // 2, (n + side) // 2) for n in image.shape[-2:])
    return rows, columns


def measured_share(
    judged: float,
    first_stage: Callable[[Tensor], Tensor],
    first: Tensor,
    image: Cleared,
    settings: Settings,
) -> float:
    """The `judged` share, drawn towards the measured one as far as that is sure."""
    # The first stage gets a tile that it has had before, since it may take no other size.
    tiles = windows(first, TILE)
    tile = tiles[len(tiles) // 2]
    noise = image.noise.within(tile, first.shape)
    first, noisy = cut(first, tile), cut(image.noisy, tile)
    deviation = noise.variance_at(first).sqrt()
    probe = deviation * unit_noise(noisy, noise, torch.Generator().manual_seed(settings.seed))
    probed = noisy + _PROBE * probe
    centre = _centre(noisy, _SIDE)
    noise = noise.within(centre, noisy.shape)
    first, first_probed, noisy, probed, probe, deviation = (
        cut(whole, centre)
        for whole in (first, first_stage(probed), noisy, probed, probe, deviation)
    )
    smooth = Effort(settings.effort.views)  # A search for patches would answer the probe in jumps.
    ours, ours_probed = (estimate(None, Cleared(x, noise), smooth).best for x in (noisy, probed))
    counted = torch.zeros_like(ours)
    inner = slice(_MARGIN, -_MARGIN), slice(_MARGIN, -_MARGIN)
    cut(counted, inner).copy_(cut(unclipped(ours, noise), inner))
    difference = (first - ours) * counted
    response = ((first_probed - ours_probed) * counted - difference) / _PROBE
    energy = float(difference.square().sum()) + 1e-30
    measured = float((difference * (noisy - ours) - probe * response).sum()) / energy
    # It is uncertain through the image's own noise, and through the probe's.
    spread = (difference.square() + 2 * response.square()) * deviation.square()
    variance = float(spread.sum()) / energy / energy
    trust = _ERROR_OF_JUDGEMENT**2 / (_ERROR_OF_JUDGEMENT**2 + variance)
    return min(max(judged + trust * (measured - judged), 0), 1)
