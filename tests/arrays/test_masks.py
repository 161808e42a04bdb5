from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import data

import boostdenoise as bd
from boostdenoise.arrays.masks import constant_fill, extremes
from boostdenoise.errors import InputError
from support import SIGMA, blur, photograph, psnr, with_noise

boost, refine = partial(bd.boost, effort="fast"), partial(bd.refine, effort="fast")
CLEAN = photograph()
NOISY = with_noise(CLEAN)
OUTSIDE = np.hypot(*(np.indices(CLEAN.shape) - 48)) > 42
NOWHERE = np.zeros(CLEAN.shape, bool)


@pytest.mark.parametrize("value", [np.nan, np.inf, -3.4e38, -9999, 0, 0.5])
def test_what_fills_the_outside_makes_no_difference_and_comes_back(value):
    expected = np.where(OUTSIDE, np.float32(value), boost(NOISY, mask=OUTSIDE))
    filled = np.where(OUTSIDE, np.float32(value), NOISY)
    assert np.array_equal(boost(filled), expected, equal_nan=True)
    assert bd.estimate_noise(filled).deviation() == pytest.approx(SIGMA, rel=0.07)


def test_masking_a_border_is_as_good_as_cutting_it_off():
    mask, inner = ~NOWHERE, np.s_[20:-12, 8:-24]
    mask[inner] = False
    masked, cut = boost(NOISY, mask=mask)[inner], boost(NOISY[inner])
    assert psnr(CLEAN[inner], masked) > psnr(CLEAN[inner], cut) - 0.2


def test_scattered_holes_cost_little():
    mask = np.random.default_rng(0).random(CLEAN.shape) < 0.03
    plain, masked = (psnr(CLEAN[~mask], boost(NOISY, mask=m)[~mask]) for m in (None, mask))
    assert masked > plain - 0.3


def test_a_masked_array_stays_one():
    result = boost(np.ma.array(NOISY, mask=OUTSIDE, fill_value=-1))
    assert np.array_equal(result.mask, OUTSIDE)
    assert result.fill_value == -1
    assert np.array_equal(result.data, boost(NOISY, mask=OUTSIDE))
    assert np.array_equal(result.data[OUTSIDE], NOISY[OUTSIDE])


@pytest.mark.parametrize("shape", [(20, 24), (2, 20, 24), (2, 1, 20, 24), (2, 3, 20, 24)])
def test_images_and_channels_can_share_a_mask(shape):
    generator = torch.Generator().manual_seed(0)
    noisy = 0.5 + 0.1 * torch.randn(2, 3, 20, 24, generator=generator)
    mask = torch.rand(shape, generator=generator) < 0.1
    spread = (mask[:, None] if len(shape) == 3 else mask).expand_as(noisy)
    assert torch.equal(boost(noisy, mask=mask) == noisy, spread)


def test_a_plane_with_no_values_comes_back_and_spares_its_neighbours():
    stack = np.stack([NOISY, NOISY * np.nan, with_noise(CLEAN, seed=1)])
    result = boost(stack)
    assert np.isnan(result[1]).all()
    assert psnr(CLEAN, result[0]) > psnr(CLEAN, boost(NOISY)) - 0.1


def test_the_first_stage_may_hold_anything_under_the_mask_but_not_beside_it():
    first = np.where(OUTSIDE, np.nan, blur(NOISY))
    assert np.array_equal(
        refine(NOISY, first, mask=OUTSIDE), refine(NOISY, blur(NOISY), mask=OUTSIDE)
    )
    with pytest.raises(InputError, match="Add those pixels to mask"):
        refine(NOISY, first)


@pytest.mark.parametrize("value", [1e3, 1e9, -1e30])
@pytest.mark.parametrize("region", [np.s_[5, 5:7], np.s_[2:5, 60:63]])
def test_a_few_extreme_pixels_spoil_nothing(region, value):
    noisy, rest = NOISY.copy(), ~NOWHERE
    noisy[region], rest[region] = value, False
    result = boost(noisy)
    assert np.array_equal(result[region], noisy[region])
    assert psnr(CLEAN[rest], result[rest]) > psnr(CLEAN[rest], boost(NOISY)[rest]) - 0.05


@pytest.mark.parametrize(("region", "value"), [(np.s_[5, 5:7], 1e9), (np.s_[:30, :30], 0)])
def test_what_the_first_stage_painted_over_stays_painted(region, value):
    noisy = NOISY.copy()
    noisy[region] = value
    assert np.allclose(refine(noisy, blur(NOISY))[region], blur(NOISY)[region])


def test_a_fill_that_the_first_stage_only_blurred_comes_back():
    noisy = np.where(OUTSIDE, 0, NOISY)
    assert not refine(noisy, blur(noisy))[OUTSIDE].any()


def test_stars_and_lone_hot_pixels_are_not_extreme():
    rng = np.random.default_rng(0)
    sky = rng.normal(100, 3, CLEAN.shape)
    sky += ndimage.gaussian_filter(1e6 * (rng.random(sky.shape) < 2e-4), 1.2)
    assert sky.max() > 1e4
    assert not extremes(sky, NOWHERE).any()
    hot = rng.normal(100, 3, CLEAN.shape)
    hot[::30, ::30] = 65535
    assert not extremes(hot, NOWHERE).any()


@pytest.mark.parametrize(
    "image",
    [
        np.random.default_rng(0).poisson(np.where(OUTSIDE, 0.02, 50)),
        with_noise(np.where(OUTSIDE, -0.03, CLEAN)).clip(0),
        np.where(data.page()[:96, :96] > 110, 255, data.page()[:96, :96]),
    ],
    ids=["few photons", "clipped noise", "print"],
)
def test_a_background_is_no_fill(image):
    assert not constant_fill(image[None], NOWHERE[None]).any()
