"""Fine-tuning on an image that repeats itself, with the combined result as the target."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.devices import fast_precision
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.brightness import restore_brightness
from boostdenoise.noise.patterns import Cleared
from boostdenoise.progress import Advance, part
from boostdenoise.stage_two.combine import Combined
from boostdenoise.stage_two.corrector import BATCH, Corrector, train_corrector
from boostdenoise.stage_two.crops import CropSampler
from boostdenoise.stage_two.estimate import Estimate
from boostdenoise.stage_two.guard import Guard, unclipped
from boostdenoise.stage_two.patches import local_energy
from boostdenoise.stage_two.planes import Settings
from boostdenoise.stage_two.recurrence import recurrence

_PIXELS_PER_CROP = 400
_FEWEST_CROPS, _MOST_CROPS = 256, 2048
# Values from which fine-tuning runs at all, and in full: of a `Repetition`'s extent, and of
# `recurrence`.
_NEARBY, _DISTANT = (1.0, 1.6), (0.33, 0.45)
_LEAST_REPETITION = 0.2  # A shorter fine-tuning gains nothing.
# The guard takes a result for a function of the noisy image. One that hardly left the first stage
# may know more, so it takes the whole correction only from this step on.
_OURS_TO_CORRECT = 0.25
_BORROWED = 0.08  # The guard expects of a fitted refiner what it would of so short a tuning.


class Correction(NamedTuple):
    """Each image after the correction, the share of it that each took, and how it was learnt."""

    images: list[Tensor]
    accepted: list[float]
    corrector: Corrector | None
    steps: int


def correct_repeats(
    results: Sequence[Combined],
    estimates: Sequence[Estimate],
    images: Sequence[Cleared],
    settings: Settings,
    advance: Advance,
) -> Correction:
    """Train one corrector on the images that repeat themselves, or apply a fitted one to all."""
    seed, fitted = settings.seed, settings.fitted
    corrector, steps = fitted.tuned if fitted else None, 0
    outputs, accepted = [result.image for result in results], [0.0] * len(results)
    if not (corrector if fitted else settings.effort.tuning):
        return Correction(outputs, accepted, None, 0)
    start = bundled(UTransformer, outputs[0].device)
    samplers, amounts = {}, {}
    for index, (result, ours, image) in enumerate(zip(results, estimates, images, strict=True)):
        if _can_be_guarded(image) and result.share < 1 and (fitted or ours.repetition):
            found = ours.repetition.improvement if ours.repetition else 0 * image.noisy
            change = map_tiles(local_energy, found)
            sampler = CropSampler(image.noisy, result.image, change, image.noise, seed)
            if amount := _BORROWED if fitted else _amount(sampler, ours, result, settings):
                samplers[index], amounts[index] = sampler, amount
    if samplers and not fitted:
        pixels = sum(sampler.noisy[0, 0].numel() for sampler in samplers.values())
        crops = min(max(pixels // _PIXELS_PER_CROP, _FEWEST_CROPS), _MOST_CROPS)
        steps = math.ceil(settings.effort.tuning * max(amounts.values()) * crops / BATCH)
        corrector = train_corrector(start, [*samplers.values()], steps, seed, part(advance, 0.8))
    for index, sampler in samplers.items():
        assert corrector
        step = Guard(start, sampler, seed).step(corrector, amounts[index])
        accepted[index] = step * _reach(results[index])
        if accepted[index]:
            outputs[index] = _corrected(sampler, corrector, accepted[index], amounts[index])
        advance(0.2 / len(samplers))
    return Correction(outputs, accepted, corrector, steps)


def _can_be_guarded(image: Cleared) -> bool:
    """A developed photograph's noise is only roughly what its model says. The network allows for
    that, but would unlearn it on noise drawn from the model, and the guard could not tell."""
    noise = image.noise
    return not (noise.couples_channels or noise.levels) and CropSampler.fits(image.noisy)


def _reach(result: Combined) -> float:
    return min((1 - result.share) / _OURS_TO_CORRECT, 1)


def _amount(sampler: CropSampler, ours: Estimate, result: Combined, settings: Settings) -> float:
    """From 0 to 1, how much an image repeats itself: within the extension's reach or beyond it."""
    assert ours.repetition
    nearby = np.interp(ours.repetition.extent, _NEARBY, (0, 1))
    distant = np.interp(recurrence(sampler, settings.seed), _DISTANT, (0, 1))
    amount = float(max(nearby, distant, settings.effort.least_repetition))
    return amount if amount * _reach(result) >= _LEAST_REPETITION else 0.0


def _corrected(sampler: CropSampler, corrector: Corrector, step: float, amount: float) -> Tensor:
    def correct(estimate: Tensor, noisy: Tensor) -> Tensor:
        with fast_precision(noisy.device):
            mended = corrector(estimate, noisy, sampler.noise, amount)
        return estimate.lerp(mended, step * unclipped(estimate, sampler.noise))

    result = map_tiles(correct, sampler.estimate, sampler.noisy)
    return restore_brightness(result, sampler.estimate, sampler.noise)
