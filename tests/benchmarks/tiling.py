"""What tiling costs `boost` on the first Urban images, which take four tiles by default."""

from unittest.mock import patch

from scoring import print_row, samples

import boostdenoise as bd
from boostdenoise.arrays import tiles
from boostdenoise.evaluation.metrics import psnr

print_row("image", "tiles", "tiled", "difference from untiled")
for sample in samples("urban")[:4]:
    noisy = sample.with_white_noise(25 / 255)
    tiled = psnr(sample.clean, bd.boost(noisy, sigma=25 / 255))
    with patch.object(tiles, "windows", return_value=[(slice(None), slice(None))]):
        whole = psnr(sample.clean, bd.boost(noisy, sigma=25 / 255))
    print_row(sample.name, len(tiles.windows(noisy[..., 0])), tiled, f"{tiled - whole:+.3f}")
