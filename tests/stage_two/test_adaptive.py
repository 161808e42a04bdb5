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
from boostdenoise.stage_two.corrector import Corrector
from boostdenoise.stage_two.guard import Guard
from boostdenoise.stage_two.nonlocal_ridge import Search, _smallest, nonlocal_estimate
from boostdenoise.stage_two.recurrence import recurrence
from boostdenoise.stage_two.subject import Subject
from boostdenoise.stage_two.tuning import tune
from support import SIGMA, photograph, psnr, with_noise

NOISE = bd.NoiseModel.white(SIGMA)
NETWORK = bd.adapters.load("utransformer", device="cpu")
# A motif of high contrast, so that a first estimate keeps enough of it to find its repeats.
WALLPAPER = np.tile((data.camera()[150:163, 290:303] / 255).astype(np.float32), (15, 15))


def tensor(image):
    return torch.tensor(image)[None, None]


def test_similar_patches_improve_on_their_pilot():
    noisy = tensor(with_noise(WALLPAPER))
    pilot = NETWORK(noisy, NOISE)
    estimate = nonlocal_estimate(
        noisy, pilot, torch.full_like(noisy, SIGMA), NOISE, Search(24, 48, 6, 8)
    )
    assert psnr(WALLPAPER, estimate[0, 0]) > psnr(WALLPAPER, pilot[0, 0]) + 0.5


@given(st.integers(0, 99), st.integers(1, 8), st.sampled_from([8, 100, 12 * 32, 12 * 50]))
def test_buckets_find_the_nearest_patches_exactly(seed, count, candidates):
    distance = torch.randn(3, candidates, generator=torch.Generator().manual_seed(seed))
    found = distance.gather(1, _smallest(distance, count))
    assert torch.equal(found.sort().values, distance.sort().values[:, :count])


def test_fine_tuning_is_brief_where_there_is_little_to_learn():
    _, plain = bd.boost(
        with_noise(data.astronaut()[:195, 150:345, 1] / 255), sigma=SIGMA, full_output=True
    )
    _, repetitive = bd.boost(with_noise(WALLPAPER), sigma=SIGMA, full_output=True)
    assert 0 < 4 * plain.steps < repetitive.steps


def test_a_superior_first_stage_is_not_taken_for_repeated_structure():
    clean = photograph(192)
    superior = NETWORK(tensor(with_noise(clean, 0.7 * SIGMA)), 0.7 * SIGMA)[0, 0].numpy()
    refined, report = bd.refine(with_noise(clean), superior, SIGMA, full_output=True)
    assert report.steps < 10
    assert psnr(clean, refined) > psnr(clean, superior) - 0.05


def test_fine_tuning_pays_where_structure_repeats():
    noisy = with_noise(WALLPAPER)
    tuned, report = bd.boost(noisy, sigma=SIGMA, full_output=True)
    unfitted = bd.fit(noisy, sigma=SIGMA, effort="fast")
    untuned, untuned_report = bd.boost(noisy, refiner=unfitted, full_output=True)
    assert report.accepted > 0.3
    assert untuned_report.accepted == 0
    assert psnr(WALLPAPER, tuned) > psnr(WALLPAPER, untuned) + 0.2


def test_a_motif_with_a_long_period_is_fine_tuned_on():
    clean = np.tile(0.5 + 0.6 * (data.gravel()[:70, :70] / 255 - 0.5), (4, 4))
    noisy = with_noise(clean)
    tuned, report = bd.boost(noisy, sigma=SIGMA, full_output=True)
    untuned = bd.boost(noisy, refiner=bd.fit(noisy, sigma=SIGMA, effort="fast"))
    assert report.steps > 20
    assert psnr(clean, tuned) > psnr(clean, untuned) + 0.1


@given(st.integers(0, 99), st.integers(64, 300), st.floats(0.1, 10), st.floats(-1, 1))
def test_only_a_repeated_texture_recurs_at_any_scale_and_offset(seed, height, scale, offset):
    def measure(texture):
        image, noise = tensor(np.float32(scale * texture + offset)), NOISE.amplified(scale)
        return recurrence(Subject(image, image, box_blur(image, 1), noise, seed), seed)

    gravel = data.gravel()[:height, :256] / 255
    assert measure(0 * gravel) == pytest.approx(0, abs=1e-3)
    assert measure(gravel) < 0.5 * measure(np.tile(gravel[:, :40], 7))


@pytest.mark.parametrize("told", [0.8, 1, 1.2])
@pytest.mark.parametrize("fault", [0.7, 1.3])
@pytest.mark.parametrize("share", [0, 1])
def test_the_guard_lets_no_harm_through(share, fault, told):
    clean, noise = photograph(256), NOISE.amplified(told)
    noisy = tensor(with_noise(clean))
    estimate, plain = NETWORK(noisy, NOISE), NETWORK(noisy, noise)
    broken = Corrector(copy.deepcopy(NETWORK))
    broken.network.head.weight *= fault
    step = Guard(NETWORK, Subject(noisy, estimate, plain, noise, 0), noisy, 0).step(broken, share)
    corrected = broken(estimate, noisy, noise)
    assert psnr(clean, corrected[0, 0]) < psnr(clean, estimate[0, 0]) - 0.5
    assert psnr(clean, estimate.lerp(corrected, step)[0, 0]) > psnr(clean, estimate[0, 0]) - 0.05


def test_training_never_scores_the_held_out_cells():
    index = torch.arange(200 * 150.0).view(1, 1, 200, 150)
    subject = Subject(index, index, box_blur(index, 3), NOISE, 0)
    _, held, is_held = subject.held_out_crops()
    _, trained, counted = subject.training_crops(300, np.random.default_rng(0))
    assert is_held.any()
    assert not torch.isin(trained[counted], held[is_held]).any()


def test_the_held_out_cells_do_not_depend_on_the_estimate():
    noisy = tensor(with_noise(photograph(256)))
    one, other = (Subject(noisy, box_blur(noisy, r), noisy, NOISE, 0) for r in (1, 5))
    assert torch.equal(one.held_out_crops()[0], other.held_out_crops()[0])


def test_tuning_leaves_the_starting_network_alone():
    noisy, before = tensor(with_noise(photograph(64))), copy.deepcopy(NETWORK.state_dict())
    tuned = tune(NETWORK, [Subject(noisy, box_blur(noisy, 1), noisy, NOISE, 0)], 2, 0).network
    assert all(torch.equal(value, before[name]) for name, value in NETWORK.state_dict().items())
    assert not torch.equal(tuned.head.weight, NETWORK.head.weight)


def test_sand_is_not_taken_for_more_noise():
    clean = with_noise(0.3 * photograph(192) + 0.3, 0.33 * SIGMA, seed=1)
    refined, report = bd.boost(with_noise(clean), sigma=NOISE, full_output=True)
    assert psnr(clean, refined) > psnr(clean, report.preprocessed) - 0.05


def test_understated_coarse_noise_does_no_harm():
    clean = photograph(256)
    true, told = (
        replace(bd.NoiseModel.white(sigma), spectrum=(spectrum,))
        for sigma, spectrum in ((0.05, (8, 7, 4, 2, 1, 0.5)), (0.033, (3, 3, 2.6, 2, 1, 0.5)))
    )
    noisy = add_noise(tensor(clean), true, torch.Generator().manual_seed(0))[0, 0].numpy()
    refined, report = bd.boost(noisy, sigma=told, full_output=True)
    assert report.steps > 0
    assert psnr(clean, refined) > psnr(clean, report.preprocessed) - 0.05
