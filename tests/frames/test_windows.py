from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import boostdenoise as bd
from boostdenoise.arrays.axes import Axes
from boostdenoise.frames import windows
from boostdenoise.stage_two.series import REACH
from support import SIGMA, photograph, psnr, with_noise

boost = partial(bd.boost, effort="fast")
CLEAN = np.stack([photograph(72)[shift : shift + 48, :48] for shift in range(20)])
NOISY = with_noise(CLEAN)


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(windows, "_LONGEST", 5)


class Recorded:
    """An array that can only be indexed, and that logs which images are."""

    def __init__(self, array, log, verb):
        self.shape, self.dtype = array.shape, array.dtype
        self._array, self._log, self._verb = array, log, verb

    def __getitem__(self, index):
        self._log.append((self._verb, index[0]))
        return self._array[index]

    def __setitem__(self, index, image):
        self._log.append((self._verb, index[0]))
        self._array[index] = image


@given(st.integers(1, 200), st.sampled_from([16, 1024, 8192]))
def test_each_image_is_wanted_once_with_all_its_neighbours(count, side):
    axes = Axes.of((count, side, side))
    (series,), seen = axes.series(), []
    for positions, wanted in windows.windows(series, axes):
        assert len(positions) <= 32 + 2 * REACH
        for index in wanted:
            seen.append(positions[index])
            nearest = sorted(series, key=lambda other: abs(other[0] - seen[-1][0]))
            assert set(nearest[: 2 * REACH + 1]) <= set(positions)
    assert seen == series


def test_windows_give_the_quality_of_the_whole(monkeypatch):
    whole = boost(NOISY, sigma=SIGMA)
    monkeypatch.setattr(windows, "_LONGEST", 5)
    for clean, ours, theirs in zip(CLEAN, boost(NOISY, sigma=SIGMA), whole, strict=True):
        assert psnr(clean, ours) == pytest.approx(psnr(clean, theirs), abs=0.1)


@pytest.mark.usefixtures("short_windows")
def test_a_series_is_read_and_written_once_in_order_and_piece_by_piece():
    log = []
    out = Recorded(np.empty(NOISY.shape, "f8"), log, "write")
    assert boost(Recorded(NOISY, log, "read"), out=out) is out
    for verb in ("read", "write"):
        assert [index for done, index in log if done == verb] == list(range(20))
    assert np.cumsum([1 if verb == "read" else -1 for verb, _ in log]).max() <= 5 + REACH


@pytest.mark.usefixtures("short_windows")
def test_a_memory_map_and_a_zarr_array_can_be_denoised_in_place(tmp_path):
    zarr, expected = pytest.importorskip("zarr"), boost(NOISY[:12])
    np.save(tmp_path / "a.npy", NOISY[:12])
    zarr.save(tmp_path / "a.zarr", NOISY[:12])
    for stored in (np.load(tmp_path / "a.npy", mmap_mode="r+"), zarr.open(tmp_path / "a.zarr")):
        assert np.array_equal(boost(stored, out=stored)[:], expected)


@pytest.mark.usefixtures("short_windows")
def test_the_noise_is_learnt_once():
    _, report = boost(with_noise(np.tile(CLEAN[0], (20, 1, 1))), full_output=True)
    assert {frame.noise for frame in report.frames[5:]} == {report.frames[0].noise}


@pytest.mark.usefixtures("short_windows")
@pytest.mark.parametrize(
    "start", [0 * CLEAN[:10], with_noise(CLEAN[:10], 0.03)], ids=["blank", "calm"]
)
def test_other_noise_later_on_is_learnt_anew(start):
    _, report = boost(np.concatenate([start, NOISY[10:]]), full_output=True)
    for frame in report.frames[10:]:
        assert frame.noise.deviation() == pytest.approx(SIGMA, rel=0.15)


def test_a_function_is_told_the_progress_and_can_cancel():
    shares = []
    boost(NOISY[:3], progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 0.5
    assert shares[-2:] == [pytest.approx(1, abs=1e-3), 1]

    def cancel(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        boost(NOISY[:3], progress=cancel)
