"""What a base installation must be able to do, in an empty working folder."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import boostdenoise as bd

assert Path(bd.__file__).is_relative_to(sys.prefix), f"{bd.__file__} is not an installed copy"
clean = data.astronaut()[80:176, 170:266]
noisy = np.random.default_rng(0).normal(clean, 25).clip(0, 255).astype(np.uint8)
Image.fromarray(noisy).save("noisy.png")
subprocess.run(["boostdenoise", "denoise", "noisy.png", "-o", "denoised.png"], check=True)
for result in (Image.open("denoised.png"), bd.boost(noisy, bd.adapters.load("utransformer"))):
    error = np.std(np.asarray(result, float) - clean)
    assert error < 12, f"an error of {error:.1f} is left of 25"
print("The command line and the library both denoise.")
