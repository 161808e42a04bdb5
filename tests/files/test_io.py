"""What holds of every format."""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from file_support import RGB, copy, layers_of, mirrored, random, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from boostdenoise.cli import main
from boostdenoise.errors import ImageFileError
from boostdenoise.files.io import write_picture
from boostdenoise.files.picture import Layer, Picture

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SUFFIXES = [".png", ".jpg", ".webp", ".tif", ".ome.tif", ".npy", ".bmp", ".ppm", ".avif", ".heic"]


@pytest.fixture(params=SUFFIXES)
def suffix(request):
    if request.param == ".heic":
        pytest.importorskip("pillow_heif")
    return request.param


@contextmanager
def disk_full_after(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@given(
    st.sampled_from([".png", ".tif", ".pnm"]),
    st.sampled_from(["u1", "u2"]),
    st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)),
)
def test_pixels_survive_at_full_depth(tmp_path_factory, suffix, dtype, shape):
    pixels = random(shape, dtype, np.iinfo(dtype).max)
    if suffix == ".pnm":
        pixels = pixels[..., : 3 if shape[-1] > 2 else 1]
    save(pixels, path := tmp_path_factory.mktemp("files") / f"a{suffix}")
    [layer] = layers_of(path)
    assert np.array_equal(layer.samples, pixels)
    assert layer.alpha == Layer.plain(pixels).alpha


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_a_picture_is_shown_alike_in_every_format(suffix, orientation):
    exif = Image.Exif()
    exif.update({274: orientation, 271: "Maker"})
    smooth = Image.fromarray(RGB[:2, :3]).resize((48, 32), Image.Resampling.BILINEAR)
    smooth.save("a.png", exif=exif, icc_profile=PROFILE, dpi=(300, 300))
    lost = copy("a.png", f"b{suffix}")
    assert not copy(f"b{suffix}", "c.png") or "ome" in suffix
    with Image.open("a.png") as before, Image.open("c.png") as after:
        shown = [np.array(ImageOps.exif_transpose(image), int) for image in (before, after)]
        assert np.abs(shown[0] - shown[1]).mean() < 3
        assert (after.getexif().get(271) == "Maker") != ("EXIF" in lost)
        assert (after.info.get("icc_profile") == PROFILE) != ("the ICC profile" in lost)
        assert (round(after.info.get("dpi", [0])[0]) == 300) != ("the pixel size" in lost)
    assert ("EXIF" in lost) == (suffix in (".npy", ".bmp", ".ppm"))


@pytest.mark.parametrize(
    ("name", "dpi", "fits"),
    [
        ("a.jpg", 254e3, False),
        ("a.png", 254e3, True),
        ("a.png", 254e6, False),
        ("a.bmp", 254e6, False),
    ],
)
def test_a_microscopes_pixel_size_is_right_or_named(name, dpi, fits):
    assert save(RGB, name, dpi=(dpi, dpi)) == ([] if fits else ["the pixel size"])
    assert Image.open(name).info.get("dpi", [0])[0] == pytest.approx(dpi * fits)


@pytest.mark.parametrize(
    ("layer", "name", "loss"),
    [
        (Layer.plain(RGB.astype(np.uint16)), "a.jpg", "uint16"),
        (Layer.plain(RGB.astype(np.uint16)), "a.avif", "uint16"),
        (Layer.plain(RGB.astype(np.float32)), "a.png", "float32"),
        (Layer.plain(RGB[..., :2]), "a.jpg", "transparency"),
        (Layer.plain(RGB[..., :2]), "a.bmp", "transparency"),
        (Layer(np.stack([RGB] * 2), is_rgb=True, axes="Q"), "a.png", "several pages"),
        (Layer(RGB[..., :2]), "a.webp", "2 channels"),
        (Layer.plain(RGB), "a.gif", "supported type"),
        (Layer.plain(RGB), "a.czi", "Choose an output format"),
    ],
)
def test_formats_that_would_lose_something_are_refused(layer, name, loss):
    with pytest.raises(ImageFileError, match=loss):
        write_picture(Picture([layer]), Path(name))
    assert not list(Path().iterdir())


@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.95])
def test_truncated_files_are_named(suffix, share):
    save(random((64, 64, 3)), path := Path(f"cut{suffix}"))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(ImageFileError, match=path.name):
        layers_of(path)


def test_a_write_that_fails_at_any_byte_leaves_the_old_file(suffix):
    # From its own format a file is written in another way than from others.
    sources = [f"a{suffix}", "b.npy"]
    for source in sources:
        save(RGB[:4, :4], source)
    target = Path(f"out{suffix}")
    for source in sources:
        copy(source, target, mirrored)
        size = target.stat().st_size
        target.write_bytes(b"old")
        step = 37 if suffix in (".avif", ".heic") else 1  # Their encoders are slow.
        for limit in range(size - 1, -1, -step):
            with pytest.raises(ImageFileError, match="Cannot write"), disk_full_after(limit):
                copy(source, target, mirrored)
            assert target.read_bytes() == b"old"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("source", ["a.npy", "a.zarr"])
def test_a_write_that_fails_leaves_the_old_ome_zarr(source, monkeypatch):
    pytest.importorskip("zarr")
    pytest.importorskip("ome_types")
    save(RGB, source)
    copy(source, target := Path("out.zarr"))
    old = {path: path.read_bytes() for path in target.rglob("*") if path.is_file()}
    for limit in range(0, max(map(len, old.values())), 97):
        with pytest.raises(ImageFileError, match="Cannot write"), disk_full_after(limit):
            copy(source, target, mirrored)

    def interrupted(path, new, real=Path.replace):
        if new == target:
            raise KeyboardInterrupt
        return real(path, new)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        copy(source, target, mirrored)
    assert {path: path.read_bytes() for path in target.rglob("*") if path.is_file()} == old


@pytest.mark.parametrize("limit", [0, 5000, 25000])
def test_a_full_disk_fails_the_command(limit, capsys):
    Image.fromarray(RGB).save("a.jpg", comment=b"long" * 8000)
    Path("b.jpg").write_bytes(b"old")
    command = ["denoise", "a.jpg", "-o", "b.jpg", "--effort", "fast", "--overwrite"]
    with disk_full_after(limit):
        assert main(command) == 1
    assert "File too large" in capsys.readouterr().err
    assert Path("b.jpg").read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_overwriting_keeps_permissions_and_a_new_file_gets_the_usual_ones():
    Path("private.png").touch(0o600)
    Path("usual").touch()
    save(RGB, "private.png")
    save(RGB, "new.png")
    assert Path("private.png").stat().st_mode & 0o777 == 0o600
    assert Path("new.png").stat().st_mode == Path("usual").stat().st_mode


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_misnamed_file_is_read_by_its_content(kind):
    Image.fromarray(RGB).save("a.jpg", kind)
    assert np.array_equal(layers_of("a.jpg")[0].samples, RGB)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.avif"])
def test_animations_are_refused(name):
    Image.fromarray(RGB).save(name, save_all=True, append_images=[Image.fromarray(~RGB)])
    with pytest.raises(ImageFileError, match="animated"):
        layers_of(name)


def test_a_missing_extra_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.delitem(sys.modules, "boostdenoise.files.formats.heic", raising=False)
    Path("a.heic").touch()
    with pytest.raises(ImageFileError, match=r'a\.heic needs .* pip install "\.\[photo\]"'):
        layers_of("a.heic")
