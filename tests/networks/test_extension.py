import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import boostdenoise as bd
from boostdenoise.arrays.colour import pad_channels, used_channels
from boostdenoise.arrays.filters import orient, unorient
from boostdenoise.networks.cues import read_cues
from boostdenoise.networks.extension import Extension, two_views
from boostdenoise.networks.matching import MatchingBlock, _cells_and_windows
from boostdenoise.networks.saving import bundled
from boostdenoise.stage_two.estimate import extended
from support import SIGMA, needs_cuda, photograph, psnr, with_noise

CPU = torch.device("cpu")
NOISE = bd.NoiseModel.white(SIGMA)


def features(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@given(st.integers(1, 200))
def test_cells_cover_the_image_and_lie_in_their_windows(size):
    cells, windows = _cells_and_windows(size, CPU)
    assert cells.flatten()[:size].tolist() == list(range(size))
    assert 0 <= windows.min() <= windows.max() < size
    assert all(torch.isin(cell, window).all() for cell, window in zip(cells, windows, strict=True))


@torch.no_grad()
def test_matching_reaches_neither_around_the_border_nor_across_the_batch():
    block, x = MatchingBlock(128), features(2, 128, 37, 70)
    changed = x.clone()
    changed[0, ..., -8:] = x[0, ..., :8]
    difference = (block(changed) - block(x)).abs()
    assert difference[0, ..., 48:-8].max() > 0
    assert difference[0, ..., :32].max() == difference[1].max() == 0


@needs_cuda
@torch.no_grad()
def test_matching_is_the_same_on_a_gpu():
    block, x = MatchingBlock(128), features(2, 128, 37, 70)
    expected = block(x)
    assert torch.allclose(block.cuda()(x.cuda()).cpu(), expected, atol=0.02)


@torch.no_grad()
def test_an_untrained_extension_is_the_mean_of_two_views():
    network, noisy = bundled(bd.UTransformer, CPU), torch.tensor(with_noise(photograph()))
    noisy = noisy[None, None, :40]
    extension = Extension(network.feature_width, (64, 64), ("c", "m", ""))
    grey = used_channels(torch.tensor([1]))
    cues = read_cues(noisy, NOISE)
    result = extension(two_views(network, pad_channels(noisy), cues, grey), cues)
    views = [unorient(network(orient(noisy, view), NOISE), view) for view in (0, 7)]
    assert torch.allclose(result[:, :1], sum(views) / 2, atol=1e-5)


def test_the_bundled_extension_gains_where_structure_repeats():
    clean = np.tile(photograph()[70:84, 60:74], (8, 8))
    noisy = torch.tensor(with_noise(clean))[None, None]
    best, plain, *_ = extended(bundled(bd.UTransformer, CPU), bundled(Extension, CPU), noisy, NOISE)
    assert psnr(clean, best[0, 0]) > psnr(clean, plain[0, 0]) + 1
