"""What denoising does to a file's values."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_support import denoise, random
from PIL import Image

import boostdenoise as bd
from boostdenoise.files import layers
from support import as_bytes, photograph, psnr, with_noise

CLEAN = photograph(48)
NOISY = as_bytes(with_noise(CLEAN))
COUNTS = np.random.default_rng(0).poisson(0.5 * CLEAN).astype("u1")


def frames(count):
    return np.array([as_bytes(with_noise(CLEAN, seed=seed)) for seed in range(count)])


def test_sparse_counts_become_floats_where_the_format_holds_them():
    tifffile.imwrite("a.tif", COUNTS)
    assert "written as float32" in denoise("a.tif", "floats.tif")
    assert "a .tif would hold floats" in denoise("a.tif", "rounded.png")
    assert not denoise("a.tif", "asked.tif", dtype="same")
    floats, rounded = tifffile.imread("floats.tif"), tifffile.imread("asked.tif")
    assert (floats.dtype, rounded.dtype) == ("f4", "u1")
    assert np.array_equal(Image.open("rounded.png"), rounded)
    assert rounded.sum() == pytest.approx(floats.clip(0).sum(), abs=1)


def test_one_dim_channel_is_enough_for_floats():
    tifffile.imwrite("a.tif", np.stack([NOISY, COUNTS]), imagej=True, metadata={"axes": "CYX"})
    assert "written as float32" in denoise("a.tif", "b.tif")


@pytest.mark.parametrize("pixels", [NOISY, np.ones_like(NOISY)])
def test_other_files_keep_their_dtype_unless_asked(pixels):
    tifffile.imwrite("a.tif", pixels)
    assert not denoise("a.tif", "b.tif") + denoise("a.tif", "c.tif", dtype=np.float64)
    rounded, floats = tifffile.imread("b.tif"), tifffile.imread("c.tif")
    assert (rounded.dtype, floats.dtype) == ("u1", "f8")
    assert np.abs(floats.clip(0, 255) - rounded).max() < 1


@pytest.mark.parametrize(("dtype", "value"), [("u1", 0), ("u1", 128), ("f4", -3.4e38)])
def test_no_data_stays_where_it_is_and_appears_nowhere_else(dtype, value):
    pixels = NOISY.astype(dtype)
    pixels[5:9, 5:30] = value
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, str(value), True)])
    denoise("a.tif", "b.tif")
    result, holes = tifffile.imread("b.tif"), pixels == value
    assert np.array_equal(result == value, holes)
    assert psnr(CLEAN[~holes], result[~holes] / 255) > psnr(CLEAN, NOISY / 255) + 3


def test_twelve_bits_stay_twelve():
    pixels = (with_noise(CLEAN * 2).clip(0, 1) * 4095).astype(">u2")
    Path("a.pgm").write_bytes(b"P5 48 48 4095\n" + pixels.tobytes())
    denoise("a.pgm", "b.npy")
    assert 4000 < np.load("b.npy").max() <= 4095


def test_a_line_scan_is_denoised_as_the_image_that_it_draws():
    tifffile.imwrite("image.tif", NOISY)
    tifffile.imwrite("scan.tif", NOISY[:, None], imagej=True, metadata={"axes": "ZYX"})
    for name in ("image", "scan"):
        denoise(f"{name}.tif", f"{name}.npy")
    assert np.array_equal(np.load("scan.npy")[:, 0], np.load("image.npy"))


def test_a_stack_is_denoised_as_its_array_is():
    stack = frames(4).reshape(2, 2, 48, 48)
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    denoise("a.tif", "b.tif", dtype="float32", preview=True)
    expected = bd.boost(stack, effort="fast", channel_axis=None, sequence_axis=0, dtype="float32")
    assert np.allclose(tifffile.imread("b.tif"), expected, atol=0.01)


def test_a_npy_file_is_denoised_as_its_array_is():
    rgb = as_bytes(with_noise(photograph(48, colour=True)))
    np.save("a.npy", rgba := np.dstack([rgb, np.full_like(NOISY, 255)]))
    denoise("a.npy", "b.npy")
    assert np.abs(np.load("b.npy") - bd.boost(rgba, effort="fast").astype(int)).max() <= 1


def test_the_files_of_a_sequence_are_denoised_as_their_stack_is():
    stack, exif = frames(3), Image.Exif()
    Path("burst").mkdir()
    for number, frame in zip((9, 10, 11), stack, strict=True):
        exif.update({274: 6 if number == 10 else 1, 271: f"Frame {number}"})
        Image.fromarray(np.rot90(frame, number == 10)).save(f"burst/{number}.png", exif=exif)
    Path("burst/notes.txt").touch()
    Path("out").mkdir()
    Path("out/9.png").touch()  # Its result is skipped, but it still helps the others.
    results = bd.denoise_files("burst", "out", sequence=True, effort="fast", preview=True)
    assert [result.status for result in results] == ["skipped", "written", "written", "failed"]
    expected = bd.boost(stack, effort="fast").astype(int)
    with Image.open("out/10.png") as result:
        assert result.getexif()[271] == "Frame 10"
        assert np.abs(np.rot90(result, -1) - expected[1]).max() <= 1


def test_the_files_of_a_sequence_have_one_size():
    Image.fromarray(NOISY).save("a.png")
    Image.fromarray(NOISY[:40]).save("b.png")
    for result in bd.denoise_files(["a.png", "b.png"], "out", sequence=True):
        assert result.status == "failed"
        assert "one size" in result.message
        assert "b.png is 40×48" in result.message


@pytest.mark.parametrize(
    ("source", "target"), [("a.tif", "b.tif"), ("a.tif", "b.npy"), ("a.npy", "b.tif")]
)
def test_a_long_series_is_never_in_memory_whole(source, target, monkeypatch):
    def copy_planes(noisy, first, out, **options):
        for index in np.ndindex(*noisy.shape[:-3]):
            out[index] = noisy[index]

    monkeypatch.setattr(layers, "refine", copy_planes)
    stack = random((300, 200, 200), "u2", 60_000)
    (tifffile.imwrite if source == "a.tif" else np.save)(source, stack)
    tracemalloc.start()
    try:
        denoise(source, target)
        assert tracemalloc.get_traced_memory()[1] < stack.nbytes / 4
    finally:
        tracemalloc.stop()
    assert np.array_equal((np.load if target == "b.npy" else tifffile.imread)(target), stack)


def test_what_a_geotiffs_mask_hides_comes_back():
    noisy, valid = as_bytes(with_noise(photograph(32, colour=True))), np.tri(32, dtype=bool)
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noisy, photometric="rgb", metadata=None)
        file.write(valid, subfiletype=4, photometric="mask", metadata=None)
    denoise("a.tif", "b.tif")
    is_changed = (tifffile.imread("b.tif", key=0) != noisy).any(-1)
    assert (is_changed[valid].mean() > 0.9, is_changed[~valid].any()) == (True, False)


def test_a_sequence_becomes_floats_only_if_all_its_formats_hold_them():
    for name, counts in (("a.tif", COUNTS), ("b.png", COUNTS.T)):
        Image.fromarray(counts).save(name)
    results = bd.denoise_files(["a.tif", "b.png"], "out", sequence=True, effort="fast")
    assert [result.status for result in results] == ["written", "written"]
