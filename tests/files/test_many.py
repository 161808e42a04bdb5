from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import boostdenoise as bd
from boostdenoise.errors import InputError
from boostdenoise.files.formats import web
from boostdenoise.files.io import read_picture
from boostdenoise.files.many import process_pool
from support import SHARED, as_bytes, lethal_on_20_pixels, needs_shared, photograph, with_noise

NAMES = ["a.png", "b c.PNG", "é.tif"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate(NAMES):
        Image.fromarray(as_bytes(with_noise(photograph(32), seed=seed))).save(
            tmp_path / "in" / name
        )
    return tmp_path / "in"


def statuses(results):
    return {result.source.name: result.status for result in results}


def test_bad_files_are_named_and_a_rerun_skips_the_finished(folder, tmp_path):
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:300])
    (folder / "notes.txt").write_text("hello")
    bad = dict.fromkeys(["cut.png", "notes.txt"], "failed")
    results = bd.denoise_files(folder, tmp_path / "out")
    assert statuses(results) == dict.fromkeys(NAMES, "written") | bad
    assert all(r.source.name in r.message for r in results if r.status == "failed")
    (tmp_path / "out/a.png").write_bytes(b"mine")
    assert (
        statuses(bd.denoise_files(folder, tmp_path / "out"))
        == dict.fromkeys(NAMES, "skipped") | bad
    )
    assert (tmp_path / "out/a.png").read_bytes() == b"mine"
    bd.denoise_files(folder, tmp_path / "out", overwrite=True)
    assert Image.open(tmp_path / "out/a.png").size == (32, 32)


def test_outputs_never_land_on_each_other_or_on_inputs(folder, tmp_path):
    (tmp_path / "A.png").write_bytes((folder / "a.png").read_bytes())
    with pytest.raises(InputError, match="both be written"):
        bd.denoise_files([folder, tmp_path / "A.png"], tmp_path / "out")
    with pytest.raises(InputError, match="never replaced"):
        bd.denoise_files(folder, folder, overwrite=True)
    with pytest.raises(InputError, match="need a folder"):
        bd.denoise_files(folder, tmp_path / "one.png")
    assert not (tmp_path / "out").exists()


def test_an_interrupted_write_leaves_nothing(folder, tmp_path, monkeypatch):
    def interrupted(image, path, *arguments, **options):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(web.Image.Image, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bd.denoise_files(folder / "a.png", tmp_path / "out/a.jpg")
    assert not list((tmp_path / "out").iterdir())


def test_a_lost_worker_costs_only_its_own_file(folder, tmp_path):
    (folder / "b c.PNG").unlink()
    Image.fromarray(as_bytes(with_noise(photograph(20)))).save(folder / "0.png")
    with process_pool(1) as pool:
        results = bd.denoise_files(
            folder, tmp_path / "out", executor=pool, preprocessor=lethal_on_20_pixels
        )
    assert statuses(results) == {"0.png": "failed", "a.png": "written", "é.tif": "written"}


def test_threads_and_dask_give_the_serial_result(folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = [
        read_picture(r.target).layers[0].samples for r in bd.denoise_files(folder, tmp_path / "0")
    ]
    cluster = distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, ThreadPoolExecutor(2) as threads:
        for name, executor in (("dask", cluster.get_executor()), ("threads", threads)):
            results = bd.denoise_files(folder, tmp_path / name, executor=executor)
            for result, pixels in zip(results, expected, strict=True):
                assert np.allclose(read_picture(result.target).layers[0].samples, pixels, atol=1)


@needs_shared
@pytest.mark.parametrize("kind", ["png", "tiff", "exif"])
def test_every_sample_file_keeps_its_form(kind, tmp_path):
    for result in bd.denoise_files(SHARED / "data/formats" / kind, tmp_path, effort="fast"):
        assert result.status == "written", result.message
        layers = (read_picture(path).layers for path in (result.source, result.target))
        for before, after in zip(*layers, strict=True):
            for name in ("shape", "dtype"):
                assert getattr(after.upright, name) == getattr(before.upright, name)
            assert (after.alpha, after.orientation) == (before.alpha, before.orientation)
            assert np.array_equal(
                after.samples[..., after.alpha], before.samples[..., before.alpha]
            )
            change = np.abs(after.samples.astype(float) - before.samples).mean()
            assert change <= 0.35 * float(before.samples.max()), result.source
