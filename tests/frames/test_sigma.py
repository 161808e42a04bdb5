from functools import partial

import numpy as np
import pytest

import boostdenoise as bd
from boostdenoise.errors import InputError
from support import as_bytes, photograph, psnr, with_noise

boost = partial(bd.boost, effort="fast")
GREY, COLOUR = photograph(64), photograph(64, colour=True)
LEVELS = [0.03, 0.08, 0.15]


@pytest.mark.parametrize("form", [float, bd.NoiseModel.white])
def test_each_colour_can_have_its_own_noise(form):
    _, report = boost(with_noise(COLOUR, LEVELS), sigma=list(map(form, LEVELS)), full_output=True)
    assert len(report.frames) == 1
    assert np.sqrt(report.noise.variance)[:, 0] == pytest.approx(LEVELS)


def test_each_other_channel_can_have_its_own_model():
    models = [bd.NoiseModel.white(0.05), bd.NoiseModel.poisson_gaussian(0.01)]
    noisy = np.dstack([with_noise(GREY, 0.05), np.random.default_rng(0).poisson(100 * GREY) / 100])
    _, report = boost(noisy, sigma=models, full_output=True)
    assert [frame.noise for frame in report.frames] == models


@pytest.mark.parametrize("clean", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_map_of_deviations_beats_their_mean(clean):
    deviations = np.tile(np.linspace(0.02, 0.2, 64), (64, 1))
    noisy = with_noise(clean, deviations if clean.ndim == 2 else deviations[..., None])
    mapped, even = (boost(noisy, sigma=s) for s in (deviations, bd.NoiseModel.white(0.12)))
    assert psnr(clean, mapped) > psnr(clean, even) + 1


def test_a_map_needs_no_values_under_the_mask():
    noisy, deviations = with_noise(COLOUR, LEVELS), np.tile(LEVELS, (64, 64, 1))
    noisy[:5] = deviations[:5] = np.nan
    _, report = boost(noisy, sigma=deviations, full_output=True)
    assert np.sqrt(report.noise.variance)[:, 0] == pytest.approx(LEVELS, rel=1e-3)


@pytest.mark.parametrize("option", ["sigma", "refiner"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_model_or_refiner_in_other_units_is_refused(option, direction):
    counts = as_bytes(with_noise(GREY))
    learnt, later = (counts, counts / 255)[::direction]
    learn = bd.estimate_noise if option == "sigma" else partial(bd.fit, effort="fast")
    with pytest.raises(InputError, match="own units"):
        boost(later, **{option: learn(learnt)})


@pytest.mark.filterwarnings("error::boostdenoise.BoostDenoiseWarning")
def test_a_model_of_photons_in_other_units_is_doubted():
    noisy = np.random.default_rng(0).poisson(100 * GREY) / 100
    model = bd.NoiseModel.poisson_gaussian(0.01)
    boost(noisy, sigma=model)
    with pytest.warns(bd.BoostDenoiseWarning, match="own units"):
        boost(255 * noisy, sigma=model)


def test_a_colour_model_is_refused_for_grey():
    model = bd.NoiseModel((0,), tuple((level**2,) for level in LEVELS))
    with pytest.raises(InputError, match="other channels"):
        boost(with_noise(GREY), sigma=model)


def test_one_dark_plane_does_not_refute_a_series_sigma():
    stack = np.stack([np.eye(64, dtype="u1"), as_bytes(with_noise(GREY))])
    assert psnr(GREY, boost(stack, sigma=bd.NoiseModel.white(25))[1] / 255) > 26
