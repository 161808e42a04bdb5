from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage import color, data

import boostdenoise as bd
from boostdenoise.arrays import tiles
from boostdenoise.networks.saving import bundled
from boostdenoise.networks.utransformer import UTransformer
from boostdenoise.noise.patterns import Cleared
from boostdenoise.progress import unwatched
from boostdenoise.stage_two.adapt import Adaptation
from boostdenoise.stage_two.planes import Plane
from boostdenoise.stage_two.series import REACH, pooling
from boostdenoise.stage_two.series.alignment import nearest_planes
from boostdenoise.stage_two.series.flow import find_flow
from boostdenoise.stage_two.series.learning import learn_series_noise
from boostdenoise.stage_two.series.tuning import with_neighbours_as_targets
from support import SIGMA, as_bytes, photograph, psnr, with_noise

SCENE = (data.camera() / 255).astype(np.float32)
boost = partial(bd.boost, effort="fast")
one_by_one = partial(boost, sequence_axis=None)


def views(shifts, side=80, scene=SCENE):
    """The scene as a camera sees it from each ``(down, across)`` position."""
    moved = (ndimage.shift(scene, (-90 - y, -190 - x, 0)[: scene.ndim]) for y, x in shifts)
    return np.stack([image[:side, :side] for image in moved])


def lead(clean, noisy, sigma=SIGMA, **options):
    """Each plane's gain over denoising it alone."""
    results = (run(noisy, sigma=sigma, **options) for run in (boost, one_by_one))
    return np.array([psnr(c, a) - psnr(c, b) for c, a, b in zip(clean, *results, strict=True)])


def spot(centre, width=2, side=80):
    rows, columns = np.indices((side, side)) - np.reshape(centre, (2, 1, 1))
    return np.exp(-(rows**2 + columns**2) / (2 * width**2), dtype=np.float32)


def strength(change, shape):
    """How much of `shape` there is in `change`."""
    return float((change * shape).sum() / np.square(shape).sum())


DRIFT = views([(0.7 * step, 1.6 * step) for step in range(7)])
STILL = views([(0, 0)] * 7)
UNRELATED = np.stack(
    [
        color.rgb2gray(image)[100:180, 150:230]
        if image.ndim == 3
        else image[100:180, 150:230] / 255
        for image in (data.camera(), data.coffee(), data.brick(), data.chelsea(), data.moon())
    ]
).astype(np.float32)


@given(st.integers(1, 30), st.data())
def test_a_plane_draws_on_the_nearest_ones(count, draws):
    index = draws.draw(st.integers(0, count - 1))
    near = nearest_planes(index, count)
    assert near[0] == index
    assert len(set(near)) == min(count, 2 * REACH + 1)
    distances = sorted(abs(other - index) for other in range(count))
    assert [abs(other - index) for other in near] == distances[: len(near)]


def test_flow_finds_shifts_to_a_fraction_of_a_pixel():
    shifts = [(0, 0), (0.4, -1.3), (-21.5, 14.2)]
    planes = torch.tensor(views(shifts, 128))[:, None] / SIGMA
    found = find_flow(planes[:1], planes[1:])[..., 32:-32, 32:-32]
    assert (found + torch.tensor(shifts[1:]).flip(1)[..., None, None]).abs().mean() < 0.1


@pytest.mark.parametrize("sigma", [SIGMA, None], ids=["given", "unknown"])
def test_drift_is_followed(sigma):
    assert lead(DRIFT, with_noise(DRIFT), sigma).min() > 2


def test_colour_is_followed():
    clean = views([(step, 0.5 * step) for step in range(5)], 64, data.astronaut() / np.float32(255))
    assert lead(clean, with_noise(clean)).min() > 1.5


def test_hand_held_shifts_of_tens_of_pixels_are_followed():
    clean = views([(0, 0), (24.3, -17.5), (-30.2, 8.1), (11.6, 35.4), (-15.5, -28.8)], 176)
    assert lead(clean, with_noise(clean)).min() > 1.2


def test_tiles_follow_a_shift_that_is_larger_than_they_are(monkeypatch):
    for name in ("windows", "map_tiles"):
        monkeypatch.setattr(pooling, name, partial(getattr(tiles, name), tile=128))
    clean = np.stack([SCENE[100:180, left : left + 448] for left in (0, 64)])
    noisy = with_noise(clean)
    ours, alone = (run(noisy, sigma=SIGMA)[1, :, 64:-64] for run in (boost, one_by_one))
    assert psnr(clean[1, :, 64:-64], ours) > psnr(clean[1, :, 64:-64], alone) + 1


def test_local_motion_is_followed():
    rows, columns = np.indices((80, 80), float)
    bends = (step * np.sin(rows / 14) for step in range(-3, 4))
    clean = np.stack(
        [ndimage.map_coordinates(SCENE, [90 + rows, 190 + columns + b]) for b in bends]
    )
    assert lead(clean, with_noise(clean)).min() > 1.3


@pytest.mark.parametrize(
    "light", [[1, 0.8, 1.1, 0.7, 1, 0.85, 1.1], 0.88 ** np.arange(7)], ids=["flicker", "bleaching"]
)
def test_each_plane_keeps_its_own_brightness(light):
    clean = DRIFT * np.float32(light)[:, None, None]
    noisy = with_noise(clean)
    assert lead(clean, noisy).mean() > 2
    assert boost(noisy, sigma=SIGMA).mean((1, 2)) == pytest.approx(clean.mean((1, 2)), rel=0.02)


@pytest.mark.parametrize(("photons", "gain"), [(20, 1.7), (0.3, 0.5)])
def test_photon_counts_gain_and_keep_their_flux(photons, gain):
    clean = DRIFT.clip(0) * photons
    counts = np.random.default_rng(0).poisson(clean).astype(np.float32)
    assert lead(clean, counts, None).min() > gain
    assert boost(counts).mean((1, 2)) == pytest.approx(counts.mean((1, 2)), rel=0.001)


def test_sparse_counts_are_not_measured_by_their_differences():
    stars = sum(spot(place) for place in np.random.default_rng(0).uniform(0, 96, (12, 2)))
    clean = np.stack([0.02 + 30 * np.roll(stars, 4 * step, 1) for step in range(4)])
    _, report = boost(np.random.default_rng(0).poisson(clean), full_output=True)
    assert report.noise.gain == pytest.approx(1)


def test_clipped_shadows_are_not_lifted():
    clean = (DRIFT - 0.2).clip(0)
    result = boost(as_bytes(with_noise(clean)), sigma=25, dtype="float32")
    assert abs(result[clean == 0].mean()) < 4  # Clipping alone would make it 10.


def test_the_planes_share_one_noise_model():
    _, report = boost(with_noise(DRIFT), full_output=True)
    assert sum(frame.noise == report.frames[3].noise for frame in report.frames) > 5


def test_differences_show_the_noise_beneath_a_grainy_scene():
    grainy = with_noise(SCENE, 0.05, seed=1)
    clean = np.stack([grainy[90:186, left : left + 96] for left in range(190, 205, 3)])
    noisy = with_noise(clean, 0.02)
    assert bd.estimate_noise(noisy[0]).deviation() > 0.04
    _, report = boost(noisy, full_output=True)
    assert report.frames[2].noise.deviation() == pytest.approx(0.02, rel=0.1)


def test_shifted_copies_of_one_image_still_have_its_noise():
    noisy = with_noise(SCENE)
    _, report = boost(
        np.stack([noisy[90:170, n : n + 80] for n in (190, 193, 196)]), full_output=True
    )
    assert report.noise.deviation() == pytest.approx(SIGMA, rel=0.1)


def test_planes_of_unequal_size_are_not_read_together():
    images = torch.tensor(with_noise(DRIFT[:3]))[:, None, None]
    planes = [Plane(image[..., : 79 + index % 2], None, None) for index, image in enumerate(images)]
    readings = learn_series_noise(planes)
    assert readings[0] == readings[2] != readings[1]


def test_planes_keep_their_own_stripes():
    offsets = with_noise(np.zeros((4, 80, 1)), 0.06, seed=1)
    noisy = with_noise(DRIFT[:4], 0.04) + np.stack(
        [o.T if i % 2 else o for i, o in enumerate(offsets + 0 * DRIFT[:4])]
    )
    assert lead(DRIFT[:4], noisy, None).min() > 0


def test_correlated_noise_is_averaged_out_too():
    noise = ndimage.gaussian_filter(with_noise(0 * DRIFT, 0.2), (0, 0.8, 0.8))
    assert lead(DRIFT, DRIFT + noise, None).mean() > 1.5


def tuned_by_neighbours(noisy, sigma):
    images = [Cleared(torch.tensor(x)[None, None], bd.NoiseModel.white(sigma)) for x in noisy]
    start = Adaptation(bundled(UTransformer, torch.device("cpu")))
    with torch.no_grad():
        tuned = with_neighbours_as_targets(start, images, 1, 0, unwatched)
        return [step.network(images[1].noisy, sigma)[0, 0].numpy() for step in (start, tuned)]


def test_neighbours_teach_what_the_noise_model_missed():
    streaks = ndimage.uniform_filter1d(with_noise(0 * DRIFT, 0.1), 2)
    before, after = tuned_by_neighbours(DRIFT + streaks, 0.11)
    assert psnr(DRIFT[1], after) > psnr(DRIFT[1], before)


@pytest.mark.parametrize(
    "noisy",
    [with_noise(UNRELATED[:3]), np.stack([with_noise(STILL[0])] * 3)],
    ids=["other scenes", "the same noise"],
)
def test_some_neighbours_are_no_targets(noisy):
    assert np.array_equal(*tuned_by_neighbours(noisy, SIGMA))


def test_a_series_is_fine_tuned_once_on_unfamiliar_noise():
    clean = views([(0, 0), (1, 2), (2, 4)], 160)
    noisy = clean + signal.lfilter([0.6], [1, -0.8], with_noise(0 * clean, 0.08))
    result, report = bd.boost(noisy, full_output=True)
    assert "neighbours were targets" in report.tuning
    assert report.steps == report.frames[0].steps
    assert psnr(clean, result) > psnr(clean, boost(noisy)) + 2


def test_unrelated_planes_come_out_as_they_do_one_by_one():
    noisy = with_noise(UNRELATED)
    assert np.abs(lead(UNRELATED, noisy)).max() < 0.01


def test_channels_stacked_first_keep_their_own_noise():
    clean = np.moveaxis(photograph(80, colour=True), -1, 0)
    clean = np.stack([*clean, 1 - clean[0], UNRELATED[2]])
    sigmas = 0.02, 0.1, 0.2, 0.1, 0.05
    noisy = np.stack(
        [with_noise(*plane, seed) for seed, plane in enumerate(zip(clean, sigmas, strict=True))]
    )
    assert lead(clean, noisy, None).min() > -0.05


def test_a_batch_of_tensors_is_not_a_series():
    batch = torch.tensor(with_noise(DRIFT[:3]))[:, None]
    assert torch.equal(boost(batch, sigma=SIGMA)[1:2], boost(batch[1:2], sigma=SIGMA))


def test_nothing_crosses_a_cut():
    clean = np.concatenate([DRIFT[:4], UNRELATED[[1, 1, 1, 1]]])
    noisy = with_noise(clean)
    apart = np.concatenate([boost(half, sigma=SIGMA) for half in np.split(noisy, 2)])
    for plane, ours, theirs in zip(clean, boost(noisy, sigma=SIGMA), apart, strict=True):
        assert psnr(plane, ours) > psnr(plane, theirs) - 0.15


def test_a_frame_that_is_repeated_counts_once():
    noisy = with_noise(STILL[0])
    assert lead(STILL, np.stack([noisy] * len(STILL))).min() > -0.02


def test_a_blank_frame_stays_blank_and_harms_no_other():
    noisy = with_noise(DRIFT)
    noisy[3] = 0
    result = boost(noisy)
    assert not result[3].any()
    assert psnr(DRIFT[2], result[2]) > psnr(DRIFT[2], boost(noisy[2])) + 2


@pytest.mark.parametrize(
    ("height", "width"), [(0.5, 2), (0.3, 4), (0.1, 6), (0.06, 12), (0.2, 8), (0.2, 1000)]
)
def test_a_flash_stays_in_its_frame(height, width):
    flash, noisy = height * spot((40, 30), width), with_noise(0.6 * DRIFT)
    lit = noisy.copy()
    lit[3] += flash
    change = boost(lit, sigma=SIGMA) - boost(noisy, sigma=SIGMA)
    kept = [strength(plane, flash) for plane in change]
    assert kept.pop(3) > 0.9
    assert np.abs(kept).max() < 0.05


@pytest.mark.parametrize("speed", [4, 9])
def test_a_moving_spot_leaves_no_trail(speed):
    spots = np.stack([0.5 * spot((60, 12 + speed * step)) for step in range(7)])
    noisy = with_noise(0.5 * STILL)
    change = boost(noisy + spots, sigma=SIGMA) - boost(noisy, sigma=SIGMA)
    assert np.mean([*map(strength, change, spots)]) > 0.9
    lag = -(-8 // speed)  # Frames until it has left its old place.
    for here, there in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
        assert abs(strength((change - spots)[here], spots[there])) < 0.05


def test_a_first_stage_that_saw_one_plane_gains_decibels():
    noisy = with_noise(DRIFT)
    first = np.stack([bd.boost(plane, sigma=SIGMA) for plane in noisy[:5]])
    assert psnr(DRIFT[:5], bd.refine(noisy[:5], first, SIGMA)) > psnr(DRIFT[:5], first) + 1.7


def test_a_first_stage_that_saw_many_more_frames_comes_out_no_worse():
    clean = DRIFT[:4]
    noisy = with_noise(clean)
    calm = clean + (noisy - clean) / 25 + with_noise(0 * clean, SIGMA / 5, seed=1)
    first = one_by_one(calm, sigma=SIGMA / 5)
    assert psnr(clean, bd.refine(noisy, first, SIGMA)) > psnr(clean, first) - 0.02


def test_the_bundled_first_stage_is_still_that_of_each_plane():
    noisy = with_noise(DRIFT[:3])
    assert boost(noisy, sigma=SIGMA, strength=0) == pytest.approx(
        one_by_one(noisy, sigma=SIGMA), abs=1e-5
    )


def test_a_fixed_pattern_goes_where_the_scene_moves_past_it():
    noisy = with_noise(DRIFT, 0.04) + with_noise(0 * DRIFT[0], 0.08, seed=1)
    as_if_random = boost(with_noise(DRIFT, np.hypot(0.04, 0.08)))
    assert psnr(DRIFT, boost(noisy)) > psnr(DRIFT, as_if_random)


def test_a_fixed_pattern_on_a_still_scene_does_no_harm():
    noisy = with_noise(STILL, 0.06) + with_noise(0 * STILL[0], 0.06, seed=1)
    assert lead(STILL, noisy, None).mean() > 0.3


def test_the_fine_detail_of_a_still_scene_is_not_taken_for_a_pattern():
    clean = np.stack([data.grass()[:80, :80] / np.float32(255)] * 7)
    assert lead(clean, with_noise(clean)).min() > 3


def test_a_hot_pixel_goes_and_a_star_stays():
    clean = views([(0, 3 * step) for step in range(5)]) / 4
    stars = np.arange(5), 20, 50 - 3 * np.arange(5)
    noisy = with_noise(clean, 0.01)
    noisy[stars] = noisy[:, 60, 40] = 0.9
    result = boost(noisy, sigma=0.01)
    assert result[stars] == pytest.approx(0.9)
    assert result[:, 60, 40] == pytest.approx(clean[:, 60, 40], abs=0.05)


@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 2, 9), (5, 9, 70), (2, 33, 17)])
def test_small_and_odd_planes_go_through(shape):
    noisy = with_noise(np.full(shape, 0.5))
    result = bd.boost(noisy, sigma=SIGMA, channel_axis=None)
    assert np.abs(result - 0.5).mean() <= np.abs(noisy - 0.5).mean() + 1e-3
