"""Real files through the command line: only their encoding differs, or the user is told."""

import re
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_support import layers_of
from PIL import Image

from boostdenoise.cli import main
from support import SHARED, needs_shared

FORMATS = SHARED / "data/formats"
TIFF_ENCODING = {
    *("BitsPerSample", "Compression", "Predictor", "FillOrder", "JPEGTables", "SampleFormat"),
    *("StripOffsets", "StripByteCounts", "TileOffsets", "TileByteCounts"),
}
PALETTE_ENCODING = {"PhotometricInterpretation", "SamplesPerPixel", "ColorMap"}
PNG_ENCODING = {"IHDR", "IDAT", "PLTE", "tRNS", "hIST", "sBIT"}


def tiff_tags(path):
    with tifffile.TiffFile(path) as file:
        return [
            (
                tag.name,
                page.index,
                re.sub("<UUID.*?</UUID>", "", repr(np.array(tag.value).tolist())),
            )
            for page in file.pages
            for tag in page.aspage().tags
        ]


def png_chunks(path):
    content, position = path.read_bytes(), 8
    while position < len(content):
        length, name = struct.unpack_from(">I4s", content, position)
        yield name.decode(), content[position + 8 : position + 8 + length]
        position += length + 12


def jpeg_segments(path):
    content = path.read_bytes()
    with Image.open(path) as image:
        yield from (entry for entry in image.applist if not entry[1].startswith(b"MPF"))
        if "mp" in image.info:  # The further images, where the index says that they are.
            for entry in image._getmp()[0xB002][1:]:
                start = image.info["mpoffset"] + entry["DataOffset"]
                yield "image", content[start : start + entry["Size"]]


READERS = {".tif": tiff_tags, ".png": png_chunks, ".jpg": jpeg_segments}


@needs_shared
@pytest.mark.parametrize("folder", ["png", "tiff", "exif", "instruments"])
def test_every_sample_keeps_its_metadata_and_form(folder, capsys):
    sources = sorted(path for path in (FORMATS / folder).iterdir() if path.suffix in READERS)
    assert main(["denoise", *map(str, sources), "-o", "out", "--effort", "fast"]) == 0
    told = capsys.readouterr().err.splitlines()
    for source in sources:
        target, notes = Path("out", source.name), [line for line in told if str(source) in line]
        before, after = (Counter(READERS[source.suffix](path)) for path in (source, target))
        differing = {entry[0] for entry in (before - after) + (after - before)}
        allowed = TIFF_ENCODING | PNG_ENCODING
        if source.name in ("shapes_lzw_palette.tif", "shapes_multi_color.tif"):
            allowed |= PALETTE_ENCODING
        assert all(any(name in note for note in notes) for name in differing - allowed), source

        for noisy, result in zip(layers_of(source), layers_of(target), strict=True):
            for name in ("axes", "alpha", "orientation", "dtype", "upright_shape"):
                assert getattr(result, name) == getattr(noisy, name), (source, name)
            assert np.array_equal(result.samples[..., noisy.alpha], noisy.samples[..., noisy.alpha])
            change = np.abs(result.samples.astype(float) - noisy.samples).mean()
            assert change <= 0.35 * float(noisy.samples.max()), source
