"""What fine-tuning with aligned neighbours as targets adds, on each stack's middle plane."""

import numpy as np
import torch
from scoring import print_row
from series import psnr, scan_lines, stacks, white

import boostdenoise as bd
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.patterns import Cleared
from boostdenoise.progress import unwatched
from boostdenoise.stage_two.adapt import Adaptation
from boostdenoise.stage_two.series.estimation import estimate_series
from boostdenoise.stage_two.series.tuning import with_neighbours_as_targets


@torch.no_grad()
def gain(clean, noisy):
    """White noise is included, though the product does not fine-tune on it."""
    fitted, middle = bd.fit(noisy, device="cpu"), len(noisy) // 2
    start = Adaptation(fitted.adapted or bundled(UTransformer, torch.device("cpu")))
    images = [Cleared(torch.tensor(plane)[None, None], fitted.noise.random_part) for plane in noisy]

    def score(adaptation):
        _, [ours] = estimate_series(adaptation.network, images, [middle], 1, unwatched)
        return psnr(clean[middle], ours.best[0, 0].numpy())

    return score(with_neighbours_as_targets(start, images, 1, 0, unwatched)) - score(start)


if __name__ == "__main__":
    print_row("Gain, dB", *stacks(), "mean")
    for corrupt in (white, scan_lines):
        gains = [gain(clean, corrupt(clean)) for clean in stacks().values()]
        print_row(corrupt.__name__, *gains, float(np.mean(gains)))
