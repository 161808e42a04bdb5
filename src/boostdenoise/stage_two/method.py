"""Stage two, on one image or on the planes of a series."""

from collections.abc import Sequence
from functools import partial
from statistics import mode

import torch
from torch import Tensor

from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared, without_patterns
from boostdenoise.progress import Advance, part
from boostdenoise.report import FrameReport
from boostdenoise.stage_two.adapt import Adaptation, adapt
from boostdenoise.stage_two.combine import Combined
from boostdenoise.stage_two.estimate import Estimate, denoise, estimate
from boostdenoise.stage_two.first_stage import with_first_stage
from boostdenoise.stage_two.fitted import FittedRefiner
from boostdenoise.stage_two.planes import Outcome, Plane, Refined, Settings
from boostdenoise.stage_two.repeats import Correction, correct_repeats
from boostdenoise.stage_two.series.combining import combine_pooled
from boostdenoise.stage_two.series.estimation import estimate_series
from boostdenoise.stage_two.series.learning import learn_series_noise
from boostdenoise.stage_two.series.tuning import with_neighbours_as_targets


def improve(planes: Sequence[Plane], settings: Settings, advance: Advance) -> Outcome:
    """Run the first stage if need be, learn the noise, and refine the wanted planes."""
    if settings.first_stage:
        planes = [with_first_stage(p, settings, part(advance, 0.3 / len(planes))) for p in planes]
        advance = part(advance, 0.7)
    readings = learn_series_noise(planes)
    noises = [reading.noise for reading in readings]
    if settings.paper:
        return _as_published(planes, noises, settings, advance)
    if not any(reading.rival for reading in readings):
        return _refine(planes, noises, settings, advance)
    rivals = [reading.rival or reading.noise for reading in readings]
    stated, found = (_refine(planes, n, settings, part(advance, 0.5)) for n in (noises, rivals))
    wanted = [plane for plane in planes if plane.is_wanted]
    return stated._replace(planes=list(map(_safe_under_both, wanted, stated.planes, found.planes)))


def _refine(
    planes: Sequence[Plane], noises: Sequence[NoiseModel], settings: Settings, advance: Advance
) -> Outcome:
    """Adapt to the noise, estimate the clean image, and combine that with the first stage."""
    network = bundled(UTransformer, planes[0].noisy.device)
    clear = partial(without_patterns, denoise=partial(denoise, network))
    images = [clear(plane.noisy, noise) for plane, noise in zip(planes, noises, strict=True)]
    adaptation = _adaptation(network, images, settings, part(advance, 0.2))

    wanted = [index for index, plane in enumerate(planes) if plane.is_wanted]
    pooled, estimates = _estimates(adaptation.network, planes, images, settings, part(advance, 0.6))
    combined = [
        combine_pooled(planes[index], images[index], image, ours, settings)
        for index, image, ours in zip(wanted, pooled, estimates, strict=True)
    ]
    correction = correct_repeats(combined, estimates, pooled, settings, part(advance, 0.2))

    refined = []
    for order, (index, image) in enumerate(zip(wanted, pooled, strict=True)):
        first = planes[index].first
        if first is None:
            first = _with_spikes(estimates[order].plain, planes[index].noisy, image)
        report = _report(noises[index], combined[order], adaptation, correction, order)
        refined.append(Refined(_with_spikes(correction.images[order], first, image), first, report))
    return Outcome(refined, FittedRefiner(mode(noises), adaptation.network, correction.corrector))


def _adaptation(
    network: UTransformer, images: Sequence[Cleared], settings: Settings, advance: Advance
) -> Adaptation:
    if settings.fitted:
        return Adaptation(settings.fitted.adapted, 0, "not run: an earlier fit stands in for it")
    if not settings.effort.tuning:
        return Adaptation(reason="not run: it is switched off")
    length, seed = settings.effort.tuning, settings.seed
    if not (settings.is_series and len(images) > 1):
        return adapt(network, images, length, seed, advance)
    adapted = adapt(network, images, length, seed, part(advance, 0.7))
    if adapted.network is None:  # On noise that it knows, neighbours teach the network nothing.
        return adapted
    return with_neighbours_as_targets(adapted, images, length, seed, part(advance, 0.3))


def _estimates(
    adapted: UTransformer | None,
    planes: Sequence[Plane],
    images: list[Cleared],
    settings: Settings,
    advance: Advance,
) -> tuple[list[Cleared], list[Estimate]]:
    """The wanted planes, in a series averaged with their neighbours, and the estimate of each."""
    if settings.is_series and len(images) > 1:
        wanted = [index for index, plane in enumerate(planes) if plane.is_wanted]
        return estimate_series(adapted, images, wanted, settings.effort, advance)
    each = part(advance, 1 / len(images))
    return images, [
        estimate(adapted, image, settings.effort, each, keeps_plain=plane.first is None)
        for plane, image in zip(planes, images, strict=True)
    ]


def _report(
    noise: NoiseModel, result: Combined, adaptation: Adaptation, correction: Correction, order: int
) -> FrameReport:
    """Fine-tuning runs once for all the planes, so its steps count for the first."""
    accepted = 1.0 if adaptation.network else correction.accepted[order]
    steps = (adaptation.steps + correction.steps) * (order == 0)
    reason = "ran: the image repeats itself" if correction.steps else adaptation.reason
    return FrameReport(noise, result.share, reason, accepted, steps)


def _with_spikes(result: Tensor, source: Tensor, image: Cleared) -> Tensor:
    """Whether a spike is a fault or a star is left to the first stage."""
    return result if image.spikes is None else torch.where(image.spikes, source, result)


def _safe_under_both(plane: Plane, stated: Refined, found: Refined) -> Refined:
    """The point between two results that is nearest to the first stage, or else to the noisy image.

    It is nearer than that to each of them, so it is safe whichever is right.
    """
    span = found.image - stated.image
    start = plane.noisy if plane.first is None else plane.first
    along = ((start - stated.image) * span).sum() / (span.square().sum() + 1e-30)
    nearer = found if along > 0.5 else stated
    image = span.mul_(along.clamp(0, 1)).add_(stated.image)
    return nearer._replace(image=image)


def _as_published(
    planes: Sequence[Plane], noises: Sequence[NoiseModel], settings: Settings, advance: Advance
) -> Outcome:
    assert settings.paper
    refined = []
    for plane, noise in zip(planes, noises, strict=True):
        if plane.is_wanted:
            first = plane.first
            if first is None:
                first = estimate(None, Cleared(plane.noisy, noise)).plain
            sigma, share = noise.effective_sigma(plane.noisy), part(advance, 1 / len(planes))
            image = settings.paper.run(plane.noisy, first, sigma, share, settings.seed)
            reason = "ran: the paper's method always does"
            refined.append(
                Refined(image, first, FrameReport(noise, 0.0, reason, 1.0, settings.paper.steps))
            )
    return Outcome(refined, FittedRefiner(noises[0]))
