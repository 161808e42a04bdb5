import json

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

import boostdenoise as bd
from boostdenoise.cli import main
from boostdenoise.evaluation.benchmark import Score
from boostdenoise.evaluation.deep_image_prior import DeepImagePrior
from boostdenoise.evaluation.tables import markdown
from support import SIGMA, as_bytes, blur, photograph, psnr, with_noise


@pytest.mark.parametrize(("folder", "sigmas"), [("clean", [15, 50]), ("", [None])])
def test_bench_writes_a_table_json_and_a_plot(tmp_path, capsys, folder, sigmas):
    for name, image in (("clean", photograph(40)), ("noisy", with_noise(photograph(40)))):
        (tmp_path / name).mkdir()
        Image.fromarray(as_bytes(image)).save(tmp_path / name / "a.png")
    command = ["bench", str(tmp_path / folder), "-o", str(tmp_path / "out"), "--sigma", "15", "50"]
    assert main(command) == 0
    scores = json.loads((tmp_path / "out/results.json").read_text())
    assert [score["sigma"] for score in scores] == sigmas
    assert all(score["psnr"] > 22 and 0.5 < score["ssim"] < 1 for score in scores)
    assert (tmp_path / "out/results.md").read_text("utf-8") == capsys.readouterr().out
    assert Image.open(tmp_path / "out/gains.png").width > 500
    assert main(command) == 1


@pytest.mark.parametrize("colour", [False, True])
def test_bench_scores_a_stack_as_a_series(tmp_path, colour):
    stack = np.stack([photograph(64, colour)[shift : shift + 56] for shift in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", as_bytes(stack), photometric="rgb" if colour else 1)
    options = ["-o", str(tmp_path / "out"), "--crop", "48", "--effort", "fast"]
    assert main(["bench", str(tmp_path), *options]) == 0
    [score] = json.loads((tmp_path / "out/results.json").read_text())
    assert score["gain"] > 1.5
    assert score["first_ssim"] < score["ssim"] < 1


def test_names_stay_text_in_the_table():
    row = markdown([Score("dncnn_25", 25, "a|b\n<img>_*.png", 1, 2, 0, 0, 1)]).splitlines()[2]
    assert r"| a\|b \<img\>\_\*.png |" in row
    assert row.startswith("| dncnn_25 |")


def test_the_deep_image_prior_denoises():
    noisy = with_noise(photograph(32))
    result = DeepImagePrior(most_steps=150)(torch.tensor(noisy)[None, None], SIGMA)
    assert psnr(photograph(32), result[0, 0]) > psnr(photograph(32), noisy) + 2


def test_the_preview_shows_each_stage():
    noisy = with_noise(photograph())
    sheet = np.array(bd.preview(as_bytes(noisy), blur(noisy), as_bytes(photograph())), float)
    first, second = (
        np.abs(np.diff(panel[30:380], axis=0)).mean() for panel in np.array_split(sheet, 4, 1)[:2]
    )
    assert first > 1.5 * second > 0
