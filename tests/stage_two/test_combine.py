"""How far stage two leaves first stages of each kind."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import restoration

import boostdenoise as bd
from boostdenoise.arrays.filters import box_blur
from boostdenoise.noise.patterns import Cleared
from boostdenoise.stage_two.combine import _without_spikes
from boostdenoise.stage_two.effort import EFFORTS, Effort
from boostdenoise.stage_two.estimate import estimate
from boostdenoise.stage_two.evidence import evidence
from boostdenoise.stage_two.share import judge
from support import SIGMA, WALLPAPER, as_batch, blur, photograph, psnr, with_noise

CLEAN = photograph(160)
NOISY = with_noise(CLEAN)
NOISE = bd.NoiseModel.white(SIGMA)
NETWORK = bd.adapters.load("utransformer", device="cpu")
with torch.no_grad():
    OURS = estimate(None, Cleared(as_batch(NOISY), NOISE), EFFORTS["balanced"])


def network(image, sigma):
    return NETWORK(as_batch(image), sigma)[0, 0].numpy()


def visible_fault(*images):
    return sum(evidence(*images)[:2])


def gain(first, clean=CLEAN, noisy=NOISY, **options):
    refined, report = bd.refine(noisy, first, SIGMA, full_output=True, **options)
    return psnr(clean, refined) - psnr(clean, first), report.first_stage_share


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize(
    "stage",
    [
        lambda x: x,
        blur,
        lambda x: restoration.denoise_tv_chambolle(x, weight=0.3),
        lambda x: 0.8 * network(x, SIGMA) + 0.2 * x,
        lambda x: blur(network(x, SIGMA)),
    ],
    ids=["none", "blur", "total variation", "too weak", "too strong"],
)
def test_a_first_stage_with_plain_faults_is_left(stage, effort):
    refined, report = bd.refine(NOISY, stage(NOISY), SIGMA, effort=effort, full_output=True)
    assert report.first_stage_share < 0.05
    assert psnr(CLEAN, refined) > psnr(CLEAN, bd.boost(NOISY, sigma=SIGMA, effort=effort)) - 0.03


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize("frames", [2, 4, 30])
def test_a_first_stage_that_had_several_frames_is_kept(frames, effort):
    mean = np.mean([with_noise(CLEAN, seed=seed) for seed in range(frames)], 0)
    gained, share = gain(network(mean, SIGMA / frames**0.5), effort=effort)
    assert gained > -0.05
    assert share > 0.85


@pytest.mark.parametrize("less", [0.5, 0.7])
def test_a_near_first_stage_with_another_source_is_kept(less):
    first = network(with_noise(WALLPAPER, less * SIGMA), less * SIGMA)
    assert gain(first, WALLPAPER, with_noise(WALLPAPER), fine_tune=False)[0] > -0.05
    assert gain(network(with_noise(CLEAN, less * SIGMA), less * SIGMA))[0] > -0.05


def test_a_stronger_network_keeps_most_of_the_say_and_does_not_lose():
    with torch.no_grad():  # Moved off our networks' grid, so that its errors are its own.
        shifted = estimate(None, Cleared(as_batch(NOISY[3:, 5:]), NOISE), Effort(views=4)).best
    gained, share = gain(shifted[0, 0].numpy(), CLEAN[3:, 5:], NOISY[3:, 5:])
    assert gained > -0.02
    assert share > 0.5


def test_a_peer_gets_the_improvement_that_it_lacks():
    noisy = with_noise(WALLPAPER)
    first = network(noisy[::-1].copy(), SIGMA)[::-1]
    refined = bd.refine(noisy, first, SIGMA, fine_tune=False)
    assert psnr(WALLPAPER, refined) > psnr(WALLPAPER, first) + 1


@given(st.floats(0.5, 1), st.floats(0.01, 100), st.floats(-10, 10))
def test_both_faults_show_at_any_size_scale_and_offset(amount, scale, offset):
    noisy, ours = (scale * (image + offset) for image in (as_batch(NOISY), OURS.best))
    for faulty in (noisy, box_blur(ours, 2)):
        fault = visible_fault(ours.lerp(faulty, amount), ours, noisy, NOISE.amplified(scale))
        opposite = visible_fault(ours.lerp(faulty, -amount), ours, noisy, NOISE.amplified(scale))
        assert fault > 0.4
        assert opposite < -0.4


def test_noise_that_is_left_only_on_detail_is_a_fault():
    detail = box_blur((OURS.best - box_blur(OURS.best, 2)).abs(), 3)
    first = OURS.best.lerp(as_batch(NOISY), 0.6 * (detail > detail.median()))
    assert judge(first, OURS, as_batch(NOISY), NOISE).share < 0.05


def verdict(first):
    return judge(first, OURS, as_batch(NOISY), NOISE)


def own_errors(size):
    """Without any fault's look, and `size` times as large as our own doubt in energy."""
    errors = torch.randn(OURS.best.shape, generator=torch.Generator().manual_seed(1))
    return errors * (size * OURS.repetition.doubt) ** 0.5


def test_lacking_our_improvement_counts_as_a_fault():
    first = OURS.best + own_errors(6)
    assert verdict(first).share > 0.95
    assert verdict(first - OURS.repetition.improvement).share < 0.8
    far = OURS.best + own_errors(30)
    assert verdict(far - OURS.repetition.improvement).share > verdict(far).share - 0.05


def test_a_first_stage_that_differs_between_large_blocks_is_held_to_know_more():
    other = torch.randn(1, 1, 160, 160, generator=torch.Generator().manual_seed(2)) * SIGMA
    first = OURS.best.lerp(box_blur(OURS.best, 1), 0.1) + own_errors(6)
    informed = first + 0.8 * box_blur(box_blur(other, 5), 5)
    assert verdict(informed).share > verdict(first).share + 0.25


def test_a_first_stage_that_differs_in_every_pixel_is_held_to_know_more():
    checks = (torch.arange(160) + torch.arange(160)[:, None]) % 2 - 0.5
    first = OURS.best - OURS.repetition.improvement + 2 * SIGMA * checks
    assert verdict(first).share == 1
    assert verdict(first).lacking < 0.75


def test_a_first_stage_with_plain_faults_is_left_however_odd_it_is():
    assert verdict(box_blur(box_blur(OURS.best, 12), 12)).share < 0.05


def test_the_step_from_a_strong_network_is_neither_nothing_nor_most_of_the_way():
    sharper, smoother = (OURS.best.lerp(box_blur(OURS.best, 1), by) for by in (-0.05, 0.05))
    assert verdict(sharper).share == pytest.approx(0.9)
    assert verdict(smoother).share == pytest.approx(0.5)


def test_a_near_first_stage_is_strong_only_if_it_has_our_improvement():
    first = OURS.best + own_errors(2)
    assert verdict(first).strong == 1
    assert verdict(first - OURS.repetition.improvement).strong == 0


def test_an_excess_of_our_improvement_does_not_excuse_plain_faults():
    assert verdict(box_blur(OURS.best, 1) + 4 * OURS.repetition.improvement).share < 0.05


def test_a_strong_network_is_the_pilot_for_mending_its_own_errors():
    noisy = with_noise(WALLPAPER)
    ours = bd.boost(noisy, sigma=SIGMA, fine_tune=False)
    errors = np.random.default_rng(1).normal(0, 0.06 * SIGMA, ours.shape).astype(np.float32)
    refined, report = bd.refine(noisy, ours + errors, SIGMA, fine_tune=False, full_output=True)
    left = np.vdot(refined - ours, errors) / np.vdot(errors, errors)
    assert left < 0.8 * report.first_stage_share


def test_a_first_stage_that_knows_more_still_gets_the_improvement_that_it_lacks():
    clean = np.hstack([CLEAN, WALLPAPER[:160, :64]])
    noisy = with_noise(clean)
    first = network((noisy + with_noise(clean, seed=1)) / 2, SIGMA / 2**0.5)
    gained, share = gain(first, clean, noisy, fine_tune=False)
    assert share > 0.8
    assert gained > 0.1


def test_a_featureless_image_gives_no_evidence():
    noisy, ours = as_batch(with_noise(0 * CLEAN)), as_batch(0 * CLEAN)
    assert abs(visible_fault(ours.lerp(noisy, 1e-3), ours, noisy, NOISE)) < 0.1


def test_clipping_the_first_stage_is_not_taken_for_lost_detail():
    noisy, ours = as_batch(NOISY) + 0.35, OURS.best + 0.35
    assert abs(visible_fault(ours.clamp(max=1), ours, noisy, NOISE)) < 0.05


def test_hiding_spikes_keeps_the_first_stages_clipping_in_sight():
    noisy = as_batch(NOISY) + 0.35
    first, spikes = (OURS.best + 0.35).clamp(max=1), noisy > noisy.quantile(0.999)
    assert _without_spikes(first, Cleared(noisy, NOISE, spikes)).max() == 1


def test_similar_patches_add_no_noise_to_a_flat_area():
    flat = np.full((128, 128), 0.5, np.float32)
    refined, report = bd.boost(with_noise(flat), sigma=SIGMA, full_output=True)
    assert psnr(flat, refined) > psnr(flat, report.preprocessed)


def test_a_first_stage_is_kept_where_there_is_no_noise():
    assert np.allclose(bd.refine(CLEAN, blur(CLEAN), 0), blur(CLEAN), atol=1e-6)


def test_probing_finds_a_fault_that_does_not_show():
    def stage(image, sigma):  # Too sharp, which looks like knowing more.
        result = NETWORK(image, sigma)
        return result.lerp(box_blur(result, 1), -0.7)

    first = stage(as_batch(NOISY), SIGMA)[0, 0].numpy()
    (seen, _), (probed, share) = gain(first), gain(first, preprocessor=stage)
    assert probed > seen + 0.3
    assert share < 0.3


def test_a_preprocessor_that_does_not_give_preprocessed_is_named_and_not_used():
    first = network(NOISY, SIGMA)
    with pytest.warns(bd.BoostDenoiseWarning, match="does not give preprocessed"):
        refined = bd.refine(NOISY, first, SIGMA, preprocessor=lambda image, sigma: image)
    assert np.array_equal(refined, bd.refine(NOISY, first, SIGMA))


@pytest.mark.parametrize("told", [0.4, 3])
def test_a_refuted_sigma_gives_a_warning_and_a_safe_result(told):
    first = network(NOISY, SIGMA)
    with pytest.warns(bd.BoostDenoiseWarning, match="sigma"):
        refined = bd.refine(NOISY, first, told * SIGMA)
    assert psnr(CLEAN, refined) > psnr(CLEAN, first) - 0.02
