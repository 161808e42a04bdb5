import io
from dataclasses import replace

import noises
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import boostdenoise as bd
from boostdenoise.noise.model import FREQUENCIES
from boostdenoise.noise.synthesis import add_noise
from support import SIGMA, as_bytes, photograph, psnr, with_noise


def noisy_copy(clean, model):
    image = torch.from_numpy(np.atleast_3d(clean)).permute(2, 0, 1)
    return add_noise(image, model, torch.Generator().manual_seed(0))


def compressed(picture, quality):
    Image.fromarray(picture).save(stream := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(stream))


@settings(max_examples=10)
@given(st.floats(0.03, 0.4), st.booleans())
def test_white_noise_is_found_white(sigma, colour):
    model = bd.estimate_noise(with_noise(photograph(256, colour), sigma))
    assert model.spectrum is None
    assert model.deviation() == pytest.approx(sigma, rel=0.06)


@pytest.mark.parametrize("texture", [data.grass, data.gravel, data.brick])
def test_heavy_texture_is_not_taken_for_noise(texture):
    clean = texture() / 255
    assert bd.estimate_noise(clean).deviation() < 4 / 255
    assert bd.estimate_noise(with_noise(clean)).deviation() == pytest.approx(SIGMA, rel=0.1)


def test_borders_and_saturation_are_left_out():
    clean = photograph(256)
    clean[:90] = 1.5
    model = bd.estimate_noise(np.pad(as_bytes(with_noise(clean)), 100))
    assert model.deviation() == pytest.approx(25, rel=0.06)
    assert model.clip == pytest.approx((0, 255))


@pytest.mark.parametrize("gain", [0.005, 0.05, 0.5])
def test_variance_follows_brightness(gain):
    truth = bd.NoiseModel.poisson_gaussian(gain, read_noise=0.01)
    model = bd.estimate_noise(noisy_copy(photograph(320), truth))
    levels = torch.tensor([[[0.2, 0.5, 0.8]]])
    assert torch.allclose(model.variance_at(levels), truth.variance_at(levels), rtol=0.2)


def test_the_spectrum_and_correlation_between_channels_are_found():
    luminance = np.exp(-6 * np.array(FREQUENCIES) ** 2)
    truth = replace(
        bd.NoiseModel.white(0.06), spectrum=(luminance, 0.6 * luminance, 0.6 * luminance)
    )
    model = bd.estimate_noise(noisy_copy(photograph(320, colour=True), truth))
    found, true = (
        m.deviation() * m.amplitude_at(np.array(FREQUENCIES[1:5])) for m in (model, truth)
    )
    assert np.allclose(found, true, rtol=0.25)
    assert model.effective_sigma() > 1.5 * model.deviation()


def test_a_compressed_texture_without_plain_areas_is_not_strong_noise():
    lawn = np.array(Image.fromarray(data.grass()).reduce(2))[..., None] * np.array([0.7, 1, 0.5])
    picture = compressed(lawn.astype(np.uint8), 75)
    assert bd.estimate_noise(picture).deviation(picture) < 6


@pytest.mark.parametrize("texture", [data.grass, data.gravel])
@pytest.mark.parametrize("reduction", [2, 3])
def test_a_fine_grey_texture_under_light_noise_is_not_smoothed(texture, reduction):
    clean = np.array(Image.fromarray(texture()).reduce(reduction)) / 255
    noisy = with_noise(clean, 0.02)
    assert psnr(clean, bd.boost(noisy, effort="fast")) > psnr(clean, noisy) - 0.2


@pytest.mark.parametrize("blur", [0.5, 0.75, 1])
def test_correlated_noise_with_no_scene_is_all_noise(blur):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(192, 192)), blur)
    assert bd.estimate_noise(noises.shaped(noise, 1)).deviation() == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("blur", [2, 3])
def test_a_texture_that_is_out_of_focus_is_not_coarse_noise(blur):
    soft = gaussian_filter(data.gravel() / 255, blur)[:192, :192]
    assert bd.estimate_noise(soft).effective_sigma() < 0.06 * np.ptp(soft)


def test_channels_keep_their_own_levels():
    sigmas = np.array([0.16, 0.05, 0.1])
    noise = sigmas * np.random.default_rng(0).normal(size=(128, 128, 3))
    model = bd.estimate_noise(photograph(128, colour=True) + noise)
    assert model.is_white
    assert np.sqrt(model.variance).ravel() == pytest.approx(sigmas, rel=0.15)


def test_a_cameras_faint_grain_is_noise_though_clean_photographs_have_it_too():
    clean = gaussian_filter(photograph(256, colour=True), (2, 2, 0))
    grain = noises.shaped(gaussian_filter(np.random.default_rng(0).normal(size=(256, 256)), 0.8), 1)
    picture = compressed(as_bytes(clean + 0.007 * grain[..., None]), 90)
    assert bd.estimate_noise(picture).deviation(picture) > 255 * 0.007


def test_a_lone_object_on_a_tiny_black_image_is_not_coarse_noise():
    y, x = np.indices((31, 38))
    glow = np.exp(-((y - 13) ** 2 + (x - 18) ** 2) / 50)
    image = (noises.white(glow, np.random.default_rng(0), 0.03) - 0.1).clip(0)
    assert bd.estimate_noise(image).effective_sigma() < 0.06
