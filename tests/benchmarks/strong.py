"""Stage two after published networks, on their real results. Arguments, if any, choose the sets."""

import json
import sys

import numpy as np
from PIL import Image
from scoring import print_row

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr
from support import SHARED


def cases(name):
    """The clean image, the noisy one, the network's result and sigma, on the unit scale."""
    folder = SHARED / "data" / "strong" / name
    for row in json.loads((folder / "index.json").read_text()):
        first = Image.open(folder / row["output"])
        box = row["left"], row["top"], row["left"] + first.width, row["top"] + first.height
        clean = np.array(Image.open(SHARED / "data" / row["clean"]).convert(first.mode).crop(box))
        noisy = clean + np.random.RandomState(row["seed"]).normal(0, row["sigma"], clean.shape)
        yield clean / 255, noisy / 255, np.array(first) / 255, row["sigma"] / 255


def measure(clean, noisy, first, sigma):
    refined, report = bd.refine(noisy, first, sigma, data_range=1, full_output=True)
    alone = bd.boost(noisy, sigma=bd.NoiseModel.white(sigma), effort="fast")
    # The first stages were saved in 8 bits. Rounding the result as well would round twice.
    scores = [psnr(clean, image.clip(0, 1), None) for image in (first, alone, refined)]
    return [*scores, report.first_stage_share]


if __name__ == "__main__":
    print_row("set", "first", "bundled alone", "refined", "share", "gain", "worst", "losing")
    for name in sys.argv[1:] or ("drunet", "scunet", "groupcdl", "ramit"):
        table = np.array([measure(*case) for case in cases(name)])
        gains = table[:, 2] - table[:, 0]
        summary = (f"{gain:+.3f}" for gain in (gains.mean(), gains.min()))
        print_row(name, *table.mean(0), *summary, int((gains < 0).sum()))
