"""First stages alone, on the whole sets, with the protocol of the published tables.

Arguments, if any, choose the first stages.
"""

import sys

import numpy as np
from scoring import denoise, print_row, samples

from boostdenoise.evaluation.metrics import psnr

ROWS = [
    *[("utransformer", "set12", sigma) for sigma in (15, 25, 50)],
    *[("utransformer", name, 25) for name in ("bsd68", "cbsd68", "urban")],
    *[(f"dncnn_{sigma}", "set12", sigma) for sigma in (15, 25, 50)],
    *[("dncnn_25", "set12", sigma) for sigma in (15, 35)],
    ("dncnn_25", "urban", 25),
    ("dncnn", "set12", 25),
    *[("ffdnet", "set12", sigma) for sigma in (25, 35)],
    ("ffdnet", "cbsd68", 25),
]

for stage, name, sigma in ROWS:
    if stage in (sys.argv[1:] or [stage]):
        results = (
            (s, denoise(stage, s.with_white_noise(sigma / 255), sigma / 255)) for s in samples(name)
        )
        print_row(
            stage, name, sigma, f"{np.mean([psnr(s.clean, result) for s, result in results]):.3f}"
        )
