"""What is not noise stays: print, halftones, fences, blinds, texture and stars."""

import noises
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data

import boostdenoise as bd
from boostdenoise.stage_two.adapt import unfamiliar_traits
from support import as_bytes, photograph

SIDE = 192
Y, X = np.indices((SIDE, SIDE))
SCENE = photograph(SIDE)


def modules(size, across=True):
    """A code of square modules or, if they do not change `across`, of bars."""
    bits = np.random.default_rng(0).integers(0, 2, (SIDE, SIDE))
    return bits[Y // size, X // size * across].astype(float)


def halftone(period):
    screen = sum(np.cos(2 * np.pi * (X + sign * Y) / (1.41 * period)) for sign in (1, -1))
    return (0.5 + screen / 4 < SCENE).astype(float)


def page(size, letters=70):
    rng, paper = np.random.default_rng(0), Image.new("L", (SIDE, SIDE), 255)
    lines = ("".join(rng.choice(list("abcdefghij klmnop qrstu"), letters)) for _ in range(30))
    font = ImageFont.load_default(size)
    ImageDraw.Draw(paper).multiline_text((0, 0), "\n".join(lines), 0, font, spacing=1)
    return np.array(paper) / 255


def enlarged(image, factor):
    size = (round(SIDE * factor),) * 2
    return np.array(Image.fromarray(as_bytes(image)).resize(size))[:SIDE, :SIDE] / 255


GRAPHICS = {
    **{f"code {size}": modules(size) for size in (1, 2, 3, 8)},
    **{f"bars {size}": modules(size, across=False) for size in (1, 2, 5)},
    **{f"checks {size}": (Y // size + X // size) % 2.0 for size in (1, 2, 5)},
    **{f"halftone {period}": halftone(period) for period in (4, 7)},
    **{f"print {size}": page(size) for size in (7, 10, 16)},
    "blurred code": gaussian_filter(modules(4), 1),
    "dithered": np.array(Image.fromarray(as_bytes(SCENE)).convert("1"), float),
    "sinusoid": 0.5 + 0.4 * np.sin(0.9 * X + 0.3 * Y),
}
TEXTURES = {
    "blinds": np.where(Y % 8 < 3, 0.8, SCENE),
    "soft blinds": 0.35 + 0.15 * np.sin(0.8 * Y) * (X > 60) + 0.3 * SCENE,
    "fence": np.where(X % 7 < 2, 0.15, SCENE),
    "fence in perspective": 0.4 + 0.2 * np.sin(0.6 * X + 0.001 * X**2 + 0.1 * Y) + 0.2 * SCENE,
    "shutter": 0.3 + 0.3 * (Y * 0.137 % 1) + 0.1 * SCENE,
    "siding": 0.3 + 0.3 * np.random.default_rng(0).random(SIDE)[Y // 8] + 0.1 * SCENE,
    "column of print": 0.1 + 0.8 * page(7, letters=42),
    "brick": data.brick()[:SIDE, :SIDE] / 255,
    "gravel": data.gravel()[:SIDE, :SIDE] / 255,
    "stars": data.hubble_deep_field()[:SIDE, :SIDE].mean(2) / 255,
}


@pytest.mark.parametrize("name", GRAPHICS)
def test_a_clean_graphic_comes_back_as_it_was(name):
    clean = as_bytes(GRAPHICS[name])
    assert np.std(bd.boost(clean, effort="fast") - clean.astype(float)) < 1


@pytest.mark.parametrize(
    "graphic",
    [enlarged(modules(1), 1.5), enlarged(modules(1), 2.7), gaussian_filter(halftone(4), 0.6)],
)
def test_one_whose_strokes_are_too_fine_to_reach_their_tone_changes_little(graphic):
    clean = as_bytes(graphic)
    assert np.std(bd.boost(clean, effort="fast") - clean.astype(float)) < 0.05 * clean.std()


@pytest.mark.parametrize("name", ["code 2", "code 8", "bars 2", "halftone 4", "print 10"])
def test_the_noise_beneath_a_graphic_is_found(name):
    model = bd.estimate_noise(noises.white(GRAPHICS[name], np.random.default_rng(0), 0.02))
    assert not model.has_patterns
    assert model.effective_sigma() == pytest.approx(0.02, rel=0.4)


@pytest.mark.parametrize("name", TEXTURES)
def test_texture_under_familiar_noise_is_no_unfamiliar_noise(name):
    clean, rng = TEXTURES[name], np.random.default_rng(0)
    for noisy in (
        noises.white(clean, rng, 0.02),
        as_bytes(noises.white(clean, rng, 0.1)),
        noises.photons(clean, rng),
    ):
        model = bd.estimate_noise(noisy)
        assert (model.has_patterns, model.levels, unfamiliar_traits(model)) == (False, None, [])


def test_a_texture_that_comes_and_goes_is_not_correlated_noise():
    rng = np.random.default_rng(0)
    detail, strength = (
        noises.shaped(gaussian_filter(rng.normal(size=Y.shape), blur), 1) for blur in (0.7, 5)
    )
    noisy = noises.white(0.5 + 0.04 * detail * np.exp(0.7 * strength), rng, 0.01)
    assert bd.estimate_noise(noisy).effective_sigma() < 0.025


@pytest.mark.parametrize("blur", [0, 0.7])
def test_chroma_shows_the_noise_beneath_a_texture_of_luminance(blur):
    grass = gaussian_filter(data.grass()[:384:2, :384:2] / 255, 0.4)
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(SIDE, SIDE, 3)), (blur, blur, 0))
    noisy = grass[..., None] * SCENE[..., None] * [0.9, 1, 0.8] + noises.shaped(noise, 0.04)
    assert bd.estimate_noise(noisy).deviation(noisy) == pytest.approx(0.04, rel=0.12)
