"""`refine` on a CUDA GPU, from NumPy arrays to a NumPy array: the median of three warm calls."""

import time

import numpy as np
import torch
from scoring import print_row
from skimage import data

import boostdenoise as bd
from support import SIGMA, blur, psnr, with_noise

IMAGES = {
    "512² grey": data.camera(),
    "512² colour": data.astronaut(),
    "512² grey, repetitive": data.brick(),
}

print(torch.cuda.get_device_name(), torch.__version__)
print_row("image", "effort", "seconds", "PSNR", "steps", "peak GB on the GPU")
for name, image in IMAGES.items():
    noisy = with_noise(image / 255)
    first = blur(noisy)
    for effort in ("balanced", "fast"):
        torch.cuda.reset_peak_memory_stats()
        times = []
        for _ in range(4):
            started = time.perf_counter()
            result, report = bd.refine(noisy, first, SIGMA, effort=effort, full_output=True)
            times.append(time.perf_counter() - started)
        peak = torch.cuda.max_memory_allocated() / 1e9
        seconds = f"{np.median(times[1:]):.3f}"
        print_row(name, effort, seconds, psnr(image / 255, result), report.steps, peak)
