from functools import partial

import numpy as np
import pytest

import boostdenoise as bd
from boostdenoise.frames import windows
from support import SIGMA, blur, photograph, with_noise

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

refine = partial(bd.refine, effort="fast")
NOISY = with_noise(np.stack([photograph(56)[shift : shift + 40, :40] for shift in range(12)]))


def unreadable(block):
    raise AssertionError("It was computed.")


def test_nothing_is_computed_until_asked():
    noisy = da.zeros((400, 2, 512, 512), dtype="u2", chunks=(7, 1, 256, 256))
    noisy = noisy.map_blocks(unreadable, meta=np.empty((0,) * 4, "u2"))
    result = refine(noisy, noisy, mask=noisy > 9, channel_axis=1, dtype="f4")
    assert (type(result), result.shape, result.dtype) == (da.Array, noisy.shape, "f4")
    assert max(result.chunks[0]) <= 32


def test_a_cluster_gives_the_same_result_whatever_the_chunks(monkeypatch):
    monkeypatch.setattr(windows, "_LONGEST", 5)
    first, mask = np.stack(list(map(blur, NOISY))), np.eye(40, dtype=bool)
    result = refine(da.from_array(NOISY, (5, 16, 25)), da.from_array(first, 7), mask=mask)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        assert np.allclose(result.compute(), refine(NOISY, first, mask=mask), atol=2e-3)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((40, 40), {"sigma": np.full((40, 40), SIGMA)}),
        ((3, 2, 20, 20), {"sequence_axis": 0}),
        ((2, 3, 20, 20), {"sequence_axis": None, "sigma": np.linspace(0.09, 0.11, 6)}),
        ((2, 20, 20, 3), {}),
    ],
)
def test_any_layout_gives_what_numpy_does(shape, options):
    noisy = np.resize(NOISY, shape)
    result = refine(da.from_array(noisy, 7), None, **options).compute(scheduler="sync")
    assert np.array_equal(result, refine(noisy, None, **options))


def test_a_chunked_xarray_stays_lazy():
    xr = pytest.importorskip("xarray")
    noisy = xr.DataArray(NOISY[:3], dims=("z", "y", "x")).transpose("y", "x", "z")
    result = refine(noisy.chunk(16), None)
    assert result.chunks
    xr.testing.assert_identical(result.compute(scheduler="sync"), refine(noisy, None))


def test_out_or_a_report_computes_at_once():
    noisy, out = da.from_array(NOISY[:2]), np.zeros_like(NOISY[:2])
    refine(noisy, None, out=out)
    assert np.array_equal(refine(noisy, None, full_output=True)[0], out)
