"""Measurements stay true, from single photons to smooth 16-bit images."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

import boostdenoise as bd
from support import photograph, psnr

SCENE = photograph(160).astype(float)
SCENES = {
    "scene": SCENE,
    "background": np.ones_like(SCENE),
    "texture on black": data.grass()[:160, :160] * np.linspace(-1, 1, 160).clip(0.002),
}


@pytest.mark.parametrize("photons", [0.03, 0.2, 1, 10, 100])
@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
def test_photon_counts_keep_their_mean(photons, scene):
    clean = photons * scene / scene.mean()
    noisy = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    result = bd.boost(noisy, effort="fast", dtype="float32")
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.02)
    assert psnr(clean, result) > psnr(clean, noisy)


@pytest.mark.parametrize("photons", [0.25, 0.5])
def test_scarce_photons_come_out_better_than_by_a_blur(photons):
    clean = photons * SCENE
    noisy = np.random.default_rng(0).poisson(clean).astype(np.float32)
    blurred = max(psnr(clean, gaussian_filter(noisy, width)) for width in (2, 4, 8))
    assert psnr(clean, bd.boost(noisy, effort="fast")) > blurred


def test_counts_are_read_through_a_gain_and_an_offset():
    counts = np.random.default_rng(0).poisson(0.3 * SCENE)
    model = bd.estimate_noise((100 + 16 * counts).astype(np.uint16))
    assert (model.gain, *model.brightness) == pytest.approx((16, 100))


@pytest.mark.parametrize("sigma", [2, 5, 50])
def test_a_smooth_16_bit_image_improves(sigma):
    clean = gaussian_filter(51000 * SCENE + 5000, 3)
    noisy = (clean + np.random.default_rng(0).normal(0, sigma, clean.shape)).round().astype("u2")
    assert psnr(clean, bd.boost(noisy, effort="fast")) > psnr(clean, noisy)


@pytest.mark.parametrize("highlight", [3, 10, 50, 1000])
def test_a_highlight_spares_its_surroundings(highlight):
    clean = 0.02 + SCENE**2
    clean[20:32, 20:32] = highlight
    noisy = (clean * np.random.default_rng(0).gamma(25, 1 / 25, clean.shape)).astype(np.float32)
    ring = np.zeros(clean.shape, bool)
    ring[10:42, 10:42], ring[20:32, 20:32] = True, False
    result = bd.boost(noisy)
    assert psnr(clean[ring], result[ring]) > psnr(clean[ring], noisy[ring])


def test_values_with_no_empty_pixels_are_not_counts_for_varying_as_such_in_the_dark():
    rng = np.random.default_rng(0)
    dark, bright = rng.poisson(6, (80, 160)), rng.normal(100, 22, (80, 160)).round()
    model = bd.estimate_noise(np.vstack([dark, bright]))
    assert model.deviation(np.array([100])) == pytest.approx(22, rel=0.2)
