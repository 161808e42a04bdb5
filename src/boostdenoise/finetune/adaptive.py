"""The default method: weigh the evidence, fine-tune, and accept what the guard allows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.finetune.evidence import Inquiry, Networks
from boostdenoise.finetune.guard import Guard
from boostdenoise.finetune.nonlocal_ridge import Search
from boostdenoise.finetune.subject import Subject
from boostdenoise.finetune.tuning import over_shifts, tune
from boostdenoise.images.tiles import map_tiles
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import Advance, part

EffortName = Literal["fast", "balanced", "best"]

_NEGLIGIBLE_NOISE = 1e-6  # Of the data range: float32's rounding is near.
_NEGLIGIBLE_CHANGE = 0.01  # Of the noise: no more than the block's own error on a flat image.
_PIXELS_PER_STEP = 1500
_FEWEST_STEPS, _MOST_STEPS = 56, 512
# Headrooms up to which fine-tuning is brief, and from which it runs in full.
_HEADROOMS = (0.06, 0.13)


@dataclass(frozen=True)
class Effort:
    """How much work stage two does.

    Attributes
    ----------
    inquiry
        How much evidence is gathered.
    tuning
        Fine-tuning steps, as a multiple of the number that suits the image's size.
    least_share
        The share of those steps that is spent on an image with little to gain from them.
    first_stage_views
        Orientations over which a callable first stage is averaged.
    """

    inquiry: Inquiry
    tuning: int = 0
    least_share: float = 0.015
    first_stage_views: int = 1

    def steps(self, pixels: int, share: float = 1.0) -> int:
        """How long to fine-tune on so many pixels, if they are worth that `share` of the most."""
        full = self.tuning * min(max(pixels // _PIXELS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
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


def refine_adaptively(
    noisy: Tensor,
    first: Tensor,
    noise: NoiseModel,
    networks: Networks,
    effort: Effort,
    seed: int,
    advance: Advance,
    tuned: UTransformer | None = None,
) -> Outcome:
    """All four steps on a ``(1, C, H, W)`` image. A `tuned` network stands in for step three."""
    subject = weigh(noisy, first, noise, networks, effort, seed, part(advance, 0.55))
    if isinstance(subject, Tensor):
        return Outcome(subject)
    if tuned is None and not effort.tuning:
        return Outcome(subject.estimate)
    guard, steps = Guard(networks.opinion, subject, seed), 0
    share = float(np.interp(guard.headroom(first), _HEADROOMS, (effort.least_share, 1)))
    if tuned is None:
        steps = effort.steps(noisy[0, 0].numel(), share)
        tuned = tune(networks.opinion, [subject], steps, seed, part(advance, 0.35))
    denoise = partial(over_shifts, tuned, share * max(effort.tuning, 1))
    verdict = guard.judge(denoise, share if steps else 0)

    def correct(noisy: Tensor, estimate: Tensor, plain: Tensor) -> Tensor:
        with fast_precision(noisy.device):
            return verdict.correction(noisy, estimate, plain, denoise(noisy, noise), noise)

    if verdict.step:
        subject.estimate += map_tiles(
            correct, subject.noisy, subject.estimate, subject.plain, advance=part(advance, 0.1)
        )
        restore_brightness(subject.estimate, noisy, noise)
    return Outcome(subject.estimate, verdict.step, steps)
