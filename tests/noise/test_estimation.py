import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import boostdenoise as bd
from boostdenoise.noise.blocks import sample_blocks
from boostdenoise.noise.model import FREQUENCIES
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.noise.texture import without_rough_texture
from support import SIGMA, as_bytes, photograph, with_noise


def noisy_copy(clean, model):
    image = torch.from_numpy(np.atleast_3d(clean)).permute(2, 0, 1)
    return add_noise(image, model, torch.Generator().manual_seed(0))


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
    Image.fromarray(lawn.astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=75)
    picture = np.array(Image.open(stream))
    assert bd.estimate_noise(picture).deviation(picture) < 6


def test_a_cameras_fine_luminance_noise_is_not_taken_for_texture():
    spectrum = (3, 2.7, 2.3, 1.4, 0.6, 0.3), *[(6, 4.4, 2.5, 0.9, 0.35, 0.2)] * 2
    model = replace(bd.NoiseModel.white(0.02), spectrum=spectrum)
    rough = torch.tensor(data.gravel()[:256, :256] / 255).float().expand(3, -1, -1)
    blocks = sample_blocks([rough], (-np.inf, np.inf))
    textured = replace(model, spectrum=(spectrum[1], spectrum[0], spectrum[0]))
    assert without_rough_texture(textured, blocks) != textured
    assert without_rough_texture(model, blocks) == model
