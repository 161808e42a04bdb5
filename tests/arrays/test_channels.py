from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import boostdenoise as bd
from boostdenoise.arrays.channels import Part, divide
from boostdenoise.training.camera import shoot
from support import as_bytes, photograph, psnr, with_noise

boost = partial(bd.boost, effort="fast")
GREY, COLOUR = photograph(), photograph(colour=True)


def parts(image):
    return divide([image], [np.zeros(image.shape, bool)], None, None)


def fluorescence():
    clean = np.stack([40 * GREY, np.full_like(GREY, 3), 8 * GREY[::-1].T])
    return clean, np.random.default_rng(0).poisson(clean).astype("u2")


def mosaic(side, top, left):
    rgb = photograph(side, colour=True) * [100, 200, 120]
    clean = rgb[..., 1].copy()
    clean[::2, ::2], clean[1::2, 1::2] = rgb[::2, ::2, 0], rgb[1::2, 1::2, 2]
    return clean[top:, left:], np.random.default_rng(0).poisson(clean[top:, left:]).astype("u2")


@pytest.mark.parametrize("scene", [data.astronaut, data.chelsea, data.coffee, data.rocket])
def test_photographs_stay_together_under_any_noise(scene):
    rng, clean = np.random.default_rng(0), np.moveaxis(scene()[40:232, 100:292] / 255, -1, 0)
    developed = shoot(torch.tensor(clean).float(), rng)[1].numpy()
    photons = [rng.poisson(count * clean**2.2) for count in (3, 30, 3000)]
    for noisy in (clean, with_noise(clean, 0.03), with_noise(clean, 0.3), developed, *photons):
        assert parts(noisy) == [Part(0, 3)]


def test_a_tinted_photograph_stays_together():
    assert parts(np.add.outer([30, 20, 0], as_bytes(with_noise(GREY)))) == [Part(0, 3)]


def test_unrelated_channels_do_not_bleed():
    _, noisy = fluorescence()
    alone = [boost(channel, dtype="f4") for channel in noisy]
    assert np.array_equal(boost(noisy, channel_axis=0, dtype="f4"), alone)


def test_unrelated_channels_each_get_their_own_noise_from_one_model():
    clean, noisy = fluorescence()
    model = bd.estimate_noise(with_noise(clean, [[[2]], [[0.2]], [[1]]]), channel_axis=0)
    _, report = boost(noisy, sigma=model, channel_axis=0, full_output=True)
    assert [f.noise.deviation() for f in report.frames] == pytest.approx([2, 0.2, 1], rel=0.1)


@pytest.mark.parametrize("sigma", [None, 25])
def test_a_grey_image_stored_as_rgb_is_denoised_once_as_grey(sigma):
    noisy = as_bytes(with_noise(GREY))
    result, report = boost(np.dstack([noisy] * 3), sigma=sigma, full_output=True)
    expected, alone = boost(noisy, sigma=sigma, full_output=True)
    assert np.array_equal(result, np.dstack([expected] * 3))
    assert np.array_equal(report.preprocessed, np.dstack([alone.preprocessed] * 3))
    assert report.frames == alone.frames


def test_a_magenta_and_green_composite_is_denoised_stain_by_stain():
    stains = with_noise(np.stack([GREY, 0.8 * GREY]))
    expected = boost(stains, sequence_axis=None)
    assert np.array_equal(boost(stains[[0, 1, 0]], channel_axis=0), expected[[0, 1, 0]])


def test_a_coloured_mark_on_a_grey_image_stays_and_changes_little():
    noisy = np.dstack([as_bytes(with_noise(GREY))] * 3)
    noisy[4:7, 10:40] = 255, 200, 0
    result = boost(noisy, sigma=25)
    assert result[5, 12:38].mean(0) == pytest.approx([255, 200, 0], abs=15)
    expected = psnr(GREY[16:], boost(noisy[..., 1], sigma=25)[16:] / 255)
    assert psnr(GREY[16:, :, None], result[16:] / 255) > expected - 0.1


def test_equal_channels_are_no_copies_where_the_caller_tells_them_apart():
    noisy, mask = np.dstack([with_noise(GREY)] * 3), np.zeros(COLOUR.shape, bool)
    mask[:8, :, 1] = True
    first = np.dstack([GREY, GREY, noisy[..., 2]])
    result = bd.refine(noisy, first, mask=mask, strength=0, effort="fast")
    assert np.allclose(result, np.where(mask, noisy, first), atol=1e-6)


def test_a_first_stage_that_takes_only_colour_still_gets_it():
    layer = torch.nn.Conv2d(3, 3, 1, bias=False)
    layer.weight.data = torch.eye(3)[..., None, None]
    _, report = boost(fluorescence()[1], lambda x, _: layer(x), channel_axis=0, full_output=True)
    assert len(report.frames) == 1


@pytest.mark.parametrize("phase", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_mosaic_improves_and_keeps_its_colour(phase):
    clean, noisy = mosaic(128, *phase)
    result = boost(noisy)
    assert psnr(clean, result) > psnr(clean, noisy) + 2
    for site in (np.s_[y::2, x::2] for y in (0, 1) for x in (0, 1)):
        assert result[site].mean() == pytest.approx(clean[site].mean(), rel=0.01)


def test_a_mosaics_sites_share_one_noise_model():
    clean, noisy = mosaic(256, 1, 0)
    fitted = bd.fit(noisy, boost(noisy), effort="fast")
    assert fitted.noise.deviation(clean) == pytest.approx(clean.mean() ** 0.5, rel=0.15)


@pytest.mark.parametrize(
    "pattern",
    [0, np.resize([0.1, -0.1], 96), np.resize([0.1, -0.1], (96, 1)), with_noise(np.zeros(96))],
    ids=["none", "columns", "rows", "random columns"],
)
def test_stripes_are_no_mosaic(pattern):
    assert parts(with_noise(GREY + pattern, 0.02)[None]) == [Part(0)]


@pytest.mark.parametrize(
    "clean",
    [np.indices((96, 96)).sum(0) % 2, np.tile([[0.125, 0.625], [0.875, 0.375]], (48, 48)) < GREY],
    ids=["checkerboard", "halftone"],
)
def test_fine_graphics_come_to_no_harm(clean):
    clean = 0.2 + 0.6 * clean
    noisy = with_noise(clean, 0.05)
    assert psnr(clean, boost(noisy)) > psnr(clean, noisy)


@pytest.mark.parametrize(
    "alpha",
    [np.ones((96, 96)), np.tile(np.linspace(0, 1, 96), (96, 1)), 0.5 * (GREY > 0.5)],
    ids=["opaque", "ramp", "cut-out"],
)
@pytest.mark.parametrize("image", [GREY, COLOUR], ids=["grey", "colour"])
def test_an_array_with_alpha_is_denoised_as_a_pil_image_is(image, alpha):
    noisy = as_bytes(np.dstack([with_noise(image), alpha])[:64, :64])
    result = boost(noisy)
    assert np.array_equal(result, boost(Image.fromarray(noisy)))
    assert np.array_equal(result[..., -1], noisy[:64, :64, -1])


@pytest.mark.parametrize("photons", [0.01, 1, 1000])
def test_a_fourth_fluorescence_channel_is_no_alpha(photons):
    fourth = np.random.default_rng(0).poisson(photons * GREY)
    assert parts(np.concatenate([fluorescence()[1], [fourth]])) == list(map(Part, range(4)))
