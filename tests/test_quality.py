"""What whole calls achieve on common kinds of image."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import boostdenoise as bd
from boostdenoise.arrays import tiles
from boostdenoise.training.camera import shoot
from support import SIGMA, as_bytes, blur, needs_cuda, photograph, psnr, with_noise

CLEAN = photograph()
NOISY = with_noise(CLEAN)
FIRST = blur(NOISY)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_refine_improves_a_weak_first_stage(colour, effort):
    clean = photograph(64, colour)
    noisy = with_noise(clean)
    refined, report = bd.refine(noisy, blur(noisy), SIGMA, effort=effort, full_output=True)
    assert psnr(clean, refined) > psnr(clean, blur(noisy)) + 1
    assert report.noise.deviation() == pytest.approx(SIGMA, rel=0.1)


def test_counts_on_a_pedestal_with_hot_pixels():
    counts = (NOISY * 1000 + 2000).round().astype(np.uint16)
    hot = np.zeros(counts.shape, bool)
    hot[10::40, 10::40] = True
    counts[hot] = 65535
    result = (bd.boost(counts) - 2000.0) / 1000
    assert psnr(CLEAN[~hot], result[~hot]) > psnr(CLEAN, bd.boost(NOISY)) - 0.7


def test_hot_pixels_that_the_first_stage_removed_stay_removed():
    noisy = NOISY.copy()
    noisy[10::20, 10::20] = 3
    assert bd.refine(noisy, FIRST, SIGMA).max() < 1.2


@needs_cuda
@pytest.mark.parametrize("sigma", [2 / 255, SIGMA])
@pytest.mark.parametrize("colour", [False, True])
def test_a_gpu_gives_the_quality_of_a_cpu(colour, sigma):
    clean = photograph(192, colour)
    on_cpu, on_gpu = (bd.boost(with_noise(clean, sigma), device=d) for d in ("cpu", "cuda"))
    assert psnr(clean, on_gpu) == pytest.approx(psnr(clean, on_cpu), abs=0.03)


def test_tiles_give_the_whole_images_quality(monkeypatch):
    clean, spans = photograph(320), tiles._spans
    whole = bd.boost(with_noise(clean), sigma=SIGMA)
    monkeypatch.setattr(tiles, "_spans", lambda size, tile: spans(size, 192))
    tiled = bd.boost(with_noise(clean), sigma=SIGMA)
    assert not np.array_equal(tiled, whole)
    assert psnr(clean, tiled) == pytest.approx(psnr(clean, whole), abs=0.02)


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_developed_photograph_improves_and_is_not_fine_tuned(seed):
    scene = torch.tensor(photograph(192, colour=True)).permute(2, 0, 1)
    clean, noisy = shoot(scene, np.random.default_rng(seed))
    refined, report = bd.boost(noisy, full_output=True)
    assert report.noise.couples_channels
    assert report.steps == 0
    assert psnr(clean.numpy(), report.preprocessed) > psnr(clean.numpy(), noisy) + 0.5
    assert psnr(clean.numpy(), refined) > psnr(clean.numpy(), report.preprocessed) - 0.05


def text_image():
    image = Image.new("L", (128, 128), 235)
    for line in range(10):
        ImageDraw.Draw(image).text((3, 12 * line), f"Line {line}: never worse?", 20)
    return np.array(image, np.float32) / 255


@pytest.mark.parametrize("told", [0.8, 1, 1.2])
@pytest.mark.parametrize(
    "clean",
    [photograph(128), text_image(), np.full((128, 128), 0.5, np.float32)],
    ids=["photo", "text", "noise"],
)
def test_a_superior_first_stage_is_not_dragged_down(clean, told):
    first = bd.boost(with_noise(clean, 0.85 * SIGMA), sigma=0.85 * SIGMA, effort="fast")
    refined = bd.refine(with_noise(clean), first, told * SIGMA)
    assert psnr(clean, refined) > psnr(clean, first) - 0.05


@pytest.mark.parametrize("sigma", [None, 25])
def test_images_without_noise_come_back_practically_unchanged(sigma):
    for flat in (np.full((64, 64, 3), 77, np.uint8), np.zeros((80, 80), np.uint8)):
        assert psnr(flat / 255, bd.boost(flat, sigma=sigma) / 255) > 60
    for clean in (photograph(200), text_image()):
        assert psnr(clean, bd.boost(as_bytes(clean), sigma=sigma) / 255) > 45


@pytest.mark.parametrize("photons", [1, 5, 50])
def test_photon_counts_keep_their_mean(photons):
    clean = photograph(160) * photons
    noisy = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    result, report = bd.boost(noisy, dtype="float32", full_output=True)
    for image in (result, report.preprocessed):
        assert image.mean() == pytest.approx(noisy.mean(), rel=0.002)
        assert image[80:, :80].mean() == pytest.approx(noisy[80:, :80].mean(), rel=0.05)
    assert psnr(clean, result) > psnr(clean, noisy) + 5
