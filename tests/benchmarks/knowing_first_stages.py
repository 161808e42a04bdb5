"""Stage two after first stages that know each unfamiliar noise, on Set12, with no sigma.

Each is told the noise's true law, and the one for rows also has a dark reference of the offsets.
Arguments, if any, choose the kinds.
"""

import sys

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter
from scipy.special import digamma, polygamma
from scoring import denoise, print_row, samples
from unfamiliar_noise import KINDS

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr


def ffdnet(image, sigma):
    return denoise("ffdnet", image.astype(np.float32)[..., None], sigma)[..., 0]


def rows(noisy, dark):
    return ffdnet(noisy - dark.mean(1, keepdims=True), 0.04)


def scan_lines(noisy, dark):
    from bm3d import bm3d

    np.trapz = np.trapezoid  # bm4d still calls the name that NumPy 2.4 removed.
    response = lfilter([0.6], [1, -0.8], np.eye(1, noisy.shape[1]))
    power = np.abs(0.08 * np.fft.fft2(response, noisy.shape)) ** 2 * noisy.size
    return bm3d(noisy, power)


def impulses(noisy, dark):
    return ffdnet(np.where(np.isin(noisy, (0, 1)), median_filter(noisy, 3), noisy), 0.04)


def interference(noisy, dark):
    y, x = np.indices(noisy.shape)
    wave = np.exp(1j * (0.9 * x + 0.35 * y))
    return ffdnet(noisy - (2 * ((noisy - noisy.mean()) / wave).mean() * wave).real, 0.04)


def vignetted(noisy, dark):
    y, x = (np.linspace(-1, 1, side) for side in noisy.shape)
    deviation, levels = 0.03 + 0.09 * (y[:, None] ** 2 + x**2), np.linspace(0.03, 0.21, 7)
    return sum(ffdnet(noisy, s) * np.maximum(1 - abs(deviation - s) / 0.03, 0) for s in levels)


def speckle(noisy, dark):
    logs = np.log(noisy.clip(1e-3)) - digamma(4) + np.log(4)
    return np.exp(5 * ffdnet(logs / 5 + 1, np.sqrt(polygamma(1, 4)) / 5) - 5)


FIRST_STAGES = rows, scan_lines, impulses, interference, vignetted, speckle


def measure(first_stage, clean, seed):
    kind = KINDS[first_stage.__name__]
    noisy, dark = (kind(scene, np.random.default_rng(seed)) for scene in (clean, 0 * clean))
    first = first_stage(noisy, dark)
    return psnr(clean, first), psnr(clean, bd.refine(noisy, first))


if __name__ == "__main__":
    print_row("noise", "first stage", "refined", "gain", "worst image")
    for stage in FIRST_STAGES:
        if stage.__name__ in (sys.argv[1:] or KINDS):
            scenes = (sample.clean[..., 0] for sample in samples("set12"))
            table = np.array([measure(stage, clean, seed) for seed, clean in enumerate(scenes)])
            gains = np.diff(table)
            print_row(stage.__name__, *table.mean(0), f"{gains.mean():+.2f}", f"{gains.min():+.2f}")
