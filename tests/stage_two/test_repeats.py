"""Fine-tuning on repeated structure: when it runs, what it adds, and its guard."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import boostdenoise as bd
from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.synthesis import add_noise
from boostdenoise.stage_two.corrector import Corrector, train_corrector
from boostdenoise.stage_two.crops import CropSampler
from boostdenoise.stage_two.guard import Guard
from boostdenoise.stage_two.recurrence import recurrence
from support import SIGMA, WALLPAPER, as_batch, photograph, psnr, with_noise

NOISE = bd.NoiseModel.white(SIGMA)
NETWORK = bd.adapters.load("utransformer", device="cpu")


def sampler(noisy, estimate, noise=NOISE, seed=0):
    return CropSampler(noisy, estimate, (estimate - box_blur(estimate, 1)).square(), noise, seed)


def gain_by_tuning(clean):
    tuned, report = bd.boost(with_noise(clean), sigma=SIGMA, full_output=True)
    untuned, off = bd.boost(with_noise(clean), sigma=SIGMA, fine_tune=False, full_output=True)
    assert (off.steps, off.tuning) == (0, "not run: it is switched off")
    return psnr(clean, tuned) - psnr(clean, untuned), report


def test_it_does_not_run_where_there_is_little_to_learn():
    gain, report = gain_by_tuning(data.astronaut()[:195, 150:345, 1] / 255)
    assert (gain, report.steps) == (0, 0)
    assert report.tuning.startswith("not run: the bundled network knows this noise")


def test_it_pays_where_structure_repeats():
    gain, report = gain_by_tuning(WALLPAPER)
    assert gain > 0.2
    assert report.accepted > 0.3
    assert report.tuning == "ran: the image repeats itself"


def test_it_pays_on_a_motif_beyond_the_extensions_reach():
    gain, report = gain_by_tuning(
        np.tile(0.5 + 0.6 * (data.gravel()[:70, :70] / 255 - 0.5), (4, 4))
    )
    assert report.steps > 20
    assert gain > 0.1


def test_it_does_not_run_after_a_first_stage_that_knows_more():
    clean = photograph(128)
    refined, report = bd.refine(with_noise(clean), clean, SIGMA, effort="best", full_output=True)
    assert report.steps == 0
    assert psnr(clean, refined) > 55


def test_a_result_that_is_mostly_the_first_stages_takes_only_part_of_the_correction():
    noisy = with_noise(WALLPAPER)
    strong = bd.boost(noisy, sigma=SIGMA, fine_tune=False)
    refined, report = bd.refine(noisy, strong, SIGMA, full_output=True)
    assert 0 < report.accepted < 0.41
    assert psnr(WALLPAPER, refined) > psnr(WALLPAPER, strong)


@given(st.integers(0, 99), st.integers(64, 300), st.floats(0.1, 10), st.floats(-1, 1))
def test_only_a_repeated_texture_recurs_at_any_scale_and_offset(seed, height, scale, offset):
    def measure(texture):
        image = as_batch(scale * texture + offset)
        return recurrence(sampler(image, image, NOISE.amplified(scale), seed), seed)

    gravel = data.gravel()[:height, :256] / 255
    assert measure(0 * gravel) == pytest.approx(0, abs=1e-3)
    assert measure(gravel) < 0.5 * measure(np.tile(gravel[:, :40], 7))


@pytest.mark.parametrize("told", [0.8, 1, 1.2])
@pytest.mark.parametrize("fault", [0.7, 1.3])
@pytest.mark.parametrize("share", [0, 1])
def test_the_guard_lets_no_harm_through(share, fault, told):
    clean, noise = photograph(256), NOISE.amplified(told)
    noisy = as_batch(with_noise(clean))
    estimate = NETWORK(noisy, NOISE)
    broken = Corrector(copy.deepcopy(NETWORK))
    broken.network.head.weight *= fault
    step = Guard(NETWORK, sampler(noisy, estimate, noise), 0).step(broken, share)
    corrected = broken(estimate, noisy, noise)
    assert psnr(clean, corrected[0, 0]) < psnr(clean, estimate[0, 0]) - 0.5
    assert psnr(clean, estimate.lerp(corrected, step)[0, 0]) > psnr(clean, estimate[0, 0]) - 0.05


def test_training_never_scores_the_held_out_cells():
    index = torch.arange(200 * 150.0).view(1, 1, 200, 150)
    crops = sampler(index, index)
    _, held, is_held = crops.held_out_crops()
    _, trained, counted = crops.training_crops(300, np.random.default_rng(0))
    assert is_held.any()
    assert not torch.isin(trained[counted], held[is_held]).any()


def test_the_held_out_cells_do_not_depend_on_the_estimate():
    noisy = as_batch(with_noise(photograph(256)))
    one, other = (sampler(noisy, box_blur(noisy, radius)) for radius in (1, 5))
    assert torch.equal(one.held_out_crops()[0], other.held_out_crops()[0])


def test_tuning_leaves_the_starting_network_alone():
    noisy, before = as_batch(with_noise(photograph(64))), copy.deepcopy(NETWORK.state_dict())
    tuned = train_corrector(NETWORK, [sampler(noisy, box_blur(noisy, 1))], 2, 0).network
    assert all(torch.equal(value, before[name]) for name, value in NETWORK.state_dict().items())
    assert not torch.equal(tuned.head.weight, NETWORK.head.weight)


def test_sand_is_not_taken_for_more_noise():
    clean = with_noise(0.3 * photograph(192) + 0.3, 0.33 * SIGMA, seed=1)
    refined, report = bd.boost(with_noise(clean), sigma=NOISE, full_output=True)
    assert psnr(clean, refined) > psnr(clean, report.preprocessed) - 0.05


def test_understated_coarse_noise_does_no_harm():
    clean = photograph(192)
    true, told = (
        replace(bd.NoiseModel.white(sigma), spectrum=(spectrum,))
        for sigma, spectrum in ((0.05, (8, 7, 4, 2, 1, 0.5)), (0.033, (3, 3, 2.6, 2, 1, 0.5)))
    )
    noisy = add_noise(as_batch(clean), true, torch.Generator().manual_seed(0))[0, 0].numpy()
    refined, report = bd.boost(noisy, sigma=told, full_output=True)
    assert psnr(clean, refined) > psnr(clean, report.preprocessed) - 0.05
