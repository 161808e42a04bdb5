"""Denoise a photograph and write before_after.png.

With a file's name as its argument, it takes that image as it is. Without one, it adds noise to a
public-domain portrait from scikit-image.
"""

import sys

import numpy as np
from PIL import Image, ImageOps
from skimage import data

import boostdenoise as bd

if len(sys.argv) > 1:
    noisy = ImageOps.exif_transpose(Image.open(sys.argv[1]))
else:
    grain = np.random.default_rng(0).normal(0, 25, (512, 512, 3))
    noisy = (data.astronaut() + grain).clip(0, 255).round().astype(np.uint8)

refined, report = bd.boost(noisy, full_output=True)
bd.preview(noisy, report.preprocessed, refined).save("before_after.png")
print(f"{report.noise}\nWrote before_after.png; denoising took {report.seconds:.1f} s.")
