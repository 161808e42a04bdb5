import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from file_support import layers_of
from PIL import Image

import boostdenoise as bd
from boostdenoise.errors import InputError
from boostdenoise.files.formats import jpeg
from boostdenoise.files.workers import process_pool
from support import as_bytes, lethal_on_20_pixels, photograph, with_noise

NAMES = ["a.png", "b c.PNG", "é.tif"]
denoise_files = partial(bd.denoise_files, effort="fast")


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
    results = denoise_files(folder, tmp_path / "out")
    assert statuses(results) == dict.fromkeys(NAMES, "written") | bad
    assert all(r.source.name in r.message for r in results if r.status == "failed")
    (tmp_path / "out/a.png").write_bytes(b"mine")
    assert (
        statuses(denoise_files(folder, tmp_path / "out")) == dict.fromkeys(NAMES, "skipped") | bad
    )
    assert (tmp_path / "out/a.png").read_bytes() == b"mine"
    denoise_files(folder, tmp_path / "out", overwrite=True)
    assert Image.open(tmp_path / "out/a.png").size == (32, 32)


def test_outputs_never_land_on_each_other_or_on_inputs(folder, tmp_path):
    (tmp_path / "A.png").write_bytes((folder / "a.png").read_bytes())
    with pytest.raises(InputError, match="both be written"):
        denoise_files([folder, tmp_path / "A.png"], tmp_path / "out")
    with pytest.raises(InputError, match="never replaced"):
        denoise_files(folder, folder, overwrite=True)
    with pytest.raises(InputError, match="need a folder"):
        denoise_files(folder, tmp_path / "one.png")
    assert not (tmp_path / "out").exists()


def test_an_interrupted_write_leaves_nothing(folder, tmp_path, monkeypatch):
    def interrupted(picture, path):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(jpeg, "write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        denoise_files(folder / "a.png", tmp_path / "out/a.jpg")
    assert not list((tmp_path / "out").iterdir())


def test_a_lost_worker_costs_only_its_own_file(folder, tmp_path):
    (folder / "b c.PNG").unlink()
    Image.fromarray(as_bytes(with_noise(photograph(20)))).save(folder / "0.png")
    with process_pool(1) as pool:
        results = denoise_files(
            folder, tmp_path / "out", executor=pool, preprocessor=lethal_on_20_pixels
        )
    assert statuses(results) == {"0.png": "failed", "a.png": "written", "é.tif": "written"}


def test_threads_and_dask_give_the_serial_result(folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = [layers_of(r.target)[0].samples for r in denoise_files(folder, tmp_path / "0")]
    cluster = distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, ThreadPoolExecutor(2) as threads:
        for name, executor in (("dask", cluster.get_executor()), ("threads", threads)):
            results = denoise_files(folder, tmp_path / name, executor=executor)
            for result, pixels in zip(results, expected, strict=True):
                assert np.allclose(layers_of(result.target)[0].samples, pixels, atol=1)


def test_another_name_for_an_input_is_no_output(folder):
    """Hard links stand in for a file system that ignores case: two names, and neither a link."""
    Path("IN").mkdir(exist_ok=True)
    if not Path("IN/a.png").exists():
        os.link("in/a.png", "IN/a.png")
    with pytest.raises(InputError, match="never replaced"):
        denoise_files("in", "IN", overwrite=True)


def test_a_loop_of_links_costs_only_itself(folder):
    (folder / "loop.png").symlink_to("loop.png")
    (folder / "again").symlink_to(folder)
    results = denoise_files(folder, "out", recursive=True)
    assert statuses(results) == dict.fromkeys(NAMES, "written") | {"loop.png": "failed"}


@pytest.mark.parametrize("inputs", [["trip"], ["trip/day1", "trip/day2"]])
def test_a_tree_is_mirrored_and_its_own_results_are_no_inputs(folder, inputs):
    for day in ("day1", "day2"):
        Path("trip", day).mkdir(parents=True)
        Path("trip", day, "a.png").write_bytes((folder / "a.png").read_bytes())
    for status in ("written", "skipped"):
        results = denoise_files(inputs, "trip/out", recursive=True, output_format="jpg")
        assert [(r.target.parts[-3:], r.status) for r in results] == [
            (("out", day, "a.jpg"), status) for day in ("day1", "day2")
        ]


def test_workers_end_with_a_killed_parent():
    script = (
        "import os; from boostdenoise.files.workers import process_pool; pool = process_pool(1);"
        "print(pool.submit(os.getpid).result(), flush=True); os._exit(1)"
    )
    # The pipe stays open for as long as a worker lives.
    finished = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=120)
    assert int(finished.stdout) > 0


@pytest.mark.parametrize("option", ["efort", "mask", "full_output"])
def test_an_option_that_files_cannot_take_is_one_error(option):
    with pytest.raises(bd.BoostDenoiseError, match=f"takes no {option}"):
        bd.denoise_files(["a.png", "b.png"], "out", **{option: True})
