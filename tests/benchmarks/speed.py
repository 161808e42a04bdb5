"""Time, PSNR and peak memory of each interface beside its peers. Run it on an idle machine.

Arguments, if any, choose the cases, as in ``256-grey 24MP-colour``. Each measurement has a process
of its own, warmed up on a small image, so that its peak memory is its own. `refine` starts from
FFDNet's result. ``512-bricks`` is a grey wall, on which fine-tuning runs in full, and
``512-streaks`` has noise that is smeared along the rows, which the bundled network does not know.
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter1d
from scoring import first_stage, print_row, samples
from skimage import data
from skimage.restoration import denoise_nl_means
from untrained import STATES, untrained

import boostdenoise as bd
from boostdenoise.arrays.tiles import map_tiles
from boostdenoise.evaluation.metrics import psnr

SIGMA = 25 / 255
SIZES = {
    "64": (64, 64),
    "256": (256, 256),
    "512": (512, 512),
    "2MP": (1224, 1632),
    "24MP": (4000, 6000),
}
PAPER_STEPS = 4


def scene(size, kind):
    """A mosaic of scoring photographs, which no setting was tuned on."""
    if kind == "bricks":
        return data.brick()[: size[0], : size[1], None] / np.float32(255)
    tiles = [s.clean for s in samples("cbsd68", 2, 256)]
    rows, columns = (-(-side // 256) for side in size)
    mosaic = np.vstack(
        [
            np.hstack([tiles[(r * columns + c) % len(tiles)] for c in range(columns)])
            for r in range(rows)
        ]
    )
    mosaic = mosaic[: size[0], : size[1]]
    return mosaic if kind == "colour" else mosaic.mean(-1, keepdims=True)


def with_noise(clean, kind):
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    if kind == "streaks":
        noise = gaussian_filter1d(noise, 2, axis=1)
        noise /= noise.std()
    return clean + SIGMA * noise


def adapter(name, noisy, first):
    stage, image = (
        first_stage(name, noisy.shape[-1] == 3),
        torch.from_numpy(noisy).permute(2, 0, 1)[None],
    )
    return map_tiles(lambda tile: stage(tile, SIGMA), image)[0].permute(1, 2, 0).numpy()


def untrained_adapter(name, noisy, first):
    untrained(name)(torch.from_numpy(noisy).permute(2, 0, 1)[None], SIGMA)


def start_up(*arguments):
    """The least time that Python takes with these arguments."""
    command = [sys.executable, *arguments]
    return min(timeit.repeat(partial(subprocess.check_output, command), number=1, repeat=3))


def bm3d_package(noisy, first):
    import bm3d

    if noisy.shape[-1] == 3:
        return bm3d.bm3d_rgb(noisy, SIGMA)
    return bm3d.bm3d(noisy[..., 0], SIGMA)[..., None]


def command_line(noisy, first):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.tif"), Path(folder, "out.tif")
        Image.fromarray((noisy.squeeze().clip(0, 1) * 255).round().astype(np.uint8)).save(source)
        subprocess.run(
            [sys.executable, "-m", "boostdenoise", "denoise", source, "-o", target], check=True
        )
        return np.atleast_3d(Image.open(target)) / np.float32(255)


def paper(noisy, first):
    bd.refine(
        noisy, first, SIGMA, method=replace(bd.PaperMethod(), width=48, steps=PAPER_STEPS - 1)
    )


def non_local_means(noisy, first):
    return np.atleast_3d(denoise_nl_means(noisy, 5, 6, h=0.8 * SIGMA, sigma=SIGMA, channel_axis=-1))


METHODS = {
    "refine": lambda noisy, first: bd.refine(noisy, first, SIGMA),
    "refine, fast": lambda noisy, first: bd.refine(noisy, first, SIGMA, effort="fast"),
    "boost": lambda noisy, first: bd.boost(noisy),
    "bm3d": bm3d_package,
    "command line": command_line,
    **{name: partial(adapter, name) for name in ("dncnn", "ffdnet")},
    "non-local means": non_local_means,
    "paper, 3000 steps": paper,
    **{name: partial(untrained_adapter, name) for name in STATES},
}
NAMES = list(METHODS)
CASES = {
    "64-grey": NAMES[:4],
    "256-grey": NAMES[:8],
    "256-colour": NAMES[:8],
    "512-grey": NAMES[:8],
    "512-colour": NAMES[:8],
    "512-bricks": ["refine", "bm3d"],
    "512-streaks": ["boost", "bm3d"],
    "2MP-colour": ["refine", "refine, fast", "command line"],
    "24MP-colour": ["refine"],
    "256-others": NAMES[8:],
}


def measure(name, folder):
    method, (noisy, first) = (
        METHODS[name],
        (np.load(folder / f"{n}.npy") for n in ("noisy", "first")),
    )
    if name != "command line":
        method(noisy[:64, :64].copy(), first[:64, :64].copy())
    times = []
    while sum(times) < 8 and len(times) < 4:
        started = time.perf_counter()
        result = method(noisy, first)
        times.append(time.perf_counter() - started)
    kilobytes = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    seconds = min(times) * (3000 / PAPER_STEPS if method is paper else 1)
    return (
        f"{seconds:.3f}",
        "" if result is None else psnr(np.load(folder / "clean.npy"), result),
        kilobytes * 1024 / 1e9,
    )


if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["boostdenoise.pipeline", "scoring"])
    for code in ("import torch", "import boostdenoise", "from boostdenoise import refine"):
        print_row(code, start_up("-c", code))
    print_row("--help", start_up("-m", "boostdenoise", "--help"))
    print_row("size", "method", "seconds", "PSNR", "peak GB")
    for case in sys.argv[1:] or CASES:
        size, kind = case.split("-")
        clean = scene(SIZES[size], kind)
        noisy = with_noise(clean, kind)
        with tempfile.TemporaryDirectory() as folder:
            for name, image in (
                ("clean", clean),
                ("noisy", noisy),
                ("first", adapter("ffdnet", noisy, None)),
            ):
                np.save(Path(folder, name), image)
            for name in CASES[case]:
                with ProcessPoolExecutor(1, context) as process:
                    print_row(case, name, *process.submit(measure, name, Path(folder)).result())
