"""Step two for a series: fine-tuning with aligned neighbours as the targets.

A neighbour shows the same scene under other noise, so it teaches what a clean image would, and
makes up for what the noise model missed. After Dewil et al., "Self-supervised training for blind
multi-frame video denoising" (WACV 2021).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from boostdenoise.arrays.filters import box_blur, pad_to_multiple, random_crop
from boostdenoise.networks.cues import read_cues
from boostdenoise.noise.model import NoiseModel
from boostdenoise.noise.patterns import Cleared
from boostdenoise.noise.robust import middle
from boostdenoise.progress import Advance
from boostdenoise.stage_two.adapt import Adaptation
from boostdenoise.stage_two.estimate import estimate, is_noiseless
from boostdenoise.stage_two.series.alignment import align
from boostdenoise.stage_two.tuning import TrainingBatch, fine_tune

_STEPS, _RATE = 32, 1e-3
_PAIRS, _SIDE, _BATCH, _CROP = 4, 256, 8, 48
_MISMATCH = 0.15  # Between two estimates, in variances of the noise, at which a target fades.
_LEAST_MATCH = 0.2  # A pair's mean weight. Unrelated planes have less.
_MOST_SHARED = 0.25  # A correlation. A target that shares the input's noise teaches to keep it.


def with_neighbours_as_targets(
    start: Adaptation, images: Sequence[Cleared], length: int, seed: int, advance: Advance
) -> Adaptation:
    """Go on from a network that was adapted to the noise, if some planes match their next one."""
    assert start.network
    indices = np.unique(np.linspace(0, len(images) - 2, _PAIRS).astype(int))
    pairs = (_example(start, images[index], images[index + 1]) for index in indices)
    examples = [example for example in pairs if example]
    if not examples:
        return start
    steps = length * _STEPS
    network = fine_tune(start.network, _batches(examples, steps, seed), steps, _RATE, advance)
    return Adaptation(network, start.steps + steps, f"{start.reason}; neighbours were targets too")


def _example(start: Adaptation, ours: Cleared, theirs: Cleared) -> tuple[Tensor, NoiseModel] | None:
    """An input, its target and their weight, joined along the channels; and the input's noise."""
    if is_noiseless(ours):
        return None
    noise = replace(ours.noise, levels=None)
    crops = [pad_to_multiple(middle(image.noisy, _SIDE), 8) for image in (ours, theirs)]
    single = torch.cat([estimate(start.network, Cleared(crop, noise)).plain for crop in crops])
    distance = torch.arange(2).to(single)
    pair = align(torch.cat(crops), single, read_cues(single, noise).level, distance)
    # What the estimates removed stands for the noise, since the model may be wrong.
    removed, mismatch = pair.noisy[0] - pair.single[0], pair.single[0].diff(dim=0).square()
    weight = (-box_blur(mismatch.mean(1, True), 3) / (_MISMATCH * removed[0].var())).exp()
    weight *= F.interpolate(pair.inside[:, 1].float(), scale_factor=2)
    own, other = (removed * weight).flatten(1)
    shared = F.cosine_similarity(own, other, 0)
    if not (weight.mean() > _LEAST_MATCH and shared < _MOST_SHARED):
        return None
    return torch.cat([crops[0], pair.noisy[:, 1], weight], 1), noise


def _batches(
    examples: Sequence[tuple[Tensor, NoiseModel]], steps: int, seed: int
) -> Iterator[TrainingBatch]:
    rng = np.random.default_rng(seed)
    for step in range(steps):
        joined, noise = examples[step % len(examples)]
        crops = torch.cat([random_crop(joined, _CROP, rng) for _ in range(_BATCH)])
        noisy, target = crops[:, :-1].chunk(2, 1)
        yield TrainingBatch(noisy, noise, target, crops[:, -1:])
