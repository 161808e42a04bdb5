from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import boostdenoise as bd
from boostdenoise.cli import main
from support import as_bytes, blur, photograph, psnr, with_noise

CLEAN = photograph(128, colour=True)
NOISY = as_bytes(with_noise(CLEAN))
FAST = ["--effort", "fast"]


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
    options = ["--noise-model", "noise.json", "--jobs", "2", *FAST]
    assert main(["denoise", "noisy.png", "other.tif", "-o", "out", *options]) == 0
    assert score("out/other.tif") == score("out/noisy.png") > score("noisy.png") + 6


def test_pillows_limit_on_size_does_not_bar_a_large_photograph(monkeypatch):
    Image.fromarray(NOISY).save("large.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    [result] = bd.denoise_files("large.jpg", "library.jpg", effort="fast")
    assert result.status == "written" or "MAX_IMAGE_PIXELS" in result.message  # From Pillow 13.
    assert main(["denoise", "large.jpg", "-o", "out.png", *FAST]) == 0
    assert score("out.png") > score("large.jpg") + 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.png"], "No such file"),
        (["mistyped_folder"], "No such file"),
        (["noisy.png", "--sigma", "0.1"], "own units"),
        (["noisy.png", "--dtype", "uint16"], "float32, float64 or the file's own uint8"),
        (["noisy.png", "--dtype", "nothing"], "float32, float64 or same"),
        (["noisy.png", "--dtype", "float32"], "cannot hold float32"),
        (["noisy.png", "--format", "tif"], "not of the format"),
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


def test_what_is_passed_over_is_counted(capsys):
    for name in ("in/a.png", "in/.b.png", "in/a.png.preview.png", "in/day1/a.png", "in/day2/a.png"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(NOISY[:24, :24]).save(name)
    assert main(["denoise", "in", "-o", "out", *FAST]) == 0
    summary = capsys.readouterr().err
    for part in ("1 written", "1 hidden image", "1 earlier preview", "2 subfolders", "--recursive"):
        assert part in summary
    assert main(["denoise", "in", "-o", "out", "--recursive", *FAST]) == 0
    assert capsys.readouterr().err.startswith("1 skipped")
    assert Path("out/day1/a.png").read_bytes() == Path("out/day2/a.png").read_bytes()


def test_a_format_that_is_only_read_asks_for_another(capsys):
    Image.fromarray(NOISY[:24, :24]).convert("1").save("scan.pbm")
    assert main(["denoise", "scan.pbm", "-o", "out/", *FAST]) == 1
    assert "--format png" in capsys.readouterr().err
    assert main(["denoise", "scan.pbm", "-o", "out/", "--format", "png", *FAST]) == 0
    assert Image.open("out/scan.png").size == (24, 24)


def test_warnings_and_lost_metadata_are_told_with_the_files_name(capsys):
    Image.fromarray(NOISY).save("noisy.png", dpi=(300, 300))
    assert main(["denoise", "noisy.png", "-o", "out.npy", "--sigma", "120", *FAST]) == 0
    warning, loss = capsys.readouterr().err.splitlines()
    assert "noisy.png: " in warning
    assert "sigma" in warning
    assert loss.endswith("noisy.png: out.npy lacks the pixel size")


def test_grain_is_put_back_without_its_colour():
    for name, grain in (("smooth.npy", "0"), ("grainy.npy", "0.5")):
        options = ["--grain", grain, "--dtype", "float32", *FAST]
        assert main(["denoise", "noisy.png", "-o", name, *options]) == 0
    grain = np.load("grainy.npy") - np.load("smooth.npy")
    assert grain.std() > 3
    assert grain.std(-1).mean() < 0.5


def test_the_planes_of_a_stack_can_be_denoised_alone():
    np.save("stack.npy", stack := with_noise(np.stack([photograph(32)] * 3)))
    assert main(["denoise", "stack.npy", "-o", "out.npy", "--no-sequence", *FAST]) == 0
    assert np.array_equal(np.load("out.npy")[1], bd.boost(stack[1], effort="fast"))
