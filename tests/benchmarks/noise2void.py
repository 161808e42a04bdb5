"""CAREamics' Noise2Void, trained on each image for a fixed time, beside and before stage two.

It needs the ``careamics`` package. The argument is the CPU time for each image, in seconds.
"""

import sys
import tempfile
import time

import numpy as np
from careamics import CAREamist
from careamics.config import create_advanced_n2v_config
from lightning.pytorch import Callback
from scoring import print_row, samples
from unfamiliar_noise import KINDS, pairs

import boostdenoise as bd
from boostdenoise.evaluation.metrics import psnr


class Budget(Callback):
    """Stops training after so many seconds of CPU time."""

    def __init__(self, seconds):
        self.seconds, self.steps = seconds, 0

    def on_train_start(self, trainer, module):
        self.end = time.process_time() + self.seconds

    def on_train_batch_end(self, trainer, *_):
        self.steps += 1
        trainer.should_stop = time.process_time() > self.end


def noise2void(noisy, budget):
    """With CAREamics' defaults, but for a small batch, which gives a CPU more steps."""
    config = create_advanced_n2v_config(
        "n2v", "array", "YX", (64, 64), 4, num_epochs=1000, n_val_patches=2, num_workers=0, seed=1
    )
    with tempfile.TemporaryDirectory() as folder:
        model = CAREamist(config, work_dir=folder, callbacks=[budget], enable_progress_bar=False)
        model.train(train_data=noisy)
        return np.squeeze(model.predict(noisy)[0][0])


if __name__ == "__main__":
    cases = {
        f"FMD {i}": (s.clean[..., 0], s.noisy[..., 0])
        for i, s in enumerate(samples("real/fmd"))
        if i in (0, 3)
    }
    cases |= {name: next(pairs(KINDS[name])) for name in ("rows", "scan_lines")}
    print_row("image", "noisy", "Noise2Void", "steps", "refined", "boost")
    for name, (clean, noisy) in cases.items():
        first = noise2void(noisy, budget := Budget(float(sys.argv[1])))
        results = noisy, first, bd.refine(noisy, first), bd.boost(noisy)
        scores = [psnr(clean, image) for image in results]
        print_row(name, *scores[:2], budget.steps, *scores[2:])
