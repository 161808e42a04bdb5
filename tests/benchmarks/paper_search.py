"""Search the settings that the paper leaves unstated, on validation crops with blind DnCNN."""

import itertools

import numpy as np
import torch
from PIL import Image

from boostdenoise import adapters
from boostdenoise.devices import isolated
from boostdenoise.stage_two.paper import PaperMethod
from support import SHARED

SIGMA = 25 / 255
STEPS = (3, 10, 30, 100, 300)
OUTPUTS = {"residual, zero": (True, True), "residual": (True, False), "direct": (False, False)}


def gains(method, cases):
    """The mean gain in dB at each of STEPS: one step count for all images, never one for each."""
    rows = []
    for clean, noisy, first in cases:
        errors = [(x - clean).square().mean() for x in method.iterate(noisy, first, SIGMA)]
        rows.append([10 * torch.log10((first - clean).square().mean() / e) for e in errors])
    return np.mean(rows, axis=0)[[step - 1 for step in STEPS]]


with isolated(seed=0):
    dncnn = adapters.load("dncnn", SHARED / "weights/dncnn_gray_blind.pth", device="cpu")
    cases = []
    for path in sorted((SHARED / "data/bsd400").iterdir())[::25][1::4]:
        clean = (
            torch.tensor(np.array(Image.open(path).convert("L")))[None, None, 112:208, 112:208]
            / 255
        )
        noisy = clean + SIGMA * torch.randn_like(clean)
        cases.append((clean, noisy, dncnn(noisy, SIGMA)))
    print("width, rate, output, squared: gain after", STEPS, "steps")
    for width, rate, output, squared in itertools.product(
        (16, 48), (1e-4, 3e-3), OUTPUTS, (True, False)
    ):
        residual, zero_init = OUTPUTS[output]
        if width > 16 and not zero_init:  # Slow, and far behind at the smaller width.
            continue
        method = PaperMethod(
            STEPS[-1], rate, width, residual=residual, zero_init=zero_init, squared=squared
        )
        print(width, rate, output, squared, gains(method, cases).round(3), flush=True)
