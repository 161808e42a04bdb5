import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import boostdenoise as bd
from boostdenoise.cli import main
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.fusion import Fusion
from boostdenoise.networks.saving import bundled
from boostdenoise.training import loop
from support import SIGMA, as_bytes, needs_cuda, photograph, psnr, with_noise

QUICK = ["--crop", "16", "--batch", "2", "--device", "cpu", "--checkpoint-every", "2"]


@pytest.fixture
def images(tmp_path):
    for name, image in (
        ("clean", photograph(colour=True)),
        ("noisy", with_noise(photograph(colour=True))),
    ):
        (tmp_path / "pairs" / name).mkdir(parents=True)
        Image.fromarray(as_bytes(image)).save(tmp_path / "pairs" / name / "a.png")
    return tmp_path / "pairs/clean"


def train(images, output, *options):
    return main(["train", str(images), "-o", str(output), *QUICK, *options])


def test_training_from_scratch_learns_to_denoise(images, tmp_path):
    assert train(images, tmp_path / "run", "--steps", "60", "--learning-rate", "4e-3") == 0
    noisy = with_noise(photograph())
    result = bd.adapters.load("utransformer", tmp_path / "run", device="cpu")(
        torch.tensor(noisy)[None, None], SIGMA
    )
    assert psnr(photograph(), result[0, 0]) > psnr(photograph(), noisy) + 1


@pytest.mark.parametrize("options", [[], ["--repeats", "3"]])
def test_an_interrupted_run_resumes_to_the_same_weights(images, tmp_path, monkeypatch, options):
    options = ["--steps", "5", *options]
    rate_at = loop.Schedule.rate_at

    def interrupt(schedule, step):
        if step == 3:
            raise KeyboardInterrupt
        return rate_at(schedule, step)

    train(images, tmp_path / "whole", *options)
    with monkeypatch.context() as patch:
        patch.setattr(loop.Schedule, "rate_at", interrupt)
        assert train(images, tmp_path / "resumed", *options) == 130
    train(images, tmp_path / "resumed", *options, "--workers", "1")
    whole, resumed = (
        load_file(tmp_path / run / "model.safetensors") for run in ("whole", "resumed")
    )
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_pairs_continue_from_the_shipped_weights(images, tmp_path):
    assert train(images.parent, tmp_path / "run", "--steps", "2", "--weights", "bundled") == 0
    tuned, shipped = (
        bd.adapters.load("utransformer", w).head.weight for w in (tmp_path / "run", None)
    )
    assert 0 < (tuned - shipped).abs().max() < 0.01


def test_a_diverging_run_saves_nothing(images, tmp_path, capsys):
    options = ["--steps", "8", "--checkpoint-every", "8", "--learning-rate", "1e30"]
    assert train(images, tmp_path / "run", *options) == 1
    assert "Lower the learning rate" in capsys.readouterr().err
    assert not (tmp_path / "run" / loop.CHECKPOINT).exists()


@needs_cuda
def test_a_run_moves_between_cpu_and_gpu(images, tmp_path):
    for steps, device in (("2", "cpu"), ("12", "cuda"), ("14", "cpu")):
        assert train(images, tmp_path / "moved", "--steps", steps, "--device", device) == 0
        assert train(images, tmp_path / "stayed", "--steps", steps) == 0
    moved, stayed = (
        load_file(tmp_path / run / "model.safetensors")["head.weight"]
        for run in ("moved", "stayed")
    )
    assert np.corrcoef(moved.flatten(), stayed.flatten())[0, 1] > 0.95


def test_saved_weights_are_not_trained_over(images, tmp_path, capsys):
    bd.UTransformer().save_pretrained(tmp_path / "mine")
    assert train(images, tmp_path / "mine", "--steps", "1") == 1
    assert "another output folder" in capsys.readouterr().err


def test_the_extension_trains_and_leaves_its_base_alone(images, tmp_path, caplog):
    for copy in range(25):  # Enough for one to be held out.
        shutil.copy(images / "a.png", images / f"{copy}.png")
    base = bundled(bd.UTransformer, torch.device("cpu"))
    before = base.head.weight.clone()
    with caplog.at_level("INFO"):
        assert train(images, tmp_path / "run", "--network", "extension", "--steps", "2") == 0
    assert Extension.from_pretrained(tmp_path / "run").head.weight.abs().sum() > 0
    assert torch.equal(base.head.weight, before)
    assert float(re.search(r"([\d.]+) dB on validation", caplog.text)[1]) > 25


def test_the_fusion_network_trains_on_from_the_bundled_one(images, tmp_path):
    options = ["--network", "fusion", "--steps", "2", "--weights", "bundled", "--crop", "32"]
    assert train(images, tmp_path / "run", *options) == 0
    trained, shipped = (
        Fusion.from_pretrained(tmp_path / "run"),
        bundled(Fusion, torch.device("cpu")),
    )
    pairs = zip(trained.parameters(), shipped.parameters(), strict=True)
    assert 0 < max((new - old).abs().max() for new, old in pairs) < 0.01


def test_two_processes_share_their_gradients(images, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--local-addr=127.0.0.1",
    ]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "boostdenoise"]
    subprocess.run(
        [*launch, "train", images, "-o", tmp_path / "two", "--steps", "3", *QUICK],
        check=True,
        timeout=300,
    )
    train(images, tmp_path / "one", "--steps", "3")
    one, two = (
        load_file(tmp_path / run / "model.safetensors")["head.weight"] for run in ("one", "two")
    )
    assert 0.2 < np.corrcoef(one.flatten(), two.flatten())[0, 1] < 0.99
