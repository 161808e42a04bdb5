"""Stage two, on one image or on the planes of a series."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.learning import learn_noise
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared, without_patterns
from boostdenoise.progress import Advance, part
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.adapt import Adaptation, adapt
from boostdenoise.stage_two.combine import combine
from boostdenoise.stage_two.estimate import denoise, estimate
from boostdenoise.stage_two.first_stage import with_first_stage
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.planes import Outcome, Plane, Refined, Settings
from boostdenoise.stage_two.repeats import correct_repeats


def improve(planes: Sequence[Plane], settings: Settings, advance: Advance) -> Outcome:
    """Run the first stage if need be, learn the noise, and refine the wanted planes."""
    if settings.first_stage:
        planes = [with_first_stage(p, settings, part(advance, 0.3 / len(planes))) for p in planes]
        advance = part(advance, 0.7)
    readings = [learn_noise(plane.noisy, plane.first, plane.given) for plane in planes]
    noises = [reading.noise for reading in readings]
    if settings.paper:
        return _as_published(planes, noises, settings, advance)
    if not any(reading.rival for reading in readings):
        return _refine(planes, noises, settings, advance)
    rivals = [reading.rival or reading.noise for reading in readings]
    stated, found = (_refine(planes, n, settings, part(advance, 0.5)) for n in (noises, rivals))
    return stated._replace(planes=list(map(_safe_under_both, stated.planes, found.planes)))


def _refine(
    planes: Sequence[Plane], noises: Sequence[NoiseModel], settings: Settings, advance: Advance
) -> Outcome:
    """Adapt to the noise, estimate the clean image, and combine that with the first stage."""
    network, shared = bundled(UTransformer, planes[0].noisy.device), noises[0]
    noises = [noise for plane, noise in zip(planes, noises, strict=True) if plane.is_wanted]
    planes = [plane for plane in planes if plane.is_wanted]
    each = part(advance, 1 / len(planes))

    clear = partial(without_patterns, denoise=partial(denoise, network))
    images = [clear(plane.noisy, noise) for plane, noise in zip(planes, noises, strict=True)]
    adaptation = _adaptation(network, images, settings, part(advance, 0.2))
    views = settings.effort.views
    estimates = [estimate(adaptation.network, image, views, part(each, 0.4)) for image in images]
    combined = [
        combine(*plane, settings, part(each, 0.2))
        for plane in zip(planes, images, estimates, strict=True)
    ]
    correction = correct_repeats(combined, estimates, images, settings, part(advance, 0.2))

    refined = []
    for index, (plane, image) in enumerate(zip(planes, images, strict=True)):
        first = plane.first
        if first is None:
            first = _with_spikes(estimates[index].plain, plane.noisy, image)
        accepted = 1.0 if adaptation.network else correction.accepted[index]
        steps = (adaptation.steps + correction.steps) * (index == 0)
        reason = "ran: the image repeats itself" if correction.steps else adaptation.reason
        report = FrameReport(noises[index], combined[index].verdict.share, reason, accepted, steps)
        refined.append(Refined(_with_spikes(correction.images[index], first, image), first, report))
    return Outcome(refined, FittedRefiner(shared, adaptation.network, correction.corrector))


def _adaptation(
    network: UTransformer, images: Sequence[Cleared], settings: Settings, advance: Advance
) -> Adaptation:
    if settings.fitted:
        return Adaptation(settings.fitted.adapted, 0, "not run: an earlier fit stands in for it")
    if not settings.effort.tuning:
        return Adaptation(reason="not run: it is switched off")
    return adapt(network, images, settings.effort.tuning, settings.seed, advance)


def _with_spikes(result: Tensor, source: Tensor, image: Cleared) -> Tensor:
    """Whether a spike is a fault or a star is left to the first stage."""
    return result if image.spikes is None else torch.where(image.spikes, source, result)


def _safe_under_both(stated: Refined, found: Refined) -> Refined:
    """The point between two results that is nearest to the first stage.

    It is nearer than the first stage to each of them, so it is safe whichever is right.
    """
    span = found.image - stated.image
    along = ((stated.first - stated.image) * span).sum() / (span.square().sum() + 1e-30)
    nearer = found if along > 0.5 else stated
    image = span.mul_(along.clamp(0, 1)).add_(stated.image)
    return Refined(image, stated.first, nearer.report)


def _as_published(
    planes: Sequence[Plane], noises: Sequence[NoiseModel], settings: Settings, advance: Advance
) -> Outcome:
    assert settings.paper
    refined = []
    for plane, noise in zip(planes, noises, strict=True):
        if plane.is_wanted:
            first = plane.first
            if first is None:
                first = estimate(None, Cleared(plane.noisy, noise), views=0).plain
            sigma, share = noise.effective_sigma(plane.noisy), part(advance, 1 / len(planes))
            image = settings.paper.run(plane.noisy, first, sigma, share, settings.seed)
            reason = "ran: the paper's method always does"
            refined.append(
                Refined(image, first, FrameReport(noise, 0.0, reason, 1.0, settings.paper.steps))
            )
    return Outcome(refined, FittedRefiner(noises[0]))
