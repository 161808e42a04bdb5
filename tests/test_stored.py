"""Files that earlier releases wrote, with tiny networks, and what they computed from them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import boostdenoise as bd
from boostdenoise.cli import main
from support import SIGMA, WALLPAPER, as_batch, as_bytes, photograph, psnr, with_noise

STORED = Path(__file__).parent / "stored" / "0.1.0"
NOISY = with_noise(photograph(32))


def test_a_noise_model_opens():
    expected = bd.NoiseModel.poisson_gaussian(2, 100, 3, (0, 4095))
    assert bd.NoiseModel.load(STORED / "noise.json") == expected


def test_a_network_gives_the_same_result():
    network = bd.adapters.load("utransformer", STORED / "run", device="cpu")
    result = network(torch.tensor(NOISY)[None, None], SIGMA)[0, 0]
    assert np.allclose(result, np.load(STORED / "denoised.npy"), atol=1e-4)


@pytest.mark.parametrize(
    ("release", "put_back", "level"), [("0.1.0", 1, 1), ("0.3.0", 1, 1), ("0.4.0", 0.12, 0.35)]
)
def test_a_fitted_refiner_of_each_format_keeps_all_it_learnt(release, put_back, level, tmp_path):
    path, copy = STORED.with_name(release) / "fitted.safetensors", tmp_path / "copy.safetensors"
    bd.FittedRefiner.load(path).save(copy)
    learnt = {name: value for name, value in load_file(path).items() if name.startswith("tuned.")}
    saved = load_file(copy)
    assert learnt
    assert all(torch.equal(value, saved[name]) for name, value in learnt.items())
    refiner = bd.FittedRefiner.load(copy)
    assert (refiner.tuned.put_back, refiner.tuned.level) == (put_back, level)
    assert refiner.noise == bd.NoiseModel.from_json(safe_open(path, "pt").metadata()["noise"])
    clean = photograph(96)
    refined = bd.boost(with_noise(clean), refiner=refiner)
    assert psnr(clean, refined) > psnr(clean, with_noise(clean)) + 3


def test_a_stored_corrector_gives_the_same_result():
    folder = STORED.with_name("0.4.0")
    corrector = bd.FittedRefiner.load(folder / "fitted.safetensors").tuned
    estimate, noisy = (as_batch(x[:32, :32]) for x in (WALLPAPER, with_noise(WALLPAPER)))
    with torch.no_grad():
        result = corrector(estimate, noisy, bd.NoiseModel.white(SIGMA))
    assert np.allclose(result[0, 0], np.load(folder / "corrected.npy"), atol=1e-4)


def test_the_tuned_weights_of_an_earlier_format_are_applied(tmp_path):
    # A useful network is too large to store here, so a new one takes the tiny one's place.
    stored, path = STORED.with_name("0.4.0") / "fitted.safetensors", tmp_path / "old.safetensors"
    bd.fit(with_noise(WALLPAPER), sigma=SIGMA).save(path)
    metadata = safe_open(stored, "pt").metadata()
    metadata["tuned"] = safe_open(path, "pt").metadata()["tuned"]
    state = {name: value for name, value in load_file(stored).items() if name[:6] != "tuned."}
    save_file(state | load_file(path), path.with_name("mixed"), metadata)

    later, refiner = with_noise(WALLPAPER, seed=1), bd.FittedRefiner.load(path.with_name("mixed"))
    tuned, report = bd.boost(later, sigma=SIGMA, refiner=refiner, full_output=True)
    untuned = bd.boost(later, sigma=SIGMA, fine_tune=False)
    assert metadata["format"] == "3"
    assert report.steps == 0
    assert psnr(WALLPAPER, tuned) > psnr(WALLPAPER, untuned) + 0.15


def test_a_run_resumes(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    Image.fromarray(as_bytes(photograph())).save(tmp_path / "a.png")
    assert main(["train", str(tmp_path), "-o", str(run), "--steps", "152", "--batch", "2"]) == 0
    before, after = (torch.load(f / "checkpoint.pt", "cpu") for f in (STORED / "run", run))
    assert (before["step"], after["step"]) == (150, 152)
    change = after["model"]["network.head.weight"] - before["model"]["network.head.weight"]
    assert 0 < change.abs().max() < 1e-3
