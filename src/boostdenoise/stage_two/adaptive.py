"""The default method: weigh the evidence, fine-tune, and accept what the guard allows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.devices import fast_precision
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import Advance, part
from boostdenoise.stage_two.corrector import Corrector
from boostdenoise.stage_two.evidence import Inquiry, Networks
from boostdenoise.stage_two.guard import Guard, unclipped
from boostdenoise.stage_two.nonlocal_ridge import Search
from boostdenoise.stage_two.recurrence import recurrence
from boostdenoise.stage_two.subject import Subject
from boostdenoise.stage_two.tuning import steps_for, tune

EffortName = Literal["fast", "balanced", "best"]

_NEGLIGIBLE_NOISE = 1e-6  # Of the data range: float32's rounding is near.
_NEGLIGIBLE_CHANGE = 0.01  # Of the noise: no more than the block's own error on a flat image.
_PIXELS_PER_CROP = 400
_FEWEST_CROPS, _MOST_CROPS = 256, 2048
# Values up to which fine-tuning is brief, and from which it runs in full.
_HEADROOMS, _RECURRENCES = (0.06, 0.13), (0.3, 0.45)
_BORROWED_SHARE = 0.08  # The guard expects of a fitted refiner what it would of so short a tuning.


@dataclass(frozen=True)
class Effort:
    """How much work stage two does.

    Attributes
    ----------
    inquiry
        How much evidence is gathered.
    tuning
        The length of fine-tuning, as a multiple of what suits the image's size.
    least_share
        The share of that which is spent on an image with little to gain from it.
    first_stage_views
        Orientations over which a callable first stage is averaged.
    """

    inquiry: Inquiry
    tuning: int = 0
    least_share: float = 0.006
    first_stage_views: int = 1

    def crops(self, pixels: int, share: float = 1.0) -> int:
        """How many crops to learn from, if so many pixels are worth that `share` of the most."""
        full = self.tuning * min(max(pixels // _PIXELS_PER_CROP, _FEWEST_CROPS), _MOST_CROPS)
        return math.ceil(share * full)


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(Inquiry()),
    "balanced": Effort(
        Inquiry(views=1, second_look=0.2, searches=(Search(20, 16, 4, 4), Search(44, 48, 8, 8))),
        tuning=1,
    ),
    "best": Effort(
        Inquiry(
            views=8,
            second_look=0.4,
            searches=(Search(44, 32, 2, 4), Search(60, 56, 4, 6), Search(72, 72, 6, 10)),
        ),
        tuning=4,
        least_share=0.4,
        first_stage_views=8,
    ),
}


class Outcome(NamedTuple):
    """A refined image, the guard's step along the correction, and the steps of fine-tuning."""

    image: Tensor
    accepted: float = 0.0
    steps: int = 0


def weigh(
    noisy: Tensor,
    first: Tensor,
    noise: NoiseModel,
    networks: Networks,
    effort: Effort,
    seed: int,
    advance: Advance,
) -> Subject | Tensor:
    """Steps one and two: an image ready for fine-tuning or, if unfit for that, the result."""
    if (deviation := noise.deviation(noisy)) < _NEGLIGIBLE_NOISE:
        return first  # All the evidence is measured against the noise.
    weigh_tile = partial(networks.weigh, noise=noise, inquiry=effort.inquiry)
    estimate, plain = map_tiles(weigh_tile, noisy, first, advance=advance).split(1)
    restore_brightness(estimate, noisy, noise)
    if torch.dist(estimate, first) < _NEGLIGIBLE_CHANGE * deviation * first.numel() ** 0.5:
        return first
    # A developed photograph's noise is only roughly what its model says. The network allows for
    # that, but would unlearn it on noise drawn from the model, and the guard could not tell.
    if noise.couples_channels or not Subject.fits(noisy):
        return estimate
    return Subject(noisy, estimate, plain, noise, seed)


def _promise(subject: Subject, guard: Guard, seed: int) -> float:
    """From 0 to 1, how much the image repeats itself: within the evidence's reach or beyond it."""
    nearby = np.interp(guard.headroom(), _HEADROOMS, (0, 1))
    distant = np.interp(guard.own * recurrence(subject, seed), _RECURRENCES, (0, 1))
    return float(max(nearby, distant))


def refine_adaptively(
    noisy: Tensor,
    first: Tensor,
    noise: NoiseModel,
    networks: Networks,
    effort: Effort,
    seed: int,
    advance: Advance,
    tuned: Corrector | None = None,
) -> Outcome:
    """All four steps on a ``(1, C, H, W)`` image. A `tuned` corrector stands in for step three."""
    subject = weigh(noisy, first, noise, networks, effort, seed, part(advance, 0.55))
    if isinstance(subject, Tensor):
        return Outcome(subject)
    if tuned is None and not effort.tuning:
        return Outcome(subject.estimate)
    if tuned and torch.equal(tuned.network.head.weight, networks.opinion.head.weight):
        return Outcome(subject.estimate)  # Fitted without fine-tuning.
    guard, crops = Guard(networks.opinion, subject, first, seed), 0
    share = effort.least_share + (1 - effort.least_share) * _promise(subject, guard, seed)
    thoroughness = share * max(effort.tuning, 1)
    if tuned is None:
        crops = effort.crops(noisy[0, 0].numel(), share)
        tuned = tune(networks.opinion, [subject], crops, seed, part(advance, 0.35))
    step = guard.step(tuned, share if crops else _BORROWED_SHARE, thoroughness)

    def correct(estimate: Tensor, noisy: Tensor) -> Tensor:
        with fast_precision(noisy.device):
            corrected = tuned(estimate, noisy, noise, thoroughness)
        return estimate.lerp(corrected, step * unclipped(estimate, noise))

    if not step:
        return Outcome(subject.estimate, step, steps_for(crops))
    result = map_tiles(correct, subject.estimate, noisy, advance=part(advance, 0.1))
    restore_brightness(result, noisy, noise)
    return Outcome(result, step, steps_for(crops))
