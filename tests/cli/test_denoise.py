import numpy as np
import pytest
from PIL import Image

import boostdenoise as bd
from boostdenoise.cli import main
from support import as_bytes, blur, photograph, psnr, with_noise

CLEAN = photograph(128, colour=True)
NOISY = as_bytes(with_noise(CLEAN))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(NOISY).save("noisy.png")


def score(path):
    return psnr(CLEAN, np.array(Image.open(path)) / 255)


def test_no_options_gain_seven_decibels_quietly(capsys):
    assert main(["denoise", "noisy.png", "-o", "out.png"]) == 0
    assert score("out.png") > score("noisy.png") + 7
    assert capsys.readouterr() == ("", "")


def test_another_programs_result_is_refined_however_it_is_stored():
    Image.fromarray(as_bytes(blur(NOISY / 255))).save("first.png")
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(NOISY)).save("turned.png", exif=exif)
    options = ["--preprocessed", "first.png", "--sigma", "25", "--effort", "fast", "--preview"]
    assert main(["denoise", "turned.png", "-o", "out.npy", *options]) == 0
    assert psnr(CLEAN, np.load("out.npy") / 255) > score("first.png") + 1
    assert Image.open("out.npy.preview.png").width > 1000


def test_a_saved_noise_model_and_several_jobs():
    bd.estimate_noise(NOISY).save("noise.json")
    Image.fromarray(NOISY).save("other.tif")
    assert (
        main(
            [
                "denoise",
                "noisy.png",
                "other.tif",
                "-o",
                "out",
                "--noise-model",
                "noise.json",
                "--jobs",
                "2",
                "--effort",
                "fast",
            ]
        )
        == 0
    )
    assert score("out/other.tif") == score("out/noisy.png") > score("noisy.png") + 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.png"], "No such file"),
        (["noisy.png", "--sigma", "0.1"], "own units"),
        (["noisy.png", "--model", "dncnn", "--weights", "none.pth"], "no weights at"),
        (["noisy.png", "--model", "nothing"], "Choose from"),
        (["noisy.png", "--noise-model", "noisy.png"], "Cannot read a noise model"),
    ],
)
def test_errors_take_one_line(arguments, message, capsys):
    assert main(["denoise", *arguments, "-o", "out.png"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_an_existing_output_needs_overwrite(capsys):
    Image.fromarray(NOISY).save("out.png")
    command = ["denoise", "noisy.png", "-o", "out.png", "--effort", "fast"]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert score("out.png") == score("noisy.png")
    assert main([*command, "--overwrite"]) == 0
    assert score("out.png") > score("noisy.png")
