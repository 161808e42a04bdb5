"""What fine-tuning with aligned neighbours as targets would add to a series.

After Dewil et al., "Self-supervised training for blind multi-frame video denoising" (WACV 2021):
the network sees a plane that was pooled without its next one, and learns to return that one.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scoring import print_row
from series import psnr, scan_lines, stacks, white

import boostdenoise as bd
from boostdenoise.arrays.filters import box_blur, random_crop
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.estimate import estimate
from boostdenoise.stage_two.series.alignment import align
from boostdenoise.stage_two.series.pooling import Member, pool
from boostdenoise.stage_two.tuning import TrainingBatch, fine_tune

STEPS, RATE = 32, 7e-4  # The better of two rates on validation series.


def example(members, index):
    """The input, the target and its weight as three channels, and the input's noise."""
    pair, noise = members[index : index + 2], members[index].image.noise
    noisy, single = torch.cat([m.image.noisy for m in pair]), torch.cat([m.single for m in pair])
    aligned = align(noisy, single, read_cues(noisy, noise).level, torch.arange(2))
    mismatch = box_blur(aligned.single[0].diff(dim=0).square(), 3) / noise.deviation() ** 2
    weight = (-mismatch / 0.15).exp() * F.interpolate(aligned.inside[:, 1].float(), scale_factor=2)
    pooled = pool(members[: index + 1] + members[index + 2 :], index)
    images = torch.cat([pooled.noisy, aligned.noisy[:, 1], weight], 1)
    return images, replace(pooled.noise, levels=None)


def batches(examples):
    rng = np.random.default_rng(0)
    for step in range(STEPS):
        images, noise = examples[step % len(examples)]
        noisy, target, weight = torch.cat([random_crop(images, 48, rng) for _ in range(8)]).split(
            1, 1
        )
        yield TrainingBatch(noisy, noise, target, weight)


@torch.no_grad()
def gain(clean, noisy):
    """On the middle plane, with one pass of the network."""
    fitted, middle = bd.fit(noisy, device="cpu"), len(noisy) // 2
    start = fitted.adapted or bundled(UTransformer, torch.device("cpu"))
    images = [Cleared(torch.tensor(plane)[None, None], fitted.noise.random_part) for plane in noisy]
    members = [Member(image, estimate(start, image, 0).plain) for image in images]
    examples = [example(members, index) for index in range(0, len(noisy) - 1, 2)]
    pooled = pool(members, middle)
    before, after = (
        psnr(clean[middle], estimate(network, pooled, 0).plain[0, 0].numpy())
        for network in (start, fine_tune(start, batches(examples), STEPS, RATE))
    )
    return after - before


if __name__ == "__main__":
    print_row("Gain, dB", *stacks(), "mean")
    for corrupt in (white, scan_lines):
        gains = [gain(clean, corrupt(clean)) for clean in stacks().values()]
        print_row(corrupt.__name__, *gains, float(np.mean(gains)))
