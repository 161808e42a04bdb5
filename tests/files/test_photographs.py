"""JPEG, PNG and the other formats for one picture."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from file_support import RGB, copy, layers_of, mirrored, random, save
from PIL import Image, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from boostdenoise.errors import ImageFileError

OWNER, MAKER_NOTE = "© Example Studio\0".encode(), b"NOTE-WITH-POINTERS"


def exif_block():
    """A copyright, and a maker note at an offset that re-encoding would change."""
    block = b"II*\0" + struct.pack("<IHHHII", 8, 2, 0x8298, 2, len(OWNER), 200)
    block += struct.pack("<HHIII", 0x8769, 4, 1, 38, 0)
    block += struct.pack("<HHHIII", 1, 0x927C, 7, len(MAKER_NOTE), 300, 0)
    return (block.ljust(200, b"\0") + OWNER).ljust(300, b"\0") + MAKER_NOTE


def segment(marker, content):
    return bytes([255, marker]) + struct.pack(">H", len(content) + 2) + content


def chunk(name, content):
    checksum = struct.pack(">I", zlib.crc32(name + content))
    return struct.pack(">I", len(content)) + name + content + checksum


def insert(path, position, content):
    old = Path(path).read_bytes()
    Path(path).write_bytes(old[:position] + content + old[position:])


@pytest.mark.parametrize("source", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("target", ["b.jpg", "b.png", "b.webp", "b.avif", "b.heic"])
def test_exif_passes_through_as_bytes(source, target):
    if target == "b.heic":
        pytest.importorskip("pillow_heif")
    Image.fromarray(RGB).save(source, exif=b"Exif\0\0" + exif_block())
    assert copy(source, target) == []
    assert exif_block() in Path(target).read_bytes()


def test_a_turned_avif_keeps_its_exif_text():
    exif = Image.Exif()
    exif.update({274: 6, 0x8298: OWNER})
    Image.fromarray(RGB).save("a.jpg", exif=exif)
    assert copy("a.jpg", "b.avif") + copy("b.avif", "c.png") == []
    assert OWNER in Path("c.png").read_bytes()


@pytest.mark.parametrize("target", ["b.avif", "b.tif"])
def test_malformed_exif_that_a_format_must_parse_is_named(target):
    assert save(RGB, target, exif=b"nonsense") == ["EXIF"]


def test_exif_goes_into_a_tiff_with_its_offsets_and_out_again():
    Image.fromarray(RGB).save("a.jpg", exif=b"Exif\0\0" + exif_block())
    assert copy("a.jpg", "b.tif") == []
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].tags["ExifTag"].value["MakerNote"] == MAKER_NOTE
    assert Path("b.tif").read_bytes()[300:].startswith(MAKER_NOTE)
    assert copy("b.tif", "c.jpg") == ["the TIFF tags ExifTag"]
    assert OWNER in Path("c.jpg").read_bytes()


@pytest.mark.parametrize("big", [False, True])
def test_a_tiffs_exif_and_position_reach_a_jpeg(big):
    lens, latitude = {0xA434: "A lens", 0x829A: IFDRational(1, 250)}, {1: "N"}
    tags = {271: "Maker", 0x8769: lens, 0x8825: latitude}
    Image.fromarray(RGB).save("a.tif", tiffinfo=tags, big_tiff=big)
    assert copy("a.tif", "b.jpg") == []
    exif = Image.open("b.jpg").getexif()
    assert (exif[271], exif.get_ifd(0x8769), exif.get_ifd(0x8825)) == ("Maker", lens, latitude)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_keeps_all_segments_and_its_trailer(progressive):
    extended = segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0more \xff\xd9")
    segments = segment(0xED, b"Photoshop 3.0\0") + extended + segment(0xFE, b"a comment")
    Image.fromarray(RGB).save("a.jpg", progressive=progressive)
    insert("a.jpg", 20, segments)
    insert("a.jpg", 10**6, b"a video \xff\xd9 of the moment")
    assert copy("a.jpg", "b.jpg", mirrored) == []
    written = Path("b.jpg").read_bytes()
    assert written[20:].startswith(segments)
    assert written.endswith(b"\xff\xd9a video \xff\xd9 of the moment")
    assert (
        np.abs(layers_of("b.jpg")[0].samples - mirrored(layers_of("a.jpg")[0].samples * 1.0)).max()
        < 12
    )
    assert copy("a.jpg", "b.png")[:3] == ["IPTC", "extended XMP", "the comment"]


def test_a_gain_map_is_found_where_the_index_says():
    Image.fromarray(RGB).save("a.jpg", "MPO", save_all=True, append_images=[Image.fromarray(~RGB)])
    copy("a.jpg", "b.jpg", mirrored)
    with Image.open("a.jpg") as before, Image.open("b.jpg") as after:
        before.seek(1)
        after.seek(1)
        assert np.array_equal(before, after)
        assert sum(entry["Size"] for entry in after.mpinfo[0xB002]) == Path("b.jpg").stat().st_size


def test_a_jpeg_stored_as_rgb_keeps_its_colours():
    Image.fromarray(RGB).save("a.jpg", keep_rgb=True, quality=100)
    copy("a.jpg", "b.jpg")
    assert np.abs(np.array(Image.open("b.jpg"), int) - RGB).mean() < 4


def test_metadata_too_long_for_a_jpeg_is_named():
    assert save(RGB, "a.jpg", xmp=b"x" * 70_000) == ["XMP"]


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_a_png_keeps_all_chunks_however_odd(mode):
    early = chunk(b"cICP", bytes([9, 16, 0, 1])) + chunk(b"prVt", b"\0\1")
    early += chunk(b"tEXt", b"Raw profile type exif\0\nExif\n14\n4949$!")
    late = chunk(b"zTXt", b"Comment\0\0not deflated") + chunk(b"eXIf", b"nonsense")
    Image.fromarray(RGB).convert(mode).save("a.png")
    insert("a.png", 33, early)
    insert("a.png", -12, late)
    assert copy("a.png", "b.png", mirrored) == []
    written = Path("b.png").read_bytes()
    assert written[33:].startswith(early)
    assert written[:-12].endswith(late)
    assert {"the colour space (CICP)", "the PNG chunks prVt, tEXt, zTXt"} <= {
        *copy("a.png", "b.tif")
    }


def test_a_background_colour_of_another_depth_is_named():
    info = PngImagePlugin.PngInfo()
    info.add(b"bKGD", b"\1")
    Image.fromarray(RGB).convert("P").save("a.png", pnginfo=info)
    assert copy("a.png", "b.png") == ["the background colour (bKGD)"]


@pytest.mark.parametrize(("side", "message"), [(90_000, "past the limit"), (30_000, "damaged")])
def test_a_small_png_cannot_declare_a_huge_image(side, message):
    content = imagecodecs.png_encode(RGB[..., 0].copy())
    header = chunk(b"IHDR", struct.pack(">II", side, side) + content[24:29])
    Path("a.png").write_bytes(content[:8] + header + content[33:])
    with pytest.raises(ImageFileError, match=message):
        layers_of("a.png")


def test_a_small_jpeg_cannot_declare_a_huge_image(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    Image.fromarray(RGB).save(content := io.BytesIO(), "JPEG")
    size = struct.pack(">HH", *RGB.shape[:2])
    Path("a.jpg").write_bytes(content.getvalue().replace(size, struct.pack(">HH", 31000, 31000), 1))
    with pytest.raises(ImageFileError, match="fewer pixels than it declares"):
        layers_of("a.jpg")


@pytest.mark.parametrize("header", [b"P6 20 12 4095\n", b"P3\n20 12\n4095\n"])
def test_a_deep_ppm_keeps_its_values_and_its_white(header):
    pixels = random(RGB.shape, ">u2", 4095)
    text = " ".join(map(str, pixels.ravel())).encode()
    Path("a.ppm").write_bytes(header + (pixels.tobytes() if b"P6" in header else text))
    copy("a.ppm", "b.ppm")
    assert Path("b.ppm").read_bytes() == b"P6\n20 12\n4095\n" + pixels.tobytes()


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_stream_of_ppm_frames_is_refused(dtype):
    save(RGB.astype(dtype), path := Path("a.ppm"))
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(ImageFileError, match="several images"):
        layers_of(path)


@pytest.mark.parametrize("name", ["a.pbm", "a.bmp"])
def test_one_bit_images_are_read_as_bytes(name):
    Image.fromarray(RGB[..., 0] > 127).save(name)
    assert np.array_equal(layers_of(name)[0].samples, 255 * (RGB[..., :1] > 127))


def test_a_bitmaps_profile_is_named():
    header = struct.pack("<IiiHH40x4s", 124, 1, 1, 1, 24, b"DEBM").ljust(124, b"\0")
    Path("a.bmp").write_bytes(b"BM" + struct.pack("<I4xI", 142, 138) + header + bytes(4))
    assert copy("a.bmp", "b.bmp") == ["the ICC profile"]


def test_a_deep_avif_keeps_its_depth_and_colour_space():
    pixels = random(RGB.shape, "u2", 1023)
    content = imagecodecs.avif_encode(pixels, 100, bitspersample=10, primaries=9, transfer=16)
    Path("a.avif").write_bytes(content)
    assert copy("a.avif", "b.png") == []
    assert np.abs(layers_of("b.png")[0].samples / 65535 * 1023 - pixels).max() < 0.1
    assert b"cICP\x09\x10" in Path("b.png").read_bytes()


def test_a_deep_heic_keeps_its_depth_and_colour_space():
    heif = pytest.importorskip("pillow_heif")
    ramp = np.broadcast_to(np.arange(64, dtype="u2")[:, None] * 64 + 30_000, (64, 64, 3))
    colours = {"color_primaries": 9, "transfer_characteristics": 18}
    heif.from_bytes("RGB;16", (64, 64), ramp.tobytes()).save("a.heic", quality=-1, **colours)
    assert copy("a.heic", "b.heic") == []
    assert np.abs(layers_of("b.heic")[0].samples - ramp.astype(int)).mean() < 64
    assert colours.items() <= heif.open_heif("b.heic").info["nclx_profile"].items()


def test_a_bitmap_keeps_its_opacity():
    pixels = random((12, 20, 4))
    save(pixels, "a.bmp")
    assert pixels[-1, :, [2, 1, 0, 3]].T.tobytes() in Path("a.bmp").read_bytes()
