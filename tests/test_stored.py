"""Files that earlier releases wrote, with tiny networks, and what they computed from them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import boostdenoise as bd
from boostdenoise.cli import main
from support import SIGMA, as_bytes, blur, photograph, psnr, with_noise

STORED = Path(__file__).parent / "stored" / "0.1.0"
NOISY = with_noise(photograph(32))


def test_a_noise_model_opens():
    expected = bd.NoiseModel.poisson_gaussian(2, 100, 3, (0, 4095))
    assert bd.NoiseModel.load(STORED / "noise.json") == expected


def test_a_network_gives_the_same_result():
    network = bd.adapters.load("utransformer", STORED / "run", device="cpu")
    result = network(torch.tensor(NOISY)[None, None], SIGMA)[0, 0]
    assert np.allclose(result, np.load(STORED / "denoised.npy"), atol=1e-4)


def test_a_fitted_refiner_gives_nearly_the_same_result():
    refiner = bd.FittedRefiner.load(STORED / "fitted.safetensors")
    result = bd.refine(NOISY, blur(NOISY), refiner=refiner, effort="best")
    assert psnr(np.load(STORED / "refined.npy"), result) > 45


@pytest.mark.parametrize(
    ("release", "put_back", "level"), [("0.1.0", 1, 1), ("0.3.0", 1, 1), ("0.4.0", 0.12, 0.35)]
)
def test_a_fitted_refiner_of_each_format_opens_whole(release, put_back, level, tmp_path):
    path, copy = STORED.with_name(release) / "fitted.safetensors", tmp_path / "copy.safetensors"
    bd.FittedRefiner.load(path).save(copy)
    saved = load_file(copy)
    assert all(torch.equal(value, saved[name]) for name, value in load_file(path).items())
    refiner = bd.FittedRefiner.load(copy)
    assert (refiner.tuned.put_back, refiner.tuned.level) == (put_back, level)
    refined = bd.boost(NOISY, refiner=refiner)
    assert psnr(photograph(32), refined) > psnr(photograph(32), NOISY) + 3


def test_a_stored_refiner_trains_on_against_the_bundled_network(tmp_path):
    stored = bd.FittedRefiner.load(STORED / "fitted.safetensors").start.refiner
    stored.save_pretrained(tmp_path / "start")
    Image.fromarray(as_bytes(photograph())).save(tmp_path / "a.png")
    options = ["--network", "refiner", "--examples", "1", "--steps", "1", "--batch", "2"]
    assert (
        main(
            [
                "train",
                str(tmp_path),
                "-o",
                str(tmp_path / "run"),
                "--weights",
                str(tmp_path / "start"),
                *options,
            ]
        )
        == 0
    )
    trained = type(stored).from_pretrained(tmp_path / "run")
    assert 0 < (trained.head.weight - stored.head.weight).abs().max() < 1e-3


def test_a_run_resumes(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    Image.fromarray(as_bytes(photograph())).save(tmp_path / "a.png")
    assert main(["train", str(tmp_path), "-o", str(run), "--steps", "152", "--batch", "2"]) == 0
    before, after = (torch.load(f / "checkpoint.pt", "cpu") for f in (STORED / "run", run))
    assert (before["step"], after["step"]) == (150, 152)
    change = after["model"]["network.head.weight"] - before["model"]["network.head.weight"]
    assert 0 < change.abs().max() < 1e-3
