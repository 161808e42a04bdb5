"""The share of a faint spot's flux that `boost` keeps, on a background of 20 photons a pixel.

Each image has 64 Gaussian spots of one brightness, at random places. Flux is summed within three
widths of each centre, less the background.
"""

import numpy as np
from scoring import print_row

import boostdenoise as bd

BACKGROUND, SIDE, CELL = 20, 320, 40
PEAKS = 1, 2, 3, 5, 10, 30  # In deviations of the background's noise.


def kept(width, peak):
    rng = np.random.default_rng(0)
    centres = CELL * (
        np.indices((SIDE // CELL,) * 2).reshape(2, -1).T + rng.uniform(0.25, 0.75, (64, 2))
    )
    distance = np.linalg.norm(np.indices((SIDE, SIDE)).T[:, :, None] - centres, axis=-1).min(-1)
    spots = peak * BACKGROUND**0.5 * np.exp(-((distance / width) ** 2) / 2)
    noisy = rng.poisson(BACKGROUND + spots).astype(np.uint16)
    result, aperture = bd.boost(noisy, dtype="float32"), distance < 3 * width
    return (result - BACKGROUND)[aperture].sum() / spots[aperture].sum()


print_row("width", *PEAKS)
for width in (0.7, 1.2, 2.5):
    print_row(f"{width}", *(f"{kept(width, peak):.0%}" for peak in PEAKS))
