"""Holding the block back where it may be wrong, since no guard covers it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import wide_blur
from boostdenoise.networks.refiner import Evidence

_LEFTOVER_CORRELATION = 0.8
# In deviations of the noise: the hedge's length, and the distances between which it fades out.
_HEDGE, _NEAR, _FAR = 0.0135, 0.05, 0.065


def hedged(refined: Tensor, evidence: Evidence, first: Tensor, channels: int) -> Tensor:
    """The block's result, moved a short way towards the first stage's.

    On smooth images the block can take a better first stage for a worse one. The move costs its
    square where the block was right, but gains in proportion where it was not. A first stage
    that is still far from the result is seldom the better one, so there the move is saved.
    """
    noise = (4 * channels * evidence.level.square().sum()).sqrt()
    # A first stage that is the network's own result holds nothing that the block could miss.
    length = torch.minimum(_HEDGE * noise, torch.dist(first, evidence.single) / 4)
    distance = torch.dist(first[:, :channels], refined[:, :channels])
    length *= ((_FAR - distance / noise) / (_FAR - _NEAR)).clamp(0, 1)
    return refined.lerp(first, (length / (distance + 1e-30)).clamp_max(1))


def own_share(refined: Tensor, evidence: Evidence, first: Tensor) -> Tensor:
    """From 1 where the block stayed with the second opinion, to 0 where it followed the first."""
    moved, offered = refined - evidence.second, first - evidence.second
    return (1 - (moved * offered).sum() / (offered.square().sum() + 1e-30)).clamp(0, 1)


def informative_first(evidence: Evidence, first: Tensor) -> Tensor:
    """A photograph's first stage, or the network's own result if that one left the noise in."""
    left, removed = ((image - evidence.second).flatten() for image in (first, evidence.noisy))
    is_leftover = F.cosine_similarity(left, removed, 0) > _LEFTOVER_CORRELATION
    return evidence.single if is_leftover else first


def held_back(refined: Tensor, evidence: Evidence, first: Tensor) -> Tensor:
    """A photograph's result without the block's shifts of tone, drawn towards the first stage's.

    The block knows cameras only from simulation, so its move is also its doubt. Weighed by that, a
    first stage as near as the network's own result keeps half its say, one that the block followed
    keeps all, and one far off has none.
    """
    doubt, distance = (torch.dist(refined, other).square() for other in (evidence.single, first))
    level = refined - wide_blur(refined - evidence.second, 8)
    return level.lerp_(first, doubt / (doubt + distance + 1e-30))
