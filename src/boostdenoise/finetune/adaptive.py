"""The default method: weigh the evidence, fine-tune, and accept what the guard allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from boostdenoise.devices import fast_precision
from boostdenoise.finetune.evidence import Networks
from boostdenoise.finetune.guard import Verdict, judge
from boostdenoise.finetune.nonlocal_ridge import Search
from boostdenoise.finetune.subject import Subject
from boostdenoise.finetune.tuning import Tuner
from boostdenoise.images.tiles import map_tiles
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.progress import Advance, part

EffortName = Literal["fast", "balanced", "best"]

_NEGLIGIBLE_NOISE = 1e-6  # Of the data range: float32's rounding is near.
_NEGLIGIBLE_CHANGE = 0.02  # Of the noise: no more than the block's own error on a flat image.
_PIXELS_PER_STEP = 3000
_FEWEST_STEPS, _MOST_STEPS = 32, 256
_TRIAL_STEPS = 12


@dataclass(frozen=True)
class Effort:
    """How much work stage two does.

    Attributes
    ----------
    views, first_stage_views
        Orientations over which the second opinion, and a callable first stage, are averaged.
    search
        How to look for similar patches, if at all.
    tuning
        Fine-tuning steps, as a multiple of the number that suits the image's size.
    worthwhile
        The share of the error that a short trial must remove for fine-tuning to go on.
    """

    views: int
    search: Search | None
    tuning: int = 0
    worthwhile: float = 0.0
    first_stage_views: int = 1


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(views=1, search=None),
    "balanced": Effort(views=4, search=Search(), tuning=1, worthwhile=0.004),
    "best": Effort(views=8, search=Search(48, 96), tuning=4, first_stage_views=8),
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
    weigh_tile = partial(networks.weigh, noise=noise, views=effort.views, search=effort.search)
    estimate, plain = map_tiles(weigh_tile, noisy, first, advance=advance).split(1)
    if noise.spectrum is None and not noise.is_uniform and np.isinf(noise.clip).all():
        # Photon noise is skewed, which can tilt a network; unclipped, its mean is still zero.
        estimate += noisy.mean((2, 3), keepdim=True) - estimate.mean((2, 3), keepdim=True)
    if torch.dist(estimate, first) < _NEGLIGIBLE_CHANGE * deviation * first.numel() ** 0.5:
        return first
    # The guard withstands a wrong level but not a wrong spectrum, whose coarse part texture hides.
    # It would take putting that noise back for a gain.
    if noise.spectrum is not None or not Subject.fits(noisy):
        return estimate
    return Subject(noisy, estimate, plain, noise, seed)


def fine_tune(
    subjects: Sequence[Subject], start: UTransformer, effort: Effort, seed: int, advance: Advance
) -> tuple[Tuner, Verdict]:
    """Step three, with the guard's verdict on the first subject.

    Only images whose structure repeats have much to gain, and a short trial tells which those are.
    """
    pixels = sum(subject.noisy[0, 0].numel() for subject in subjects)
    steps = effort.tuning * min(max(pixels // _PIXELS_PER_STEP, _FEWEST_STEPS), _MOST_STEPS)
    tuner = Tuner(start, subjects, seed)
    if effort.worthwhile and len(subjects) == 1:
        trial = max(_TRIAL_STEPS, steps // 6)
        tuner.train(trial, part(advance, trial / steps))
        verdict = judge(start, tuner.network, subjects[0], seed)
        if verdict.gain < effort.worthwhile:
            return tuner, verdict
    tuner.train(steps - tuner.steps, part(advance, 1 - tuner.steps / steps))
    return tuner, judge(start, tuner.network, subjects[0], seed)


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
    if tuned is not None:
        steps, verdict = 0, judge(networks.opinion, tuned, subject, seed)
    elif effort.tuning:
        tuner, verdict = fine_tune([subject], networks.opinion, effort, seed, part(advance, 0.35))
        steps, tuned = tuner.steps, tuner.network
    else:
        return Outcome(subject.estimate)

    def correct(noisy: Tensor, plain: Tensor) -> Tensor:
        with fast_precision(noisy.device):
            return verdict.correction(noisy, plain, tuned(noisy, noise), noise)

    if verdict.step:
        subject.estimate += map_tiles(
            correct, subject.noisy, subject.plain, advance=part(advance, 0.1)
        )
    return Outcome(subject.estimate, verdict.step, steps)
