"""How much of the result should be the first stage's, judged from its result alone.

A denoiser that knows less than ours has to pay for it: it leaves noise in flat areas, takes detail
away, or lacks what we gained from the image's repeating itself. Each of these moves the result
towards our estimate. A difference that no denoiser of this one image would show holds it back.

A strong network shows no fault, but it is near to our estimate and holds our improvement. Its
errors are still its own, so a short step pays.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.tiles import strips
from boostdenoise.noise.model import NoiseModel
from boostdenoise.stage_two.estimate import Estimate
from boostdenoise.stage_two.evidence import evidence

# The step towards our estimate for each unit of evidence. These were fitted on validation images,
# with a loss costing far more than a gain.
_PER_LEFTOVER, _PER_LOST_DETAIL, _PER_LACKING, _PER_FOREIGN = 2.5, 4.4, 1.3, -1.65
# Ordinary networks lack all of our improvement, and are told apart by their other faults.
_LEAST_LACKING, _PLAINLY_LACKING = -0.15, 0.3
_NEAR = 8  # In squared distance over our doubt. From farther off, any result seems to lack it.
# Curves over remoteness: the squared distance over our doubt, plus so many times what is lacking.
_REMOTE_PER_LACKING = 6
_STRONG = (4.2, 5.2), (1, 0)
_LONGEST_STEP = (4.2, 6.5, 14), (0.5, 0.8, 1)  # Whatever is near has something to add.
_SHORTEST_STEP_FROM_STRONG = 0.1
_FEATURELESS = 6e-4  # Our doubt of a flat field at most, in variances of the noise.
_BENEFIT_OF_DOUBT = (0.6, 1.1), (1, 0)  # By the fault: a plain one counts however odd the rest is.


class Verdict(NamedTuple):
    """What a first stage's result says of it. Each is from 0 to 1.

    Attributes
    ----------
    share
        Its weight against our estimate.
    lacking
        How much of our improvement it needs.
    strong
        How surely it is a strong network that saw this image alone.
    """

    share: float
    lacking: float
    strong: float


def judge(first: Tensor, ours: Estimate, noisy: Tensor, noise: NoiseModel) -> Verdict:
    """Compare ``(1, C, H, W)`` images. `noisy` still has its stripes and other patterns."""
    leftover_noise, lost_detail, foreign = evidence(first, ours.best, noisy, noise)
    distance, lacking = _distance_and_lacking(first, ours, noise.effective_sigma(ours.best))
    fault = _PER_LEFTOVER * leftover_noise + _PER_LOST_DETAIL * lost_detail
    step = (
        fault
        + _PER_LACKING * min(lacking, _PLAINLY_LACKING * min(_NEAR / distance, 1) ** 2)
        + _PER_FOREIGN * foreign * float(np.interp(fault, *_BENEFIT_OF_DOUBT))
    )
    remoteness = distance + _REMOTE_PER_LACKING * lacking
    strong, longest = (float(np.interp(remoteness, *curve)) for curve in (_STRONG, _LONGEST_STEP))
    step = min(max(step, _SHORTEST_STEP_FROM_STRONG * strong), longest)
    # The improvement is never exactly right, which matters more to a first stage that knows more.
    return Verdict(1 - step, min(max(lacking - foreign / 2, 0), 1), strong)


def _distance_and_lacking(first: Tensor, ours: Estimate, sigma: float) -> tuple[float, float]:
    """Its squared distance over our doubt, and the share of our improvement that it is short of."""
    if ours.repetition is None or ours.repetition.doubt < _FEATURELESS * sigma**2:
        return math.inf, _LEAST_LACKING  # With nothing to measure it by, it is far and better.
    improvement, doubt, _ = ours.repetition
    pairs = (
        torch.cat([best - theirs, improved]).flatten(1)
        for best, theirs, improved in strips(ours.best, first, improvement)
    )
    products = torch.stack([pair @ pair.T for pair in pairs]).sum(0) / first.numel() + 1e-30
    (distance, along), (_, energy) = products.tolist()
    return distance / doubt, max(along / energy, _LEAST_LACKING)
