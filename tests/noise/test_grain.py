"""Noise that the bundled network does not know is recognised, and fine-tuned on."""

from functools import partial

import noises
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import boostdenoise as bd
from boostdenoise.stage_two.adapt import unfamiliar_traits
from support import photograph, psnr

CLEAN = photograph(256)


@pytest.mark.parametrize(
    ("kind", "trait"),
    [
        (noises.smear, "drawn out along the columns"),
        (partial(noises.smear, lengths=(0, 0.7)), "drawn out along the rows"),
        (noises.long_streaks, "drawn out along the rows"),
        (noises.diagonal, "° to the rows"),
        (noises.sharpened, "weaker at coarse scales"),
        (noises.log_speckle, "skewed towards dark values"),
        (noises.heavy_tails, "heavy-tailed"),
    ],
)
def test_an_unfamiliar_trait_is_named(kind, trait):
    noisy = kind(CLEAN, np.random.default_rng(0))
    model = bd.estimate_noise(noisy)
    [found] = unfamiliar_traits(model)
    assert trait in found
    assert model.deviation() == pytest.approx(np.std(noisy - CLEAN), rel=0.2)
    assert bd.NoiseModel.from_json(model.to_json()) == model


@pytest.mark.parametrize(
    "kind", [noises.white, noises.photons, noises.speckle, partial(noises.smear, lengths=0.7)]
)
@pytest.mark.parametrize("clean", [CLEAN, 0.15 + 0.05 * CLEAN], ids=["plain", "dim"])
def test_familiar_noise_has_none(kind, clean):
    assert not unfamiliar_traits(bd.estimate_noise(kind(clean, np.random.default_rng(0))))


def test_fine_tuning_pays_and_a_fit_carries_it_to_later_images(tmp_path):
    rng = np.random.default_rng(0)
    bd.fit(noises.diagonal(CLEAN, rng)).save(tmp_path / "instrument.safetensors")
    refiner = bd.FittedRefiner.load(tmp_path / "instrument.safetensors")

    later = photograph(160, colour=True).mean(2)
    noisy = noises.diagonal(later, rng)
    tuned, report = bd.boost(noisy, full_output=True)
    fitted, fitted_report = bd.boost(noisy, refiner=refiner, full_output=True)
    assert "drawn out" in report.tuning
    assert report.steps > 0 == fitted_report.steps
    assert psnr(later, tuned) > psnr(later, bd.boost(noisy, fine_tune=False)) + 1
    assert psnr(later, tuned) > psnr(later, gaussian_filter(noisy, 1.5)) + 1
    assert psnr(later, fitted) > psnr(later, tuned) - 0.3


def test_speckle_that_is_coarser_in_tissue_than_in_the_background_goes():
    rng = np.random.default_rng(0)
    echo = 10 ** gaussian_filter(CLEAN, (1, 2.5)) * (np.abs(np.arange(256) - 110) < 55)[:, None]

    def field(blur):
        return noises.shaped(gaussian_filter(rng.normal(size=(2, 256, 256)), (0, blur, blur)), 1)

    scans = [
        0.25 + 0.1 * np.log(np.square(echo * field(0.9) + field(0.3)).sum(0)) for _ in range(30)
    ]
    clean, noisy = np.mean(scans[1:], 0), scans[0]
    assert psnr(clean, bd.boost(noisy)) > psnr(clean, bd.boost(noisy, fine_tune=False)) + 1.5
