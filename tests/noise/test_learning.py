"""What the caller and the first stage say of the noise is heard."""

import noises
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, median_filter
from skimage import data

import boostdenoise as bd
from boostdenoise.noise.learning import learn_noise
from boostdenoise.noise.witness import credence
from support import photograph, psnr

CLEAN = photograph(160).astype(float)
Y, X = np.indices(CLEAN.shape)
UNMODELLED = {
    "blotches": lambda rng: noises.shaped(gaussian_filter(rng.normal(size=Y.shape), 2), 0.03),
    "square wave": lambda rng: 0.03 * np.sign(np.sin(0.45 * X + 0.2 * Y)),
    "bad columns": lambda rng: rng.normal(0, 0.1, 160) * (rng.random(160) < 0.08),
}


def denoised(noisy, sigma=0.04):
    return bd.boost(noisy, sigma=bd.NoiseModel.white(sigma), effort="fast")


def plane(image):
    return torch.tensor(image, dtype=torch.float32)[None, None]


@pytest.mark.parametrize("name", UNMODELLED)
def test_a_first_stage_that_removed_what_the_model_misses_is_kept(name):
    rng = np.random.default_rng(0)
    calibrated = noises.white(CLEAN, rng)
    first = denoised(calibrated)
    result = bd.refine(calibrated + UNMODELLED[name](rng), first)
    assert psnr(CLEAN, result) > psnr(CLEAN, first) - 0.05


@pytest.mark.parametrize(
    "smooth",
    [
        lambda noisy: gaussian_filter(noisy, 2),
        lambda noisy: median_filter(noisy, 5),
        lambda noisy: denoised(noisy, 0.08),
        lambda noisy: denoised(noisy, 0.025),
    ],
)
def test_one_that_smooths_too_much_or_too_little_is_no_witness(smooth):
    noisy = noises.white(CLEAN, np.random.default_rng(0))
    assert credence(*map(plane, (smooth(noisy), denoised(noisy), noisy))) == 0


def test_nor_is_one_that_differs_from_us_as_little_as_good_denoisers_do():
    noisy = plane(noises.white(CLEAN, np.random.default_rng(0)))
    faint = 0.002 * torch.randn(noisy.shape, generator=torch.Generator().manual_seed(0))
    assert credence(plane(CLEAN), plane(CLEAN) + faint, noisy + faint) == 0
    assert credence(plane(CLEAN), plane(CLEAN) + 10 * faint, noisy + 10 * faint) == 1


@pytest.mark.parametrize("texture", [data.grass, data.gravel, data.brick])
@pytest.mark.parametrize("sigma", [0.02, 0.1])
def test_texture_does_not_refute_a_true_sigma(texture, sigma):
    noisy = noises.white(texture()[:192, :192] / 255, np.random.default_rng(0), sigma)
    assert learn_noise(plane(noisy), None, sigma) == (bd.NoiseModel.white(sigma), None)


@pytest.mark.parametrize(
    ("kind", "told"),
    [(noises.white, 0.032), (noises.white, 0.048), (noises.smear, 0.07), (noises.ramp, 0.07)],
)
def test_a_refuted_sigma_is_used_beside_what_the_image_shows(kind, told):
    noisy = kind(photograph(256), np.random.default_rng(0))
    with pytest.warns(UserWarning, match="safe either way"):
        stated, rival = learn_noise(plane(noisy), None, told)
    assert stated == bd.NoiseModel.white(told)
    assert rival.deviation() == pytest.approx(np.std(noisy - photograph(256)), rel=0.15)


@pytest.mark.parametrize("told", [0.02, 0.15])
def test_the_result_is_then_safe(told):
    noisy = noises.white(CLEAN, np.random.default_rng(0))
    first = denoised(noisy)
    with pytest.warns(UserWarning, match="safe either way"):
        refined, boosted = bd.refine(noisy, first, told), bd.boost(noisy, sigma=told)
    assert psnr(CLEAN, refined) > psnr(CLEAN, first) - 0.02
    assert psnr(CLEAN, boosted) > psnr(CLEAN, noisy) + 1


def test_stripes_count_beside_a_sigma_unless_the_first_stage_kept_them():
    rng = np.random.default_rng(0)
    calibrated, offsets = noises.white(CLEAN, rng), rng.normal(0, 0.04, (160, 1))
    noisy = plane(calibrated + offsets)
    assert learn_noise(noisy, None, 0.04).noise.rows
    assert learn_noise(noisy, plane(denoised(calibrated)), 0.04).noise.rows
    with pytest.warns(UserWarning, match="safe either way"):
        stated, rival = learn_noise(noisy, plane(CLEAN + offsets), 0.04)
    assert rival.rows
    assert not stated.rows


def test_clipped_shadows_do_not_refute_a_true_sigma():
    noisy = noises.white((CLEAN - 0.2).clip(0), np.random.default_rng(0), 0.1).clip(0, 1)
    assert learn_noise(plane(noisy), None, 0.1).rival is None
