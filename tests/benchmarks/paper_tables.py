"""The paper's method and its ablations, on the central 96 pixels of every third Set12 image."""

from dataclasses import replace

import numpy as np
from scoring import denoise, print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr

SIGMA = 25 / 255
BEST = bd.PaperMethod()
SQUARED = replace(BEST, squared=True)
ROWS = [
    *[
        (stage, "best settings", BEST)
        for stage in ("dncnn", "ffdnet", "bm3d", "utransformer", "dip")
    ],
    ("dncnn", "3000 steps, squares", replace(SQUARED, steps=3000, learning_rate=1e-3)),
    ("dncnn", "squares", SQUARED),
    ("dncnn", "noisy target only", replace(BEST, noisy_weight=1, preprocessed_weight=0)),
    ("dncnn", "first-stage target only", replace(BEST, noisy_weight=0)),
    *[("dncnn", f"lambda {weight}", replace(BEST, noisy_weight=weight)) for weight in (0.2, 0.8)],
    *[("dncnn", f"{blocks} blocks", replace(BEST, blocks=blocks)) for blocks in (2, 3, 4, 5)],
]

print_row("first stage", "settings", "first", "gain", "seconds")
for stage, label, method in ROWS:
    table = []
    for sample in samples("set12", 3, 96):
        noisy = sample.with_white_noise(SIGMA)
        first = denoise(stage, noisy, SIGMA)
        refined, report = bd.refine(noisy, first, SIGMA, method=method, full_output=True)
        table.append([psnr(sample.clean, first), psnr(sample.clean, refined), report.seconds])
    before, after, seconds = np.mean(table, 0)
    print_row(stage, label, before, f"{after - before:+.3f}", seconds)
