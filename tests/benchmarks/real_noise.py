"""Real photographs and microscope images with no sigma. Arguments, if any, choose the sets.

``polyu/3`` takes every third image.
"""

import sys

import numpy as np
from scoring import denoise, print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr

LEVELS = 3 * 1.19 ** np.arange(21) / 255


def oracle_ffdnet(sample):
    """FFDNet at the level that the clean image shows to be best: a baseline that nobody can run."""

    def score(index):
        return psnr(sample.clean, denoise("ffdnet", sample.noisy, LEVELS[index]))

    low, high = 0, len(LEVELS) - 1
    while low < high:  # The score has one peak.
        middle = (low + high) // 2
        low, high = (middle + 1, high) if score(middle) < score(middle + 1) else (low, middle)
    return score(low)


def measure(sample):
    # DnCNN takes no level, so refining its cached result is `boost(noisy, dncnn)`.
    dncnn = denoise("dncnn", sample.noisy, 0)
    boosted, report = bd.boost(sample.noisy, full_output=True)
    images = (sample.noisy, dncnn, bd.refine(sample.noisy, dncnn), report.preprocessed, boosted)
    return [*(psnr(sample.clean, image) for image in images), oracle_ffdnet(sample)]


if __name__ == "__main__":
    print_row(
        "set", "noisy", "DnCNN", "refined", "bundled", "refined", "oracle FFDNet", "worst gain"
    )
    for name in sys.argv[1:] or ("cc", "polyu", "sidd", "fmd"):
        folder, _, every = name.partition("/")
        table = np.array([measure(s) for s in samples(f"real/{folder}", int(every or 1))])
        print_row(name, *table.mean(0), f"{(table[:, [2, 4]] - table[:, [1, 3]]).min():+.3f}")
