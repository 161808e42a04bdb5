"""Stage two on white noise: ``refine(noisy, preprocessed, sigma)`` and nothing else.

Arguments, if any, choose the groups of rows. "stronger" stands in for networks better than any at
hand: it is FFDNet on a copy with 15% less noise.
"""

import sys
from typing import NamedTuple

import numpy as np
from scoring import denoise, first_stage, print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr
from boostdenoise.stage_two import adaptive


class Row(NamedTuple):
    stage: str
    set: str = "set12"
    sigma: int = 25
    crop: int | None = None
    effort: str = "balanced"
    told: float | None = 1.0  # The sigma passed, relative to the true one.


GROUPS = {
    "set12": [
        Row(stage) for stage in ("dncnn", "utransformer", "stronger", "dncnn_25", "ffdnet", "bm3d")
    ],
    "mismatch": [
        Row("dncnn_25", sigma=s, effort=e) for s in (15, 35) for e in ("balanced", "fast")
    ],
    "levels": [Row(stage, sigma=s) for stage in ("utransformer", "dncnn") for s in (15, 50)],
    "urban": [Row("dncnn_25", "urban")],
    **{
        name: [Row(stage, name) for stage in ("stronger", "utransformer")]
        for name in ("bsd68", "cbsd68")
    },
    "best": [Row("dncnn", effort="best")],
    "fast": [Row(stage, effort="fast") for stage in ("dncnn", "stronger")],
    "wrong-sigma": [Row("ffdnet", crop=256, told=told) for told in (0.8, 1.2)],
}


def first_result(row, sample):
    sigma = row.sigma / 255
    if row.stage == "stronger":
        return denoise("ffdnet", sample.with_white_noise(0.85 * sigma), 0.85 * sigma)
    return denoise(row.stage, sample.with_white_noise(sigma), sigma)


def refine_by_steps(*arguments, **options):
    """The result, and the estimate as it stood before fine-tuning, from one call."""
    weigh, changes = adaptive.weigh, []

    def spy(noisy, *others):
        subject = weigh(noisy, *others)
        changes.append((getattr(subject, "estimate", subject) - noisy)[0].permute(1, 2, 0).numpy())
        return subject

    adaptive.weigh = spy
    try:
        return bd.refine(*arguments, **options, data_range=1), arguments[0] + changes[0]
    finally:
        adaptive.weigh = weigh


def measure(row, sample):
    sigma = row.sigma / 255
    noisy, first = sample.with_white_noise(sigma), first_result(row, sample)
    own = denoise("utransformer", noisy, sigma)
    stage = first_stage(row.stage) if row.effort == "best" else None
    refined, weighed = refine_by_steps(
        noisy, first, row.told * sigma, effort=row.effort, preprocessor=stage
    )
    return [
        psnr(sample.clean, image) for image in (first, own, (first + own) / 2, weighed, refined)
    ]


if __name__ == "__main__":
    print_row(
        "row", "first", "bundled alone", "average", "block", "refined", "gain", "by tuning", "worst"
    )
    for group in sys.argv[1:] or GROUPS:
        for row in GROUPS[group]:
            table = np.array([measure(row, s) for s in samples(row.set, crop=row.crop)])
            gains = table[:, -1] - table[:, 0]
            summary = (gains.mean(), (table[:, -1] - table[:, -2]).mean(), gains.min())
            print_row(" ".join(map(str, row)), *table.mean(0), *(f"{g:+.3f}" for g in summary))
