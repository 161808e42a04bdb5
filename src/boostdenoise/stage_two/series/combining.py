"""Step four for a series, where our estimate may know decibels more than the first stage."""

import torch
from torch.nn.functional import cosine_similarity

from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.combine import Combined, combine
from boostdenoise.stage_two.estimate import Estimate
from boostdenoise.stage_two.evidence import evidence
from boostdenoise.stage_two.planes import Plane, Settings

# The step away from the first stage for each unit of correlation with a fault, and the step that is
# held back. They were fitted on validation series, with a loss costing five times a gain.
_PER_LEFTOVER, _PER_LOST_DETAIL, _PER_MISSED, _BENEFIT_OF_DOUBT = 7.4, 2.9, 1.1, 0.3


def combine_pooled(
    plane: Plane,
    alone: Cleared,
    pooled: Cleared,
    ours: Estimate,
    settings: Settings,
) -> Combined:
    """`combine`, which for a plane that was pooled looks for a third fault in the first stage.

    That is having missed what the neighbours show. One that saw a single plane has it in full, and
    one that saw as many as we did has not.
    """
    if plane.first is None or pooled.noisy is alone.noisy:
        return combine(plane, pooled, ours, settings)
    first, noisy = plane.first, pooled.noisy + (plane.noisy - alone.noisy)  # With its patterns.
    if pooled.spikes is not None:
        first, noisy = (torch.where(pooled.spikes, ours.best, x) for x in (first, noisy))
    leftover_noise, lost_detail, _ = evidence(first, ours.best, noisy, pooled.noise)
    missed = cosine_similarity((ours.best - first).flatten(), (ours.best - ours.plain).flatten(), 0)
    step = _PER_LEFTOVER * leftover_noise + _PER_LOST_DETAIL * lost_detail + _PER_MISSED * missed
    share = 1 - min(max(float(step) - _BENEFIT_OF_DOUBT, 0), 1)
    return Combined(ours.best.lerp(first, share), share)
