"""Time for each plane, and peak memory, as a TIFF stack grows: long_series.py [SIDE]

The time is the processor's. That of a run on a few planes, which is mostly the start, is taken off.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from skimage import data

FEW, LENGTHS = 10, (50, 500)


def measure(folder, length, side):
    """Seconds and megabytes for a drifting, noisy 16-bit series."""
    scene, rng = 10.0 * data.camera() + 500, np.random.default_rng(0)
    views = (np.roll(scene, (-60, -step), (0, 1))[:side, :side] for step in range(length))
    planes = (rng.normal(view, 150).clip(0).astype(np.uint16) for view in views)
    source = folder / f"{length}.tif"
    options = {"shape": (length, side, side), "dtype": np.uint16, "metadata": {"axes": "TYX"}}
    tifffile.imwrite(source, planes, imagej=True, **options)
    command = ["denoise", source, "-o", f"{folder}/out/", "--effort", "fast"]
    process = subprocess.Popen([sys.executable, "-m", "boostdenoise", *command])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 128
    with tempfile.TemporaryDirectory() as scratch:
        start, _ = measure(Path(scratch), FEW, side)
        print("| Planes | Seconds | Seconds for each further plane | Peak memory, MB |")
        for length in LENGTHS:
            seconds, peak = measure(Path(scratch), length, side)
            each = (seconds - start) / (length - FEW)
            print(f"| {length} | {seconds:.1f} | {each:.3f} | {peak:.0f} |")
