"""Holding the block back on developed photographs, whose noise it knows only from simulation."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.images.filters import wide_blur
from boostdenoise.networks.refiner import Evidence

_LEFTOVER_CORRELATION = 0.8


def informative_first(evidence: Evidence, first: Tensor) -> Tensor:
    """The first stage's result, or the network's own where that one only left the noise in."""
    left, removed = ((image - evidence.second).flatten() for image in (first, evidence.noisy))
    is_leftover = F.cosine_similarity(left, removed, 0) > _LEFTOVER_CORRELATION
    return evidence.single if is_leftover else first


def held_back(refined: Tensor, evidence: Evidence, first: Tensor) -> Tensor:
    """The block's result without its own shifts of tone, and drawn towards the first stage's.

    The block's move is also its doubt. Weighed by that, a first stage as near as the network's own
    result keeps half its say, one that the block followed keeps all, and one far off has none.
    """
    doubt, distance = (torch.dist(refined, other).square() for other in (evidence.single, first))
    level = refined - wide_blur(refined - evidence.second, 8)
    return level.lerp_(first, doubt / (doubt + distance + 1e-30))
