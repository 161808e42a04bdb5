"""What the caller has set in torch neither matters nor changes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from skimage import data

import boostdenoise as bd
from support import SIGMA, blur, photograph, psnr, with_noise

NOISY = with_noise(photograph(64))
FIRST = blur(NOISY)


@pytest.mark.parametrize("method", ["adaptive", bd.PaperMethod(steps=3)])
@pytest.mark.parametrize(
    "context", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_state_neither_matters_nor_changes(context, method):
    expected = bd.refine(NOISY, FIRST, SIGMA, method=method)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with context():
        result = bd.refine(torch.tensor(NOISY), torch.tensor(FIRST), SIGMA, method=method)
    assert np.array_equal(result, expected)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_threads_that_fine_tune_get_one_result_from_one_seed():
    noisy, state = with_noise(data.brick()[:96, :96] / 255), torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        calls = pool.map(lambda _: bd.boost(noisy, seed=7, full_output=True), range(2))
        (first, report), (second, _) = calls
    assert report.steps > 0
    assert np.array_equal(first, second)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_default_of_float64_makes_no_difference(tmp_path):
    """In a new process, so that the package is imported under that default too."""
    rng = np.random.default_rng(0)
    images = {
        "grey": NOISY,
        "colour": with_noise(photograph(64, colour=True)),
        "photons": rng.poisson(5 * photograph(64)) / 5,
        "stripes": NOISY + rng.normal(0, SIGMA, (64, 1)),
        "series": with_noise(np.stack([photograph(40)] * 3)),
    }
    np.savez(tmp_path / "noisy.npz", **images)
    script = """
import numpy as np, torch
torch.set_default_dtype(torch.float64)
import boostdenoise as bd
np.savez("results.npz", **{name: bd.boost(image) for name, image in np.load("noisy.npz").items()})
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name, result in np.load(tmp_path / "results.npz").items():
        assert psnr(bd.boost(images[name]), result) > 45, name


def test_a_default_device_makes_no_difference():
    expected = bd.boost(NOISY)
    with torch.device("meta"):
        assert np.array_equal(bd.boost(NOISY), expected)
