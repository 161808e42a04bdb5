import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boostdenoise as bd
from boostdenoise.arrays.rounding import to_dtype
from support import as_bytes, blur, photograph, psnr, with_noise


@given(st.integers(1, 600), st.integers(1, 40), st.floats(0, 50), st.floats(0, 3))
def test_rounding_keeps_the_sum_and_moves_no_value_by_one(height, width, level, spread):
    values = level + spread * np.random.default_rng(0).random((2, height, width))
    rounded = to_dtype(values, np.dtype("u2"))
    assert np.abs(rounded - values).max() < 1
    assert rounded.sum((1, 2)) == pytest.approx(values.sum((1, 2)), abs=0.51)


def test_the_flux_stays_where_it_was():
    values = np.tile(np.linspace(0, 0.4, 64), (64, 1))
    halves = to_dtype(values, np.dtype("u1")).reshape(64, 2, 32).sum((0, 2))
    assert halves == pytest.approx(values.reshape(64, 2, 32).sum((0, 2)), rel=0.03)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8", "f2"])
@pytest.mark.parametrize("source", ["f4", "f8"])
def test_values_beyond_a_type_do_not_wrap_around(dtype, source):
    low, high = to_dtype(np.array([[-1e30, 1e30]], source), np.dtype(dtype))[0]
    limits = np.finfo(dtype) if dtype == "f2" else np.iinfo(dtype)
    assert (low, high) == pytest.approx((limits.min, limits.max))


def test_an_ordinary_picture_loses_nothing_to_it():
    clean = photograph(128)
    noisy = as_bytes(with_noise(clean, 5 / 255))
    kept, exact = (bd.boost(noisy, effort="fast", dtype=dtype) for dtype in (None, "f4"))
    assert psnr(clean, kept / 255) > psnr(clean, exact.round().clip(0, 255) / 255) - 0.01


def test_sparse_counts_keep_their_flux():
    counts = np.random.default_rng(0).poisson(0.3 * photograph()).astype("u1")
    assert bd.boost(counts, effort="fast").mean() == pytest.approx(counts.mean(), rel=0.02)


def test_a_16_bit_first_stage_comes_back_exactly_at_no_strength():
    noisy = with_noise(photograph(64)).clip(0, 1)
    noisy, first = ((image * 65535).astype("u2") for image in (noisy, blur(noisy)))
    assert np.array_equal(bd.refine(noisy, first, strength=0, effort="fast"), first)
