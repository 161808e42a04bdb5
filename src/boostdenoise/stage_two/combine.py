"""Step four: leaving the first stage only as far as the evidence goes."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from boostdenoise.arrays.tiles import strips
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.tiles import map_noisy_tiles
from boostdenoise.noise.witness import credence
from boostdenoise.stage_two.estimate import Estimate, is_noiseless
from boostdenoise.stage_two.patches import after_strong_network
from boostdenoise.stage_two.planes import Plane, Settings
from boostdenoise.stage_two.probing import measured_share
from boostdenoise.stage_two.share import judge


class Combined(NamedTuple):
    """A result, and the first stage's share of it."""

    image: Tensor
    share: float


def combine(plane: Plane, image: Cleared, ours: Estimate, settings: Settings) -> Combined:
    """Blend the first stage with our estimate, and give its part the improvement that it lacks.

    That is safe even if it knows more than we do. Our estimate has gone as far along the
    improvement as pays, so whatever stops short of there gains by catching up.

    To save memory, the result overwrites `ours.best`.
    """
    if plane.first is None:  # The bundled first stage is a part of our estimate already.
        return Combined(ours.best, share=0.0)
    first = _without_spikes(plane.first, image)
    if is_noiseless(image):
        return Combined(first.clone(), share=1.0)
    noisy = _without_spikes(plane.noisy, image)
    share, lacking, strong = judge(first, ours, noisy, image.noise)
    # Stein's lemma needs the very image that the first stage had, with nothing but white noise.
    is_plain = image.noise.is_white and torch.equal(plane.noisy, image.noisy)
    if plane.rerun and ours.repetition and is_plain:
        share = measured_share(share, plane.rerun, first, image, settings)
    trust = 1 - credence(first, ours.best, noisy)  # In our own model of the noise.
    step = trust * (1 - share)
    result = ours.best.lerp_(first, 1 - step)
    if ours.repetition:  # In strips, since adding half precision would first copy all of it.
        for strip, improvement in strips(result, ours.repetition.improvement):
            strip.add_(improvement, alpha=trust * share * lacking)
    if amount := trust * share * strong:
        mend = partial(after_strong_network, amount=amount, searches=settings.effort.searches)
        result = map_noisy_tiles(mend, result, image.noisy, noise=image.noise)
    return Combined(result, 1 - step)


def _without_spikes(shown: Tensor, image: Cleared) -> Tensor:
    """Their substitutes stay in the range of `shown`, so that its clipping can still be seen."""
    if image.spikes is None:
        return shown
    return torch.where(image.spikes, image.noisy.clamp(shown.min(), shown.max()), shown)
