"""The options of `refine`, and its errors."""

import numpy as np
import pytest
import torch

import boostdenoise as bd
from boostdenoise.errors import InputError, PreprocessorError
from support import SIGMA, as_bytes, blur, photograph, with_noise

CLEAN = photograph()
NOISY = with_noise(CLEAN)
FIRST = blur(NOISY)


def test_strength_blends_from_the_first_stage():
    none, half, full = (
        bd.refine(NOISY, FIRST, SIGMA, strength=s, effort="fast") for s in (0, 0.5, 1)
    )
    assert np.allclose(none, FIRST, atol=1e-6)
    assert np.allclose(half, (FIRST + full) / 2, atol=1e-6)


@pytest.mark.parametrize("colour", [False, True])
def test_grain_puts_back_luminance_noise_and_no_colour_noise(colour):
    noisy = with_noise(photograph(48, colour))
    smooth, grainy = (bd.boost(noisy, grain=grain, effort="fast") for grain in (0, 0.4))
    removed = (noisy - smooth) @ [[0.299], [0.587], [0.114]] if colour else noisy - smooth
    assert np.allclose(grainy - smooth, 0.4 * removed, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((NOISY, FIRST[1:]), {}, "shape"),
        ((NOISY, FIRST + np.inf), {}, "preprocessed holds NaN or infinity"),
        ((NOISY, FIRST, 25), {}, "own units"),
        ((as_bytes(NOISY), FIRST, SIGMA), {}, "own units"),
        ((NOISY, FIRST, -1), {}, "not negative"),
        ((NOISY, FIRST, [0.1, 0.2]), {}, "2 values of sigma"),
        ((NOISY, FIRST * 255), {}, "not on the scale"),
        ((NOISY * 255, FIRST), {}, "not on the scale"),
        ((NOISY, FIRST * 2 - 1), {}, "not on the scale"),
        ((NOISY[0], FIRST[0]), {}, "height and a width"),
        (("photo.png", FIRST), {}, "denoise_files"),
        ((torch.zeros(9, 9, 3), None), {}, "channel_axis"),
        ((torch.eye(9).to_sparse(), None), {}, "cannot be read as an array"),
        ((NOISY, FIRST), {"fine_tune": "no"}, "True or False"),
        ((NOISY, FIRST), {"effort": "most"}, "effort is one of"),
        ((NOISY, FIRST), {"method": "other"}, "method is"),
        ((NOISY, FIRST), {"strength": 2}, "strength"),
        ((NOISY, FIRST), {"dtype": "int16"}, "floats"),
        ((NOISY, FIRST), {"device": "abacus"}, "not usable"),
        ((NOISY, FIRST), {"data_range": 0}, "data_range"),
        ((NOISY, FIRST, "much"), {}, "sigma must be"),
        ((NOISY, FIRST, NOISY[1:]), {}, "sigma has shape"),
        ((NOISY, FIRST, -abs(NOISY)), {}, "not negative"),
        (([NOISY, NOISY[1:]], None), {}, "different sizes"),
        ((NOISY, FIRST), {"mask": NOISY}, "booleans"),
        ((NOISY, FIRST), {"mask": NOISY[1:] > 0}, "mask has shape"),
        ((NOISY, FIRST), {"out": np.empty((9, 9))}, "out must be"),
        ((NOISY, FIRST), {"out": np.empty(NOISY.shape, "u1")}, "out must have"),
        ((NOISY, FIRST), {"out": np.broadcast_to(0.0, NOISY.shape)}, "writable"),
        ((NOISY, FIRST), {"out": NOISY.copy(), "dtype": "f8"}, "Leave dtype out"),
        ((NOISY, FIRST), {"refiner": "scope.safetensors"}, "FittedRefiner.load"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        bd.refine(*arguments, **options)


@pytest.mark.parametrize(
    "option",
    [
        *("sigma", "mask", "method", "effort", "strength", "grain", "preprocessor", "refiner"),
        *("data_range", "channel_axis", "sequence_axis", "dtype", "out", "seed", "device"),
    ],
)
@pytest.mark.parametrize("value", ["foo", -1.5, np.nan, [1, 2, 3], {}, np.ones(2) * -1, 1j])
def test_no_wrong_option_raises_a_foreign_error(option, value):
    with pytest.raises(bd.BoostDenoiseError):
        bd.refine(NOISY, FIRST, **{option: value})


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (lambda x, sigma: x[..., 1:], "returned shape"),
        (lambda x, sigma: x * np.nan, "NaN"),
        (lambda x, sigma: x.numpy(), "not a tensor"),
        (torch.nn.Conv2d(1, 1, 1), "wrap"),
        ("dncnn", "adapters.load"),
    ],
)
def test_a_faulty_first_stage_is_named(stage, message):
    with pytest.raises(PreprocessorError, match=message):
        bd.boost(NOISY, stage, SIGMA, device="cpu")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bd.estimate_noise(NOISY, mask=NOISY < 9), "Every pixel is masked"),
        (lambda: bd.fit(NOISY * np.nan), "Every pixel is masked"),
        (lambda: bd.preview(NOISY, None, FIRST), "both results"),
        (lambda: bd.adapters.wrap(abs, value_range=255), "black, white"),
        (lambda: bd.adapters.wrap(abs, multiple="8"), "positive multiple"),
        (lambda: bd.adapters.load(["dncnn"]), "Choose from"),
        (lambda: bd.adapters.load("dncnn", 25), "no weights at"),
    ],
)
def test_the_other_functions_name_a_cause_too(call, message):
    with pytest.raises(bd.BoostDenoiseError, match=message):
        call()
