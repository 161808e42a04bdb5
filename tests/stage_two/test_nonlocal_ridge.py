import torch
from hypothesis import given
from hypothesis import strategies as st

import boostdenoise as bd
from boostdenoise.stage_two.nonlocal_ridge import Search, _smallest, nonlocal_estimate
from support import SIGMA, WALLPAPER, as_batch, psnr, with_noise

NOISY = as_batch(with_noise(WALLPAPER))
PILOT = bd.adapters.load("utransformer", device="cpu")(NOISY, SIGMA)


def estimate(wanted, search):
    return nonlocal_estimate(NOISY, PILOT, torch.full_like(NOISY, SIGMA), wanted, search)


def test_similar_patches_improve_on_their_pilot():
    result = estimate(torch.ones_like(NOISY, dtype=torch.bool), Search(24, 48, 6, 8))
    assert psnr(WALLPAPER, result[0, 0]) > psnr(WALLPAPER, PILOT[0, 0]) + 0.5


@given(st.integers(0, 160), st.integers(0, 160))
def test_only_the_wanted_part_is_searched(top, left):
    search, wanted = Search(12, 16, 4, 4), torch.zeros_like(NOISY, dtype=torch.bool)
    assert torch.equal(estimate(wanted, search), PILOT)
    wanted[..., top : top + 32, left : left + 32] = True
    changed = (estimate(wanted, search) - PILOT).abs() > 1e-6
    assert changed[wanted].float().mean() > 0.8
    changed[..., max(top - 32, 0) : top + 64, max(left - 32, 0) : left + 64] = False
    assert not changed.any()


@given(st.integers(0, 99), st.integers(1, 8), st.sampled_from([8, 100, 12 * 32, 12 * 50]))
def test_buckets_find_the_nearest_patches_exactly(seed, count, candidates):
    distance = torch.randn(3, candidates, generator=torch.Generator().manual_seed(seed))
    found = distance.gather(1, _smallest(distance, count))
    assert torch.equal(found.sort().values, distance.sort().values[:, :count])
