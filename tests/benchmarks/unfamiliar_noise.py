"""``boost(noisy)`` and nothing else on unfamiliar noise, on Set12's first seven images.

Arguments, if any, choose the tables: ``suite``, ``oct`` and ``fit``.
"""

import runpy
import sys
import time

import numpy as np
from scoring import denoise, print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr
from support import SHARED

KINDS = {k.__name__: k for k in runpy.run_path(str(SHARED / "faults/unfamiliar.py"))["KINDS"]}
LEVELS = np.array([3, 5, 8, 12, 16, 22, 30, 40, 55, 75, 100]) / 255


def pairs(kind, count=7):
    for seed, sample in enumerate(samples("set12")[:count]):
        clean = sample.clean[..., 0]
        yield clean, kind(clean, np.random.default_rng(seed)).astype(np.float32)


def measure(clean, noisy):
    """The oracle is FFDNet at the level that the clean image shows to be best."""
    oracle = max(psnr(clean, denoise("ffdnet", noisy[..., None], s)[..., 0]) for s in LEVELS)
    result, report = bd.boost(noisy, full_output=True)
    untuned = bd.boost(noisy, fine_tune=False) if report.steps else result
    return psnr(clean, noisy), oracle, psnr(clean, untuned), psnr(clean, result)


def table(rows):
    print_row("noise", "noisy", "oracle FFDNet", "without fine-tuning", "boost")
    means = []
    for name, cases in rows.items():
        means.append(np.mean([measure(*case) for case in cases], 0))
        print_row(name, *means[-1])
    print_row("mean", *np.mean(means, 0))


def fit():
    """A refiner from the first image, on three 512² ones. Times are of the CPU, in seconds."""
    print_row("image", "boost", "time", "with the refiner", "time")
    cases = list(pairs(KINDS["scan_lines"], 10))
    refiner = bd.fit(cases[0][1])
    for number, (clean, noisy) in enumerate(cases[7:], 8):
        cells = []
        for options in ({}, {"refiner": refiner}):
            start = time.process_time()
            cells += [psnr(clean, bd.boost(noisy, **options)), time.process_time() - start]
        print_row(number, *cells)


TABLES = {
    "suite": lambda: table({name: pairs(kind) for name, kind in KINDS.items()}),
    "oct": lambda: table(
        {"OCT": [(s.clean[..., 0], s.noisy[..., 0]) for s in samples("real/oct")]}
    ),
    "fit": fit,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        TABLES[name]()
