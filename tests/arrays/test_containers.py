from functools import partial

import numpy as np
import pytest
from PIL import Image

import boostdenoise as bd
from support import as_bytes, blur, photograph, with_noise

boost = partial(bd.boost, effort="fast")
PORTRAIT = as_bytes(with_noise(photograph(48, colour=True), 0.06))


@pytest.mark.parametrize("mode", ["LAB", "HSV", "YCbCr"])
def test_other_colour_modes_are_denoised_as_rgb(mode):
    noisy, mask = Image.fromarray(PORTRAIT).convert(mode), np.zeros((48, 48), bool)
    mask[:4] = True
    result, expected = boost(noisy, mask=mask), boost(noisy.convert("RGB"), mask=mask)
    assert result.mode == mode
    assert np.std(np.array(result.convert("RGB"), float) - expected) < 2
    assert np.array_equal(np.array(result)[mask], np.array(noisy)[mask])


def test_colours_that_rgb_cannot_show_are_kept():
    values = np.random.default_rng(0).normal((60, 120, 120), 1, (32, 32, 3)).astype("u1")
    result = boost(Image.frombytes("LAB", (32, 32), values.tobytes()))
    assert np.array(result).mean((0, 1)) == pytest.approx(values.mean((0, 1)), abs=1)


def test_an_xarray_keeps_its_labels_and_its_names_give_the_axes():
    xr = pytest.importorskip("xarray")
    stack = with_noise(np.stack([[photograph(32), photograph(32).T]] * 3))
    coords = {"time": [0.0, 0.5, 1.0], "channel": ["DAPI", "GFP"]}
    noisy = xr.DataArray(stack, coords, ("time", "channel", "y", "x"), "cells", {"unit": "ADU"})
    expected = noisy.copy(data=boost(stack, channel_axis=1, sequence_axis=0))
    xr.testing.assert_identical(boost(noisy), expected)
    order = ("y", "x", "channel", "time")
    xr.testing.assert_identical(boost(noisy.transpose(*order)), expected.transpose(*order))


def test_an_xarrays_companions_are_matched_by_name():
    xr = pytest.importorskip("xarray")
    noisy = xr.DataArray(with_noise(photograph(40)), dims=("y", "x"), attrs={"_FillValue": -1})
    noisy[3, 9] = -1
    first, mask = noisy.copy(data=blur(noisy.data)), noisy > 0.9
    result = bd.refine(noisy, first.T, mask=mask.T, effort="fast")
    xr.testing.assert_identical(result, bd.refine(noisy, first, mask=mask, effort="fast"))
    assert result[3, 9] == -1


@pytest.mark.parametrize(("mode", "plain"), [("P", "RGB"), ("1", "L")])
def test_an_indexed_image_keeps_its_profile(mode, plain):
    noisy = Image.fromarray(PORTRAIT).convert(mode)
    noisy.info["icc_profile"] = b"a profile"
    result = boost(noisy)
    assert result.info["icc_profile"] == b"a profile"
    assert result.tobytes() == boost(noisy.convert(plain)).tobytes()
