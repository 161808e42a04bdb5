"""A result has the form and the units of its input."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import boostdenoise as bd
from support import SIGMA, as_bytes, blur, photograph, psnr, with_noise

DTYPES = ["u1", "i1", "<u2", ">u2", "i2", "u4", ">i4", "u8", "i8", "f2", "f4", ">f4", "f8"]
CLEAN = photograph()
NOISY = with_noise(CLEAN)
FIRST = blur(NOISY)


@settings(max_examples=40)
@given(
    st.sampled_from(DTYPES),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.booleans(),
)
def test_arrays_keep_their_form_and_are_left_alone(dtype, size, channels, strided):
    noisy = np.random.default_rng(0).normal(60, 10, size + channels).astype(dtype)
    noisy = noisy[::-1, ::2] if strided else noisy
    noisy.flags.writeable = False
    before = noisy.copy()
    result = bd.boost(noisy, effort="fast")
    assert (type(result), result.shape, result.dtype) == (np.ndarray, noisy.shape, noisy.dtype)
    assert np.array_equal(noisy, before)
    assert abs(result.astype(float).mean() - noisy.astype(float).mean()) < 8


@given(
    st.sampled_from([torch.uint8, torch.float16, torch.bfloat16, torch.float32, torch.float64]),
    st.sampled_from([(), (1,), (3,), (5,), (2, 1), (2, 3)]),
    st.tuples(st.integers(1, 24), st.integers(5, 24)),
)
def test_tensors_keep_their_form(dtype, leading, size):
    noisy = (100 * torch.rand(leading + size, generator=torch.Generator().manual_seed(0))).to(dtype)
    result = bd.boost(noisy.requires_grad_(dtype.is_floating_point))
    assert (result.shape, result.dtype, result.requires_grad) == (noisy.shape, dtype, False)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I", "F"])
def test_pil_images_keep_their_mode_and_alpha(mode):
    image = Image.fromarray(as_bytes(NOISY[:32, :40])).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(as_bytes(NOISY[:32, 40:80])))
    result = bd.boost(image, effort="fast")
    assert (result.mode, result.size) == (mode, image.size)
    assert result.tobytes() != image.tobytes()
    if "A" in mode:
        assert result.getchannel("A").tobytes() == image.getchannel("A").tobytes()


def test_memory_maps_and_other_axis_orders_give_the_same_result(tmp_path):
    noisy = with_noise(photograph(40, colour=True))
    expected = bd.boost(noisy)
    np.save(tmp_path / "a.npy", noisy)
    assert np.array_equal(bd.boost(np.load(tmp_path / "a.npy", mmap_mode="r")), expected)
    assert np.array_equal(
        bd.boost(noisy.transpose(2, 0, 1), channel_axis=0), expected.transpose(2, 0, 1)
    )


def test_batches_and_channels_are_denoised_one_by_one_with_their_own_noise():
    stack = np.stack([with_noise(CLEAN, sigma) for sigma in (0.03, 0.15)])
    alone = np.stack([bd.boost(plane, effort="fast") for plane in stack])
    assert np.array_equal(bd.boost(stack, effort="fast", sequence_axis=None), alone)
    assert np.array_equal(
        bd.boost(np.moveaxis(stack, 0, -1), effort="fast"), np.moveaxis(alone, 0, -1)
    )
    _, report = bd.boost(stack, sigma=[0.03, 0.15], effort="fast", full_output=True)
    assert [f.noise.deviation() for f in report.frames] == pytest.approx([0.03, 0.15], rel=0.15)


@settings(max_examples=4)
@given(st.integers(-12, 12), st.floats(-1000, 1000), st.booleans())
def test_scale_and_offset_do_not_matter(exponent, offset, told):
    scale = 10.0**exponent
    noisy, first = ((image.astype(float) + offset) * scale for image in (NOISY, FIRST))
    moved = bd.refine(noisy, first, SIGMA * scale if told else None) / scale - offset
    plain = bd.refine(NOISY, FIRST, SIGMA if told else None)
    assert psnr(CLEAN, moved) == pytest.approx(psnr(CLEAN, plain), abs=0.1)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("u2", 4095)])
def test_integers_go_with_a_networks_unit_output(dtype, white):
    noisy = (NOISY.clip(0, 1) * white).round().astype(dtype)
    unit, same = (bd.refine(noisy, FIRST * k, effort="fast", dtype="float32") for k in (1, white))
    assert unit.dtype == np.float32
    assert psnr(unit / white, same / white) > 55


def test_a_first_stage_sees_the_data_range_unclipped():
    seen = []

    def stage(image, sigma):
        seen.append((image, sigma))
        return image

    bd.boost(NOISY * 4000 + 100, stage, SIGMA * 4000, data_range=(100, 4100), effort="fast")
    assert np.allclose(seen[0][0][0, 0].cpu(), NOISY, atol=1e-5)
    assert seen[0][1] == pytest.approx(SIGMA)
