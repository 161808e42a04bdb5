"""Microscope files, checked against the readers that their users would open them with."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_support import copy, layers_of

import boostdenoise as bd
from boostdenoise.cli import main
from support import SHARED, as_bytes, needs_shared, photograph, with_noise

bioio_czi = pytest.importorskip("bioio_czi")
bioio_nd2 = pytest.importorskip("bioio_nd2")
bioio_ome_zarr = pytest.importorskip("bioio_ome_zarr")
czi_writer = pytest.importorskip("pylibCZIrw.czi")
liffile = pytest.importorskip("liffile")
ome_types = pytest.importorskip("ome_types")
zarr = pytest.importorskip("zarr")

SAMPLES = ["cell_division.czi", "cluster.nd2", "two_channels_xz.lif"]


def through_bioio(reader):
    """Each scene's name, channel names, ZYX pixel sizes (1 where unknown), and TCZYX pixels."""
    for name in reader.scenes:
        reader.set_scene(name)
        sizes = [size or 1 for size in reader.physical_pixel_sizes]
        yield name, list(reader.channel_names), sizes, reader.get_image_data("TCZYX")


def through_liffile(path):
    with liffile.LifFile(path) as file:
        for image in file.images:
            scene = image.asxarray()
            sizes = [1e6 * float(scene[a].diff(a)[0]) if a in scene.dims else 1 for a in "ZYX"]
            scene = scene.expand_dims([axis for axis in "TCZYX" if axis not in scene.dims])
            yield image.name, ["Green", "Red"], sizes, scene.transpose(*"TCZYX").data


def through_ome_types(path):
    with tifffile.TiffFile(path) as file:
        images = ome_types.from_xml(file.ome_metadata).images
        for image, series in zip(images, file.series, strict=True):
            pixels = image.pixels
            sizes = [getattr(pixels, f"physical_size_{a}_quantity") for a in "zyx"]
            sizes = [size.to("µm").magnitude if size else 1 for size in sizes]
            assert series.get_axes(False) == "TCZYXS"
            planes = series.asarray(squeeze=False)[..., 0]
            yield image.name, [channel.name for channel in pixels.channels], sizes, planes


def scenes(path):
    readers = {".czi": bioio_czi, ".nd2": bioio_nd2, ".zarr": bioio_ome_zarr}
    if library := readers.get(Path(path).suffix or ".zarr"):
        return list(through_bioio(library.Reader(path)))
    return list((through_liffile if Path(path).suffix == ".lif" else through_ome_types)(path))


def alike(source, target):
    """The pixels before and after of each scene, once all else is found to be the same."""
    pairs = list(zip(scenes(source), scenes(target), strict=True))
    for before, after in pairs:
        assert after[:2] == before[:2]
        assert after[2] == pytest.approx(before[2])
        assert after[3].shape == before[3].shape
    return [(before[3], after[3]) for before, after in pairs]


def denoise(source, target, *options):
    return main(["denoise", str(source), "-o", target, "--effort", "fast", *options])


@needs_shared
@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_denoised_into_an_ome_tiff(name):
    source = SHARED / "data/formats/instruments" / name
    assert denoise(source, "out.ome.tif") == 0
    for before, after in alike(source, "out.ome.tif"):
        assert after.mean() == pytest.approx(before.mean(), rel=0.1)
        assert np.diff(after.astype(float)).std() < np.diff(before.astype(float)).std()


@needs_shared
@pytest.mark.parametrize("name", SAMPLES)
def test_every_pixel_of_a_sample_finds_its_place_in_an_ome_zarr(name):
    source = SHARED / "data/formats/instruments" / name
    assert copy(source, "out.ome.zarr") == ["the maker's acquisition settings"]
    assert all(np.array_equal(*pair) for pair in alike(source, "out.ome.zarr"))


@needs_shared
@pytest.mark.parametrize("name", SAMPLES)
def test_a_truncated_sample_is_refused(name, capsys):
    content = (SHARED / "data/formats/instruments" / name).read_bytes()
    Path(name).write_bytes(content[: len(content) // 2])
    assert denoise(name, "out.ome.tif") == 1
    assert f"{name}: it is damaged" in capsys.readouterr().err
    assert not Path("out.ome.tif").exists()


def test_a_colour_mosaic_is_stitched_and_in_rgb_order():
    rgb = as_bytes(photograph(32, colour=True))
    with czi_writer.create_czi("slide.czi") as file:
        for left in (0, 16):
            file.write(rgb[:, left : left + 16, ::-1].copy(), location=(left, 0))
    copy("slide.czi", "slide.ome.tif")
    assert np.array_equal(tifffile.imread("slide.ome.tif"), rgb)


def test_each_position_on_an_unusual_axis_becomes_a_scene():
    from boostdenoise.files.formats.microscope import scene_layers

    spectra = pytest.importorskip("xarray").DataArray(np.arange(8).reshape(2, 2, 2), dims=[*"YλX"])
    layers = list(scene_layers(spectra, "cell", [], {}))
    assert [layer.ome["Name"] for layer in layers] == ["cell λ=0", "cell λ=1"]
    assert layers[1].plane((0, 0, 0))[..., 0].tolist() == [[2, 3], [6, 7]]


def pyramid(path, version):
    """A two-channel stack in nanometres, with a coarser level and a segmentation."""
    from bioio_ome_zarr.writers import Channel, OMEZarrWriter

    pixels = as_bytes(with_noise(np.broadcast_to(photograph(32), (2, 2, 32, 32))))
    OMEZarrWriter(
        path,
        [(2, 2, 32, 32), (2, 1, 16, 16)],
        pixels.dtype,
        zarr_format=version,
        image_name="cells",
        channels=[Channel(label="DAPI", color="0000FF"), Channel(label="GFP", color="00FF00")],
        axes_names=[*"czyx"],
        axes_types=["channel", "space", "space", "space"],
        axes_units=[None, *["nanometer"] * 3],
        physical_pixel_size=[1, 500, 120, 110],
    ).write_full_volume(pixels)
    zarr.open_group(path).create_group("labels").create_array("nuclei", data=pixels[0] // 128)
    return pixels


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_zarr_keeps_all_but_its_noise(version):
    noisy = pyramid("in.zarr", version)
    zarr.consolidate_metadata("in.zarr")
    assert denoise("in.zarr", "out.zarr", "--dtype", "float32") == 0
    [(_, result)] = alike("in.zarr", "out.zarr")
    assert np.std(result - 255 * photograph(32)) < 0.6 * np.std(noisy - 255 * photograph(32))
    before, after = zarr.open_group("in.zarr"), zarr.open_group("out.zarr")
    assert after.attrs.asdict() == before.attrs.asdict()
    assert np.array_equal(after["labels/nuclei"], before["labels/nuclei"])
    halved = result[0, :, :1].reshape(2, 1, 16, 2, 16, 2).mean((3, 5))
    assert np.allclose(after["1"], halved, atol=1e-3)


def test_units_survive_from_ome_zarr_to_ome_tiff_and_back():
    pixels = pyramid("in.zarr", 3)
    assert "labels" in copy("in.zarr", "out.ome.tif")[0]
    image = ome_types.from_tiff("out.ome.tif").images[0]
    assert image.pixels.physical_size_x_quantity.to("µm").magnitude == pytest.approx(0.11)
    copy("out.ome.tif", "back.zarr")
    assert np.array_equal(alike("in.zarr", "back.zarr")[0][1], pixels[None])
    assert zarr.open_group("back.zarr").attrs["multiscales"][0]["axes"][-1]["unit"] == "nanometer"


def test_the_fields_of_a_plate_are_all_read():
    for field in ("A/1/0", "A/10/0", "B/2/0"):
        zarr.open_group("plate.zarr").require_group(field)
        pyramid(f"plate.zarr/{field}", 3)
    copy("plate.zarr", "scenes.zarr")
    names = [layer.ome["Channel"]["Name"] for layer in layers_of("scenes.zarr")]
    assert names == 3 * [["DAPI", "GFP"]]


@pytest.mark.filterwarnings("error")
def test_a_converted_collection_keeps_its_xml_true():
    root = zarr.open_group("in.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    root.create_group("OME")
    Path("in.zarr/OME/METADATA.ome.xml").write_text('<OME><Pixels Type="uint8"/></OME>')
    pyramid("in.zarr/0", 2)
    copy("in.zarr", "out.zarr", lambda samples: samples.astype("f4") / 2)
    assert 'Type="float"' in Path("out.zarr/OME/METADATA.ome.xml").read_text()
    [(before, after)] = alike("in.zarr/0", "out.zarr/0")
    assert np.array_equal(after, before / 2)


def test_a_large_photograph_becomes_a_pyramid_of_channels():
    tifffile.imwrite("wide.tif", rgb := np.tile(as_bytes(photograph(32, colour=True)), (1, 40, 1)))
    copy("wide.tif", "wide.zarr")
    reader = bioio_ome_zarr.Reader("wide.zarr")
    assert np.array_equal(reader.get_image_data("YXC"), rgb)
    reader.set_resolution_level(1)
    assert reader.get_image_data("YXC").mean((0, 1)) == pytest.approx(rgb.mean((0, 1)), abs=0.5)
    assert reader.shape[-2:] == (16, 640)


def test_a_zarr_without_ome_metadata_is_refused():
    zarr.open_group("plain.zarr").create_array("x", data=np.ones((8, 8)))
    with pytest.raises(bd.BoostDenoiseError, match="no OME-Zarr image"):
        copy("plain.zarr", "out.tif")
