import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import boostdenoise as bd
from boostdenoise.arrays.pairing import check_same_picture, preprocessed_units
from boostdenoise.arrays.scale import Scale
from boostdenoise.errors import InputError
from support import blur, photograph, with_noise

CLEAN = photograph(128)
NOISY, FLAT = with_noise(CLEAN), np.full_like(CLEAN, 0.5)
ROWS, COLUMNS = np.indices(CLEAN.shape)
WAVY = with_noise(FLAT + 0.1 * np.sin(0.9 * COLUMNS + 0.35 * ROWS), 0.02)
CHECKS = with_noise((ROWS + COLUMNS) % 2, 0.02)
DRAW = np.random.default_rng(1).random(CLEAN.shape)
SALTED = np.where(DRAW < 0.1, DRAW < 0.05, with_noise(FLAT, 0.01))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (np.fliplr, "flipped left to right"),
        (np.flipud, "flipped upside down"),
        (lambda image: np.rot90(image, 1), "rotated by 90° anticlockwise"),
        (lambda image: np.rot90(image, 2), "rotated by 180°"),
        (lambda image: np.rot90(image, 3), "rotated by 90° clockwise"),
        (lambda image: image.swapaxes(0, 1), "transposed"),
        (lambda image: np.roll(image, 1, 1), "shifted by 0 rows and 1 columns"),
        (lambda image: np.roll(image, (-12, 5), (0, 1)), "shifted by -12 rows and 5 columns"),
        (lambda image: image[..., ::-1], "swapped, to the order BGR"),
        (lambda image: image[..., [1, 2, 0]], "swapped, to the order GBR"),
    ],
)
@pytest.mark.parametrize("side", [48, 128])
def test_another_picture_is_refused_with_its_cause(fault, message, side):
    noisy = with_noise(photograph(side, colour=True))
    with pytest.raises(InputError, match=message):
        bd.refine(noisy, fault(blur(noisy)))


def test_planes_in_another_order_are_refused():
    noisy = with_noise(np.stack([CLEAN, data.camera()[300:428, 200:328] / 255]), 0.03)
    with pytest.raises(InputError, match="another picture"):
        bd.refine(noisy, ndimage.gaussian_filter(noisy[::-1], (0, 1, 1)))


LEGITIMATE = {
    "identity": (NOISY, NOISY),
    "heavy noise": (with_noise(CLEAN, 1), CLEAN),
    "heavy blur": (NOISY, ndimage.gaussian_filter(NOISY, 10)),
    "flat": (with_noise(FLAT), blur(with_noise(FLAT))),
    "flat, from other frames": (with_noise(FLAT), blur(with_noise(FLAT, seed=1))),
    "symmetric": (with_noise((CLEAN + CLEAN.T) / 2), (CLEAN + CLEAN.T) / 2),
    "half a pixel off": (NOISY, ndimage.median_filter(NOISY, 2)),
    "half a pixel off a wave": (WAVY, ndimage.uniform_filter(WAVY, 4)),
    "blurred checks": (CHECKS, 0.5 + 0.03 * (CHECKS - 0.5)),
    "a magnitude image's floor removed": (
        np.hypot(with_noise(0.2 * CLEAN, 0.3), with_noise(0 * CLEAN, 0.3, seed=1)),
        0.2 * CLEAN,
    ),
    "blind spot": (
        with_noise(FLAT),
        ndimage.convolve(with_noise(FLAT), np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 4),
    ),
    "inpainting": (with_noise(CLEAN, 0.02) * (DRAW < 0.1), blur(CLEAN)),
    "impulses": (np.where(DRAW < 0.6, DRAW < 0.3, NOISY), blur(CLEAN)),
    "impulses smeared": (SALTED, ndimage.uniform_filter(SALTED, 4)),
    "destriping": (NOISY + with_noise(np.zeros(128), 0.3), CLEAN),
    "single photons": (1.0 * (DRAW < 0.1 * CLEAN), 0.1 * CLEAN),
}


@pytest.mark.parametrize("name", LEGITIMATE)
def test_a_legitimate_first_stage_passes(name):
    noisy, first = ([image[None]] for image in LEGITIMATE[name])
    units = preprocessed_units(noisy, first, None)
    assert units == Scale(0, 1)
    check_same_picture(noisy, first, units)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("name", ["single photons", "inpainting"])
def test_units_are_read_where_most_values_are_zero(name, white):
    noisy, first = (
        image[None] * (255 if name == "inpainting" else 1) for image in LEGITIMATE[name]
    )
    counts = noisy.clip(0, 255).astype("u1")
    assert preprocessed_units([counts], [first / white], None) == Scale(0, white)
