"""What neighbouring planes add, beside plane-by-plane results and bm4d: series.py [PART...]

The parts are those of `PARTS`; all but ``speed`` by default. Run that one on an idle machine.
"""

import sys
import time
from functools import partial

import bm4d
import numpy as np
from scipy.signal import lfilter
from scoring import denoise, print_row
from skimage import data

import boostdenoise as bd
from boostdenoise.evaluation import metrics
from boostdenoise.files.datasets import image_paths, read_sample
from support import SHARED, SIGMA

PHOTONS = 30  # At white.
one_by_one = partial(bd.boost, sequence_axis=None)


def psnr(clean, result):
    return metrics.psnr(clean, np.clip(result, 0, 1), levels=None)


def read(path):
    return read_sample(path, paired=False, stacks=True).clean[..., 0]


def stacks():
    return {path.stem: read(path) for path in image_paths(SHARED / "data/stacks")}


def white(clean, sigma=SIGMA):
    return (clean + np.random.RandomState(0).normal(0, sigma, clean.shape)).astype(np.float32)


def poisson(clean):
    return np.random.RandomState(0).poisson(clean * PHOTONS).astype(np.float32) / PHOTONS


def scan_lines(clean):
    return clean + lfilter([0.6], [1, -0.8], white(0 * clean, 0.08)).astype(np.float32)


def ffdnet(noisy):
    return np.stack([denoise("ffdnet", plane[..., None], SIGMA)[..., 0] for plane in noisy])


def print_scores(name, method, corrupt=white):
    scores = [psnr(clean, method(corrupt(clean))) for clean in stacks().values()]
    print_row(name, *scores, float(np.mean(scores)))


def quality():
    print_row("σ 25, given", *stacks(), "mean")
    print_scores("`boost`", partial(bd.boost, sigma=SIGMA))
    print_scores('`boost`, `effort="fast"`', partial(bd.boost, sigma=SIGMA, effort="fast"))
    print_scores("`boost`, plane by plane", partial(one_by_one, sigma=SIGMA))
    print_scores("FFDNet", ffdnet)
    print_scores("`refine` on FFDNet", lambda noisy: bd.refine(noisy, ffdnet(noisy), SIGMA))
    print_scores("`bm4d`", lambda noisy: bm4d.bm4d(noisy, SIGMA))


def unknown_noise():
    print_row("Nothing given", *stacks(), "mean")
    for corrupt in (white, poisson, scan_lines):
        print_scores(f"{corrupt.__name__}: series", bd.boost, corrupt)
        print_scores(f"{corrupt.__name__}: plane by plane", one_by_one, corrupt)


def retina():
    """Real OCT volumes of five scans, whose middle one has an averaged reference."""
    print_row("Volume", "single scan", "middle of five")
    folder, rows = SHARED / "data/real/oct", []
    for path in image_paths(folder / "volumes"):
        volume, clean = read(path), read(folder / "clean" / f"{path.stem}.png")
        rows.append([psnr(clean, bd.boost(volume[2])), psnr(clean, bd.boost(volume)[2])])
        print_row(path.stem, *rows[-1])
    print_row("mean", *np.mean(rows, 0))


def speed():
    """Wall-clock seconds, with each package on as many threads as it takes by default."""
    scene = np.pad(data.camera() / 255, 32, "reflect")
    long = np.stack([scene[step : step + 512, 2 * step : 2 * step + 512] for step in range(32)])
    methods = partial(bd.boost, sigma=SIGMA), lambda noisy: bm4d.bm4d(noisy, SIGMA)
    for method in methods:
        method(white(long[:5, :64, :64]))
    print_row("Series", "`boost`, s", "dB", "`bm4d`, s", "dB", "times as fast")
    for name, group in {"the five stacks": stacks().values(), "32×512×512": [long]}.items():
        cells = []
        for method in methods:
            noisy, started = list(map(white, group)), time.perf_counter()
            results = list(map(method, noisy))
            cells += [time.perf_counter() - started, float(np.mean([*map(psnr, group, results)]))]
        print_row(name, *cells, cells[2] / cells[0])


PARTS = {part.__name__: part for part in (quality, unknown_noise, retina, speed)}

if __name__ == "__main__":
    for name in sys.argv[1:] or list(PARTS)[:-1]:
        PARTS[name]()
        print()
