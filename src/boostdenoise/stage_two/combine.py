"""Step four: how far to leave the first stage."""

from torch import Tensor

from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.estimate import Estimate


def first_stage_share(first: Tensor, ours: Estimate, image: Cleared) -> float:
    """How much of our improvement on the plain estimate the first stage already has."""
    improvement = ours.best - ours.plain
    energy, distance = improvement.square().sum(), (first - ours.best).square().sum()
    contained = ((first - ours.plain) * improvement).sum() / (energy + 1e-30)
    return float(contained.clamp(0, 0.9) * (8 * energy / (distance + 1e-30)).clamp_max(1) ** 2)
