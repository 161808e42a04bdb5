"""Stage two, on one image or on the planes of a series. Everything is on the unit scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.learning import learn_noise
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import without_patterns
from boostdenoise.preprocessor import Preprocessor
from boostdenoise.progress import Advance, part
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.adapt import Adaptation, adapt
from boostdenoise.stage_two.combine import first_stage_share
from boostdenoise.stage_two.effort import Effort
from boostdenoise.stage_two.estimate import denoise, estimate
from boostdenoise.stage_two.first_stage import run_first_stage
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.paper import PaperMethod


class Plane(NamedTuple):
    """A ``(1, C, H, W)`` image, the first stage's result if any, and what is said of its noise."""

    noisy: Tensor
    first: Tensor | None
    given: float | NoiseModel | None


@dataclass(frozen=True)
class Settings:
    """What a call asks of stage two.

    Attributes
    ----------
    first_stage
        It runs on planes that have no first result. None stands for the bundled network.
    fitted
        Networks that stand in for fine-tuning. Its noise model comes as each plane's `given`.
    is_series
        Whether the planes are neighbours, or merely come from one instrument.
    """

    effort: Effort
    seed: int = 0
    first_stage: Preprocessor | None = None
    fitted: FittedRefiner | None = None
    paper: PaperMethod | None = None
    is_series: bool = True


class Refined(NamedTuple):
    """One plane's result, the first stage's, and the account of it."""

    image: Tensor
    first: Tensor
    report: FrameReport


class Outcome(NamedTuple):
    """The refined planes, and what was learnt from them."""

    planes: list[Refined]
    fitted: FittedRefiner


def improve(planes: Sequence[Plane], settings: Settings, advance: Advance) -> Outcome:
    """Learn the noise, adapt to it, estimate the clean image, and combine with the first stage."""
    effort, network = settings.effort, bundled(UTransformer, planes[0].noisy.device)
    if stage := settings.first_stage:
        planes = [
            p._replace(first=run_first_stage(stage, p.noisy, p.given)) if p.first is None else p
            for p in planes
        ]
    noises = [learn_noise(*plane).noise for plane in planes]
    images = [
        without_patterns(plane.noisy, noise, partial(denoise, network))
        for plane, noise in zip(planes, noises, strict=True)
    ]
    if settings.fitted:
        adaptation = Adaptation(settings.fitted.adapted, 0, "a fitted refiner stands in for it")
    elif effort.tuning:
        adaptation = adapt(network, images, effort.tuning, settings.seed, part(advance, 0.3))
    else:
        adaptation = Adaptation(reason="it is switched off")
    refined = []
    for plane, noise, image in zip(planes, noises, images, strict=True):
        if image.noise.deviation(image.noisy) < 1e-6:
            first = image.noisy.clone() if plane.first is None else plane.first
            refined.append(Refined(first.clone(), first, FrameReport(noise)))
            continue
        ours = estimate(adaptation.network, image, effort, part(advance, 0.7 / len(planes)))
        first = ours.plain if plane.first is None else plane.first
        share = first_stage_share(first, ours, image)
        result = ours.best.lerp(first, share)
        if settings.paper:
            result = settings.paper.run(plane.noisy, first, noise.effective_sigma(first), advance)
        if image.spikes is not None:
            first = torch.where(image.spikes, plane.noisy, first) if plane.first is None else first
            result = torch.where(image.spikes, first, result)
        report = FrameReport(noise, share, adaptation.reason, steps=adaptation.steps)
        refined.append(Refined(result, first, report))
    return Outcome(refined, FittedRefiner(noises[0], adaptation.network))
