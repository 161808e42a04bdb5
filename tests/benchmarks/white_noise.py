"""Stage two on white noise: ``refine(noisy, preprocessed, sigma)`` and nothing else.

Arguments, if any, choose the groups of rows. "2 frames" is FFDNet on the mean of the noisy image
and another exposure. "85% noise" is FFDNet on a copy with that share of the very same noise.
"""

import sys
from typing import NamedTuple

import numpy as np
from scoring import denoise, first_stage, print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr


class Row(NamedTuple):
    stage: str
    set: str = "set12"
    sigma: int = 25
    crop: int | None = None
    effort: str = "balanced"
    told: float = 1.0  # The sigma passed, relative to the true one.
    is_callable: bool = False


GROUPS = {
    "dncnn": [Row("dncnn")],
    "set12": [Row(stage) for stage in ("bundled", "dncnn_25", "ffdnet", "bm3d")],
    "mismatch": [Row("dncnn_25", sigma=sigma) for sigma in (15, 35)],
    "levels": [Row("dncnn", sigma=sigma) for sigma in (15, 50)],
    "urban": [Row("dncnn_25", "urban")],
    "frames": [Row(stage) for stage in ("2 frames", "4 frames", "85% noise", "50% noise")],
    "bsd": [Row("bundled", name) for name in ("bsd68", "cbsd68")],
    "callable": [Row(stage, is_callable=True) for stage in ("dncnn", "ffdnet")],
    "best": [Row("dncnn", effort="best", is_callable=True)],
    "fast": [Row("dncnn", effort="fast"), Row("dncnn_25", sigma=35, effort="fast")],
    "wrong-sigma": [Row("ffdnet", crop=256, told=told) for told in (0.8, 1.2)],
}


def first_result(row, sample):
    sigma, amount = row.sigma / 255, row.stage.split()[0]
    if row.stage.endswith("frames"):
        others = np.random.default_rng(1).normal(0, sigma, (int(amount) - 1, *sample.clean.shape))
        mean = np.mean([sample.with_white_noise(sigma), *(sample.clean + others)], 0)
        return denoise("ffdnet", mean.astype(np.float32), sigma / int(amount) ** 0.5)
    if row.stage.endswith("noise"):
        sigma *= int(amount.rstrip("%")) / 100
        return denoise("ffdnet", sample.with_white_noise(sigma), sigma)
    stage = "utransformer" if row.stage == "bundled" else row.stage
    return denoise(stage, sample.with_white_noise(sigma), sigma)


def measure(row, sample):
    sigma = row.sigma / 255
    noisy, first = sample.with_white_noise(sigma), first_result(row, sample)
    options = {"effort": row.effort, "data_range": 1, "full_output": True}
    if row.is_callable:
        options["preprocessor"] = first_stage(row.stage)
    given = None if row.stage == "bundled" or row.is_callable else first
    refined, report = bd.refine(noisy, given, row.told * sigma, **options)
    untuned = refined
    if report.steps:
        untuned, _ = bd.refine(noisy, given, row.told * sigma, fine_tune=False, **options)
    images = first, denoise("utransformer", noisy, sigma), untuned, refined
    return [*(psnr(sample.clean, image) for image in images), report.first_stage_share]


if __name__ == "__main__":
    print_row("row", "first", "bundled alone", "refined", "share", "gain", "by tuning", "worst")
    for group in sys.argv[1:] or GROUPS:
        for row in GROUPS[group]:
            table = np.array([measure(row, s) for s in samples(row.set, crop=row.crop)])
            first, alone, untuned, refined, share = table.T
            gains = (refined - first).mean(), (refined - untuned).mean(), (refined - first).min()
            means = (column.mean() for column in (first, alone, refined, share))
            print_row(" ".join(map(str, row)), *means, *(f"{gain:+.3f}" for gain in gains))
