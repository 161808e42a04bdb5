"""Stripes, waves, impulses and uneven levels are measured, and then go."""

from functools import partial

import noises
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import boostdenoise as bd
from boostdenoise.noise.stripes import row_offsets
from support import as_batch, as_bytes, photograph, psnr

CLEAN = photograph(192).astype(float)


def draw(kind, clean=CLEAN, **options):
    return kind(clean, np.random.default_rng(0), **options)


@settings(max_examples=6)
@given(st.floats(0.02, 0.1), st.booleans())
def test_offsets_are_measured_along_either_axis(sigma, upright):
    noisy = draw(noises.rows, sigma=sigma)
    model = bd.estimate_noise(noisy.T if upright else noisy)
    found, other = (model.columns, model.rows) if upright else (model.rows, model.columns)
    assert found == pytest.approx((sigma,), rel=0.35)
    assert not other
    assert model.deviation() == pytest.approx(0.04, rel=0.1)


@settings(max_examples=6)
@given(st.floats(0.1, 0.4), st.floats(-0.4, 0.4))
def test_a_wave_is_measured_at_any_frequency(down, across):
    noisy = draw(noises.wave, photograph(320), down=down, across=across)
    [(*frequency, amplitude)] = bd.estimate_noise(noisy).waves
    assert np.abs(frequency) == pytest.approx(np.abs([down, across]), abs=1e-3)
    assert amplitude == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("share", [0.01, 0.04, 0.3])
@pytest.mark.parametrize("clean", [CLEAN, 0.12 + 0.1 * CLEAN], ids=["plain", "dark"])
def test_salt_and_pepper_is_measured_at_any_density(share, clean):
    model = bd.estimate_noise(draw(noises.salt_and_pepper, clean, share=share))
    assert share / 3 < model.impulses < 1.2 * share
    if share > 0.02:
        assert model.stuck_values == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.parametrize("blur", [0, 0.7])
def test_a_level_that_varies_is_mapped(blur):
    model = bd.estimate_noise(draw(noises.ramp, photograph(320), blur=blur))
    left, right = (np.mean(half) for half in np.hsplit(np.array(model.levels), 2))
    assert right / left == pytest.approx(0.095 / 0.045, rel=0.25)
    assert model.is_white == (not blur)


@pytest.mark.parametrize(
    ("kind", "words", "least_gain"),
    [
        (noises.rows, "each row", 1),
        (noises.columns, "each column", 3),
        (noises.banding, "each row", 1),
        (noises.two_amplifiers, "each row", 8),
        (noises.wave, "interference", 3),
        (noises.salt_and_pepper, "stuck at 0, 1", 6),
        (partial(noises.salt_and_pepper, share=0.3), "impulses", 6),
        (noises.hot_pixels, "hot pixels", 3),
        (noises.ramp, "varies over the image", 1),
    ],
)
def test_it_is_named_and_removed(kind, words, least_gain):
    noisy = draw(kind)
    result, report = bd.boost(noisy, effort="fast", full_output=True)
    as_white = bd.boost(noisy, sigma=bd.NoiseModel.white(report.noise.deviation()), effort="fast")
    assert words in str(report.noise)
    assert psnr(CLEAN, result) > psnr(CLEAN, as_white) + least_gain


def test_a_saturated_area_does_not_get_the_stripes_negative():
    clean = CLEAN.copy()
    clean[:, :40] = 2
    result, report = bd.boost(as_bytes(draw(noises.rows, clean)), effort="fast", full_output=True)
    assert report.noise.rows
    assert result[:, :30].min() >= 253


def test_stripes_that_were_clipped_leave_no_specks():
    clean = 0.1 + 0.3 * CLEAN
    result = bd.boost(as_bytes(draw(noises.two_amplifiers, clean)), effort="fast") / 255
    assert psnr(clean, result) > 30


def test_stripes_of_one_colour_channel_go():
    clean, rng = photograph(160, colour=True), np.random.default_rng(0)
    noisy = noises.white(clean, rng)
    noisy[..., 0] += rng.normal(0, 0.06, (160, 1))
    before, after = ((x - clean).mean(1).std() for x in (noisy, bd.boost(noisy, effort="fast")))
    assert after < before / 2


def test_a_long_tail_that_was_cut_off_is_not_pepper():
    noisy = as_bytes(draw(noises.log_speckle, 0.2 + 0.1 * CLEAN))
    assert not bd.estimate_noise(noisy).impulses


@pytest.mark.parametrize("dark_share", [0.5, 0.7, 0.85])
def test_the_zeros_of_a_dark_background_are_not_dead_pixels(dark_share):
    rng = np.random.default_rng(0)
    counts = (rng.random(CLEAN.shape) > dark_share) * rng.integers(1, 3, CLEAN.shape)
    counts[60:110, 40:120] += (rng.gamma(4, 50 * CLEAN)[60:110, 40:120]).astype(int)
    noisy = counts.clip(0, 255).astype(np.uint8)
    assert not bd.estimate_noise(noisy).impulses


@given(st.integers(1, 40), st.integers(1, 3), st.sampled_from([(), (3,)]), st.integers(0, 99))
def test_a_sliver_of_a_few_counts_has_a_model(length, width, channels, seed):
    counts = np.random.default_rng(seed).poisson(0.5, (length, width, *channels)).astype(np.uint8)
    assert np.isfinite(bd.estimate_noise(counts).deviation())


def test_the_zeros_of_amplified_photons_are_not_dead_pixels():
    rng = np.random.default_rng(0)
    counts = rng.poisson(1.2 + 25 * CLEAN**8)
    noisy = (7 * counts - (rng.random(counts.shape) < 0.02) * (counts > 0)).clip(0, 255)
    assert not bd.estimate_noise(noisy.astype(np.uint8)).impulses


def test_lines_of_print_are_not_removed_with_the_rows_offsets():
    rng, page = np.random.default_rng(0), np.full((192, 192), 0.9)
    is_ink = (np.arange(192) % 9 < 4)[:, None] & (rng.random((192, 168)) < 0.6)
    page[:, 24:][is_ink] = 0.4
    offsets = rng.normal(0, 0.03, (192, 1))
    found = row_offsets(as_batch(noises.white(page, rng) + offsets)[0], (0.1,))[0]
    assert torch.std(found - as_batch(offsets)[0, 0]) < 0.04  # The lines have 0.13.
