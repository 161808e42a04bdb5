import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_support import RGB, copy, layers_of, mirrored, random, samples_of
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from boostdenoise.errors import ImageFileError
from boostdenoise.files.axes import sequence_axis
from boostdenoise.files.formats.directories import Directories
from boostdenoise.files.io import write_picture
from boostdenoise.files.picture import Layer, Picture

GREY = RGB[..., 0]
STACK = random((2, 4, 3, 8, 9), "u2", 4000)
RAMP = np.tile(np.arange(256, dtype="u2") * 257, (3, 1))


def as_floats(samples):
    return mirrored(samples).astype("f4") + 0.5


def ome_xml(*names):
    """That of a file with a channel in each of the files `names`, of which it is the first."""
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    return (
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:0">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" '
        f'SizeX="20" SizeY="12" SizeZ="1" SizeC="{len(names)}" SizeT="1">{planes}'
        "</Pixels></Image></OME>"
    )


@settings(max_examples=150)
@given(
    st.sampled_from(["u1", "i2", "u2", "f4"]),
    st.sampled_from([(1, None), (3, "contig"), (3, "separate"), (5, "separate")]),
    st.sampled_from([{}, {"rowsperstrip": 5}, {"tile": (16, 16)}]),
    st.sampled_from([{}, {"compression": "lzw", "predictor": True}, {"compression": "zstd"}]),
    st.fixed_dictionaries({"byteorder": st.sampled_from("<>"), "bigtiff": st.booleans()}),
    st.sampled_from([mirrored, as_floats, np.zeros_like]),
)
def test_new_pixels_fit_any_layout(tmp_path_factory, dtype, samples, pieces, codec, form, change):
    source, target = (tmp_path_factory.mktemp("tiff") / "a.tif" for _ in "ab")
    count, planar = samples
    pixels = random((2, 21, 35, count), dtype)

    def stored(array):
        return np.moveaxis(array, -1, 1).squeeze() if planar != "contig" else array

    options = {"photometric": "rgb" if count > 1 else "minisblack", "planarconfig": planar}
    tifffile.imwrite(source, stored(pixels), **options, **pieces, **codec, **form)
    assert copy(source, target, change) == []
    written = tifffile.imread(target)
    assert np.array_equal(written, stored(change(pixels)))
    assert written.dtype == change(pixels).dtype


def test_an_uncompressed_file_differs_in_nothing_but_its_pixels():
    with tifffile.TiffWriter("a.tif") as file:
        for page in range(3):
            tags = [(65000, "s", 0, f"maker's {page}", False), (33550, "d", 2, (page, 1), False)]
            file.write(GREY, description=f"frame {page}", extratags=tags, metadata=None)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes() + b"a maker's index")
    copy("a.tif", "b.tif", mirrored)
    expected = Path("a.tif").read_bytes().replace(GREY.tobytes(), GREY[:, ::-1].tobytes())
    assert Path("b.tif").read_bytes() == expected


def test_each_page_keeps_its_tags_when_its_encoding_changes():
    with tifffile.TiffWriter("a.tif") as file:
        for page in range(3):
            options = {"description": f"frame {page}", "colormap": RAMP // (page + 1)}
            file.write(GREY, compression="lzw", metadata=None, **options)
    copy("a.tif", "b.tif", as_floats)
    with tifffile.TiffFile("b.tif") as file:
        assert [page.description for page in file.pages] == ["frame 0", "frame 1", "frame 2"]
        assert [page.colormap.max() for page in file.pages] == [65535, 32767, 21845]
    with Image.open("b.tif") as image:  # libtiff agrees.
        image.seek(2)
        assert np.array_equal(image, GREY[:, ::-1] + 0.5)


@pytest.mark.parametrize("change", [mirrored, as_floats])
@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}]
)
def test_microscope_stacks_keep_their_axes(options, change):
    tifffile.imwrite(
        "a.tif", STACK, photometric="minisblack", metadata={"axes": "TZCYX"}, **options
    )
    [layer] = layers_of("a.tif")
    assert (layer.axes, layer.is_rgb, sequence_axis(layer)) == ("TZC", False, 1)
    copy("a.tif", "b.tif", change)
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("b.tif") as after:
        assert (after.series[0].kind, after.series[0].axes) == (before.series[0].kind, "TZCYX")
        assert after.series[0].dataoffset  # One run, as ImageJ reads it.
        assert np.array_equal(after.asarray(), change(STACK[..., None])[..., 0])
        if "ome" in options:
            assert ('Type="float"' in after.ome_metadata) == (change is as_floats)


def test_channels_are_no_sequence():
    tifffile.imwrite("a.tif", STACK[0, 0], imagej=True, metadata={"axes": "CYX"})
    assert sequence_axis(layers_of("a.tif")[0]) is None


@pytest.mark.parametrize("ome", [False, True])
def test_series_stay_series(ome):
    with tifffile.TiffWriter("a.tif", ome=ome) as file:
        for stack in STACK[:, :2, 0]:
            file.write(stack, metadata={"axes": "ZYX"})
    copy("a.tif", "b.tif", mirrored)
    with tifffile.TiffFile("b.tif") as file:
        assert np.array_equal(
            [series.asarray() for series in file.series], STACK[:, :2, 0, :, ::-1]
        )


def test_the_fourth_of_four_planes_is_no_opacity():
    tifffile.imwrite("a.tif", STACK[0, :, 0], photometric="rgb", planarconfig="separate")
    assert layers_of("a.tif")[0].groups[-1] == slice(3, 4)


def test_a_description_of_axes_stays_out_of_other_formats():
    tifffile.imwrite("a.tif", GREY, imagej=True)
    assert copy("a.tif", "b.png") == ["the TIFF tags ImageDescription"]
    assert b"ImageJ" not in Path("b.png").read_bytes()


def test_a_turned_image_with_broken_exif_is_stored_upright():
    tags = [(274, "H", 1, 6, True), (65000, "I", 1, 10**6, True)]
    tifffile.imwrite("a.tif", GREY, extratags=tags, metadata=None)
    exif_pointer = Path("a.tif").read_bytes().replace(b"\xe8\xfd\4\0", b"\x69\x87\4\0")
    Path("a.tif").write_bytes(exif_pointer)
    assert copy("a.tif", "b.png")
    assert np.array_equal(Image.open("b.png"), np.rot90(GREY, -1))


def test_malformed_xml_does_not_block_sound_pixels():
    tifffile.imwrite("a.tif", GREY, description="<OME><odd></OME>", metadata=None, ome=False)
    copy("a.tif", "b.tif")
    assert Path("b.tif").read_bytes() == Path("a.tif").read_bytes()


def test_frames_written_one_by_one_are_a_sequence():
    for frame in STACK[0, :, 0]:
        tifffile.imwrite("a.tif", frame, append=True)
    [layer] = layers_of("a.tif")
    assert sequence_axis(layer) == 0
    assert np.array_equal(layer.samples[..., 0], STACK[0, :, 0])


@pytest.mark.parametrize("shape", [(24, 30, 1), (24, 30, 2), (24, 30, 6), (5, 24, 30, 2)])
def test_an_array_with_its_channels_last_is_read_so(shape):
    tifffile.imwrite("a.tif", pixels := random(shape))
    assert np.array_equal(layers_of("a.tif")[0].samples, pixels)
    copy("a.tif", "b.tif", mirrored)
    assert np.array_equal(tifffile.imread("b.tif"), mirrored(pixels))


@pytest.mark.parametrize("name", ["a.ome.tif", "its earlier name.ome.tif"])
def test_ome_xml_does_not_lead_to_the_noisy_file(name):
    tifffile.imwrite("a.ome.tif", GREY, description=ome_xml(name), metadata=None, ome=False)
    copy("a.ome.tif", "b.ome.tif", mirrored)
    assert name not in tifffile.tiffcomment("b.ome.tif")
    assert np.array_equal(tifffile.imread("b.ome.tif"), GREY[:, ::-1])


def test_a_file_of_an_ome_set_has_only_its_own_planes():
    xml = ome_xml("a.ome.tif", "other.ome.tif")
    tifffile.imwrite("a.ome.tif", GREY, description=xml, metadata=None, ome=False)
    copy("a.ome.tif", "b.ome.tif", mirrored)
    assert np.array_equal(layers_of("b.ome.tif")[0].samples[..., 0], GREY[:, ::-1])
    assert "other.ome.tif" in tifffile.tiffcomment("b.ome.tif")


def test_a_new_ome_tiff_has_every_scene_with_its_names_and_sizes():
    ome = {"Name": "<well> µ", "PhysicalSizeX": 0.25, "Channel": {"Name": ["a", "b", "c"]}}
    scenes = [Layer(stack[..., None], axes="ZC", ome=ome) for stack in STACK]
    assert write_picture(Picture(scenes), Path("a.ome.tif")) == []
    for layer, scene in zip(layers_of("a.ome.tif"), scenes, strict=True):
        assert (layer.axes, samples_of(layer).tolist()) == ("ZC", scene.samples.tolist())
        assert ome.items() <= layer.ome.items()


def test_a_file_that_outgrows_its_offsets_is_written_anew(monkeypatch):
    def overflow(*arguments, **options):
        raise OverflowError

    tifffile.imwrite("a.tif", STACK, imagej=True, metadata={"axes": "TZCYX"})
    monkeypatch.setattr(Directories, "append", overflow)
    assert copy("a.tif", "b.tif", as_floats) == ["the TIFF tags ImageDescription, Software"]
    assert np.array_equal(tifffile.imread("b.tif"), STACK[..., ::-1] + 0.5)


def test_colour_tables_stay_tables_unless_they_are_palettes():
    palette, overlay = random((3, 256), "u2", 65535), RAMP.copy()
    overlay[:, 7] = 65535, 0, 0
    tifffile.imwrite("imagej.tif", GREY, colormap=palette, imagej=True)
    tifffile.imwrite("overlay.tif", GREY, colormap=overlay)
    tifffile.imwrite("palette.tif", GREY, colormap=palette)
    assert np.array_equal(layers_of("imagej.tif")[0].samples[..., 0], GREY)
    [layer] = layers_of("overlay.tif")
    assert (layer.samples.shape, layer.reserved) == ((12, 20, 1), (7,))
    copy("palette.tif", "b.tif")
    assert np.array_equal(Image.open("b.tif"), Image.open("palette.tif").convert("RGB"))


def test_signed_colours_do_not_wrap_around_grey():
    lab = np.stack([GREY, GREY % 5 - 2, GREY % 3 - 1], -1)
    tifffile.imwrite("a.tif", lab, photometric="cielab")
    assert np.ptp(layers_of("a.tif")[0].samples[..., 1:]) == 4
    copy("a.tif", "b.tif", mirrored)
    assert np.array_equal(tifffile.imread("b.tif"), mirrored(lab))


def test_a_jpeg_compressed_page_is_stored_without_further_loss():
    tifffile.imwrite("a.tif", RGB, compression="jpeg")
    copy("a.tif", "b.tif", lambda samples: RGB)
    assert np.array_equal(Image.open("b.tif"), RGB)


def test_a_scanimage_stack_is_sound():
    with tifffile.TiffWriter("a.tif") as file:
        for _ in range(20):
            file.write(GREY, description="state.configName=x\r", metadata=None)
    assert layers_of("a.tif")[0].samples.shape == (20, 12, 20, 1)


@pytest.mark.parametrize("subifds", [0, 1])
def test_a_thumbnail_stays_and_a_pyramid_is_refused(subifds):
    for name, levels in (("thumbnail.tif", [4]), ("pyramid.tif", [2, 4])):
        with tifffile.TiffWriter(name) as file:
            file.write(RGB, subifds=subifds * len(levels), metadata=None)
            for step in levels:
                file.write(RGB[::step, ::step], subfiletype=1, metadata=None)
    copy("thumbnail.tif", "b.tif", mirrored)
    assert np.array_equal(layers_of("b.tif")[0].samples, mirrored(RGB))
    assert RGB[::4, ::4].tobytes() in Path("b.tif").read_bytes()
    with pytest.raises(ImageFileError, match="pyramid"):
        layers_of("pyramid.tif")


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "truncate": True}, {"imagej": True}, {"truncate": True}, {"ome": True}],
)
def test_a_stack_that_is_cut_anywhere_is_whole_or_refused(options):
    tifffile.imwrite(
        "a.tif", STACK, photometric="minisblack", metadata={"axes": "TZCYX"}, **options
    )
    for size in range(Path("a.tif").stat().st_size - 1, 0, -97):
        os.truncate("a.tif", size)
        try:
            [layer] = layers_of("a.tif")
        except ImageFileError:
            continue
        assert (layer.axes, layer.samples[..., 0].tolist()) == ("TZC", STACK.tolist())


def test_an_ome_stack_with_missing_planes_is_refused():
    tifffile.imwrite("a.tif", STACK[0, :2, 0], ome=True, metadata={"axes": "ZYX"})
    tifffile.tiffcomment("a.tif", tifffile.tiffcomment("a.tif").replace('SizeZ="2"', 'SizeZ="3"'))
    with pytest.raises(ImageFileError, match="fewer planes"):
        layers_of("a.tif")


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}, {"compression": "zlib"}])
def test_a_small_file_cannot_declare_a_huge_image(options):
    tifffile.imwrite("a.tif", GREY, metadata=None, **options)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(31_000)
    with pytest.raises(ImageFileError, match="fewer pixels than it declares"):
        layers_of("a.tif")


@pytest.mark.parametrize("unit", ["micron", "um", r"\u00B5m"])
def test_an_imagej_stack_becomes_an_ome_tiff_with_its_calibration(unit):
    metadata = {"axes": "TZCYX", "unit": unit, "spacing": 0.7, "finterval": 2, "tunit": "min"}
    tifffile.imwrite("a.tif", STACK, imagej=True, resolution=(4, 5), metadata=metadata)
    copy("a.tif", "b.ome.tif")
    pixels = tifffile.xml2dict(tifffile.tiffcomment("b.ome.tif"))["OME"]["Image"]["Pixels"]
    keys = "PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement"
    steps = [(pixels[key], pixels[f"{key}Unit"]) for key in keys]
    assert steps == [(0.25, "µm"), (0.2, "µm"), (0.7, "µm"), (2, "min")]
    assert np.array_equal(tifffile.imread("b.ome.tif"), STACK)


def test_a_mask_that_another_format_lacks_is_named():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(GREY, metadata=None)
        file.write(GREY > 99, subfiletype=4, photometric="mask", metadata=None)
    assert copy("a.tif", "b.png") == ["the mask"]


def test_unnamed_axes_become_time_and_depth_in_the_usual_order():
    np.save("a.npy", STACK[:, :, 0])
    copy("a.npy", "b.ome.tif")
    assert layers_of("b.ome.tif")[0].axes == "TZ"
