import struct
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from boostdenoise.errors import ImageFileError
from boostdenoise.files.io import read_picture, write_picture
from boostdenoise.files.picture import Layer, Picture

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (12, 20, 3), np.uint8)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def copy(source, target):
    write_picture(read_picture(source), target)
    return target


@given(
    st.sampled_from([".png", ".tif"]),
    st.sampled_from(["u1", "u2"]),
    st.integers(1, 4),
    st.integers(1, 9),
    st.integers(1, 9),
)
def test_pixels_survive_at_full_depth(tmp_path_factory, suffix, dtype, channels, height, width):
    pixels = np.random.default_rng(0).integers(
        0, np.iinfo(dtype).max, (height, width, channels), dtype
    )
    path = tmp_path_factory.mktemp("files") / f"a{suffix}"
    write_picture(Picture([Layer.plain(pixels)]), path)
    [layer] = read_picture(path).layers
    assert np.array_equal(layer.samples, pixels)
    assert layer.alpha == Layer.plain(pixels).alpha


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif"])
def test_metadata_carries_over(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif.update({274: orientation, 271: "Maker"})
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif, icc_profile=PROFILE, dpi=(300, 300))
    shown = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    assert np.array_equal(np.load(copy(tmp_path / "a.png", tmp_path / "a.npy")), shown)
    with Image.open(copy(tmp_path / "a.png", tmp_path / f"b{suffix}")) as result:
        assert (result.getexif()[274] if orientation > 1 else 1, result.getexif()[271]) == (
            orientation,
            "Maker",
        )
        assert result.info["icc_profile"] == PROFILE
        if suffix != ".webp":
            assert float(result.info["dpi"][0]) == pytest.approx(300, abs=0.1)


@pytest.mark.parametrize(
    ("flavour", "size"),
    [("imagej", {"spacing": 0.5, "unit": "um"}), ("ome", {"PhysicalSizeX": 0.25})],
)
def test_microscope_stacks_keep_axes_and_pixel_size(tmp_path, flavour, size):
    stack = RNG.integers(0, 4000, (2, 4, 3, 8, 9), np.uint16)
    options = {flavour: True, "photometric": "minisblack", "resolution": (4, 4)}
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TZCYX", **size}, **options)
    assert not read_picture(tmp_path / "a.tif").layers[0].is_rgb
    with (
        tifffile.TiffFile(tmp_path / "a.tif") as before,
        tifffile.TiffFile(copy(tmp_path / "a.tif", tmp_path / "b.tif")) as after,
    ):
        assert (after.series[0].kind, after.series[0].axes) == (flavour, "TZCYX")
        assert np.array_equal(after.asarray(), stack)
        assert after.pages[0].description == before.pages[0].description
        assert after.pages[0].resolution == (4, 4)


def test_imagej_colour_tables_stay_tables(tmp_path):
    table = RNG.integers(0, 65536, (3, 256), np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", RGB[..., 0], imagej=True, colormap=table, metadata={"Info": "kept"}
    )
    with tifffile.TiffFile(copy(tmp_path / "a.tif", tmp_path / "b.tif")) as result:
        assert np.array_equal(result.asarray(), RGB[..., 0])
        assert np.array_equal(result.pages[0].colormap, table)
        assert result.imagej_metadata["Info"] == "kept"


@pytest.mark.parametrize(
    ("layer", "name", "loss"),
    [
        (Layer.plain(RGB.astype(np.uint16)), "a.jpg", "uint16"),
        (Layer.plain(RGB.astype(np.float32)), "a.png", "float32"),
        (Layer.plain(RGB[..., :2]), "a.jpg", "transparency"),
        (Layer(np.stack([RGB] * 2), is_rgb=True), "a.png", "several pages"),
        (Layer(RGB[..., :2], is_rgb=False), "a.webp", "2 channels"),
        (Layer.plain(RGB), "a.bmp", "supported type"),
    ],
)
def test_formats_that_would_lose_something_are_refused(tmp_path, layer, name, loss):
    with pytest.raises(ImageFileError, match=loss):
        write_picture(Picture([layer]), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".npy"])
@pytest.mark.parametrize("share", [0, 0.3, 0.7, 0.9])
def test_truncated_files_are_named(tmp_path, suffix, share):
    pixels = np.random.default_rng(0).integers(
        0, 256, (4 if suffix == ".tif" else 1, 64, 64, 3), np.uint8
    )
    path = tmp_path / f"cut{suffix}"
    write_picture(Picture([Layer(pixels, is_rgb=True)]), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ImageFileError, match=path.name):
        read_picture(path)


def test_a_misnamed_file_is_read_by_its_content(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", "PNG")
    assert np.array_equal(read_picture(tmp_path / "a.jpg").layers[0].samples, RGB)


def test_animations_are_refused(tmp_path):
    Image.fromarray(RGB).save(
        tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(~RGB)]
    )
    with pytest.raises(ImageFileError, match="animated"):
        read_picture(tmp_path / "a.png")


def test_an_absurd_size_is_refused_from_the_header(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", 90_000, 90_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ImageFileError, match="past the limit"):
        read_picture(tmp_path / "a.png")
