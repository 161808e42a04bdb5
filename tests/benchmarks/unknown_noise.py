"""What it costs to leave the noise to the estimate, with ``boost(effort="fast")``."""

import sys
from dataclasses import replace

import numpy as np
import torch
from scoring import print_row, samples

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr
from boostdenoise.noise.model import FREQUENCIES
from boostdenoise.noise.synthesis import add_noise

BLUR = np.exp(-2 * (np.pi * 0.7 * np.array(FREQUENCIES)) ** 2)  # A Gaussian of 0.7 pixels.
MODELS = {
    **{f"white {sigma}": bd.NoiseModel.white(sigma / 255) for sigma in (15, 25, 50)},
    "Poisson-Gaussian": bd.NoiseModel.poisson_gaussian(gain=0.02, read_noise=0.02),
    "correlated": replace(bd.NoiseModel.white(15 / 255), spectrum=(BLUR,)),
}

print_row("set", "noise", "true model", "estimated", "cost", "worst cost")
for name in sys.argv[1:] or ("set12", "cbsd68"):
    for label, model in MODELS.items():
        table = []
        for sample in samples(name):
            clean = torch.from_numpy(sample.clean).permute(2, 0, 1)
            noisy = (
                add_noise(clean, model, torch.Generator().manual_seed(0)).permute(1, 2, 0).numpy()
            )
            table.append(
                [psnr(sample.clean, bd.boost(noisy, sigma=s, effort="fast")) for s in (model, None)]
            )
        costs = -np.diff(table)
        print_row(name, label, *np.mean(table, 0), f"{costs.mean():.3f}", costs.max())
