"""Refine another denoiser's result on a photograph, and write before_after.png.

With a file's name as its argument, it takes that image as it is. Without one, it adds grain and
banding to a public-domain portrait from scikit-image.
"""

import sys

import numpy as np
from PIL import Image, ImageOps
from skimage import data
from skimage.restoration import denoise_tv_chambolle

import boostdenoise as bd

if len(sys.argv) > 1:
    noisy = np.array(ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB"))
else:
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 22, (512, 512, 3)) + rng.normal(0, 10, (512, 1, 1))
    noisy = (data.astronaut() + noise).clip(0, 255).round().astype(np.uint8)

first = denoise_tv_chambolle(noisy, channel_axis=-1)  # Any denoiser will do.
refined, report = bd.refine(noisy, first, full_output=True)
bd.preview(noisy, first, refined).save("before_after.png")
print(f"{report.noise}\nWrote before_after.png; refining took {report.seconds:.1f} s.")
